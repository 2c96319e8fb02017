import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MODEL = """
entities:
  - name: Visit
    attributes: [{name: starts, type: datetime}, {name: same, type: datetime, formula: starts}]
  - name: Stop
    attributes: [{name: visit, type: reference, to: Visit, inline: true}, {name: at, type: datetime}]
"""


def test_a_user_changes_zone_in_one_tab_while_a_form_is_open_in_another(sign_in, installation):
    server = installation.serve(DYNMODEL_TIME_ZONE="Europe/Berlin")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    client.call("POST", "data/Visit/", [{"starts": f"2031-10-26T0{hour}:30Z"} for hour in (0, 1)], expect=201)
    browser = sign_in(server)
    page, other = browser.page, browser.page.context.new_page()
    page.goto(f"{server.url}/admin/dyn/visit/2/change/")
    expect(page.locator("#id_starts_1")).to_have_value("02:30:00+01:00")

    other.goto(f"{server.url}/admin/dyn/visit/")
    expect(other.locator("td.field-starts")).to_contain_text(["2:30 a.m. CET", "2:30 a.m. CEST"])
    other.get_by_role("link", name="Time zone: Europe/Berlin").click()
    other.get_by_label("Show and type times in").select_option(label="Tokyo")
    other.get_by_role("button", name="Save").click()
    expect(other.locator("td.field-starts")).to_contain_text(["10:30 a.m. JST", "9:30 a.m. JST"])

    page.locator("[name$='-0-at_0']").fill("2031-10-26")
    page.locator("[name$='-0-at_1']").fill("02:15")
    browser.press("Save")
    browser.shows(".inline-group", "Write 02:15:00+02:00 for the first")
    page.locator("[name$='-0-at_1']").fill("02:15:00+02:00")
    browser.press("Save")
    browser.shows(".messagelist", "changed successfully")
    assert client.call("GET", "data/Visit/2/")["starts"] == "2031-10-26T01:30:00Z"
    assert client.call("GET", "data/Stop/1/")["at"] == "2031-10-26T00:15:00Z"

    page.goto(f"{server.url}/admin/builder/")
    written = page.evaluate("import('/static/dynmodel/builder/dom.js').then((dom) => dom.when('2031-01-30T00:00Z'))")
    assert written.split() == ["Jan", "30,", "2031,", "9:00", "AM", "GMT+9"]
