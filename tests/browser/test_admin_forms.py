import httpx
import pytest
from playwright.sync_api import expect

from dynmodel.storage.files import MAX_FILE_BYTES
from tests.support.server import PATIENCE
from tests.support.threads import race

pytestmark = pytest.mark.production

MODEL = "entities: [{name: Note, attributes: [{name: text, type: string}, {name: scan, type: file}]}]"


def test_a_form_acts_once_across_servers_and_keeps_its_input_when_a_file_is_too_large(sign_in, installation, tmp_path):
    servers = [installation.serve("--no-worker") for _ in range(2)]
    client = installation.client(servers[0])
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    browser = sign_in(servers[0])
    page = browser.page

    def send_to_both_servers():
        """As a double click behind a load balancer does. The browser sees neither answer."""
        data = page.evaluate("Object.fromEntries(new FormData(document.querySelector('#content form')))")
        cookies = {each["name"]: each["value"] for each in page.context.cookies()}
        options = {"data": data, "cookies": cookies, "timeout": PATIENCE, "trust_env": False}
        addresses = [page.url.replace(servers[0].url, each.url) for each in servers]
        return race(*(lambda url=url: httpx.post(url, **options) for url in addresses))

    page.goto(f"{servers[0].url}/admin/knox/authtoken/add/")
    answers = send_to_both_servers()
    browser.press("Create the token")
    token = page.locator("#token").input_value()
    assert [token in each.text for each in answers] == [True, True]
    assert installation.query("SELECT count(*) FROM knox_authtoken") == [(2,)]

    page.goto(f"{servers[0].url}/admin/dyn/note/add/")
    with (tmp_path / "scan.png").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    page.locator("#id_text").fill("Kept")
    page.locator("#id_scan").set_input_files(file.name)
    expect(page.locator("#id_scan")).to_have_js_property("validationMessage", "A file may have 50 MB at most.")
    browser.press("Save")
    browser.shows(".messagelist", "added successfully")
    assert client.call("GET", "data/Note/")["results"] == [{"id": 1, "text": "Kept", "scan": None}]
