import pytest

pytestmark = pytest.mark.production

MODEL = """
entities:
  - name: Rep
    attributes: [{name: name, type: string}]
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: day_rate, type: integer}
      - {name: rep, type: reference, to: Rep, on_delete: set_null}
"""


def test_a_delete_an_edit_and_an_import_are_read_and_taken_back(sign_in, installation, tmp_path):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    client.call("POST", "data/Rep/", {"name": "<script>alert(1)</script>"}, expect=201)
    client.call("POST", "data/Customer/", [{"name": name, "day_rate": 100, "rep": 1} for name in "ABCD"], expect=201)
    browser = sign_in(server)
    page = browser.page

    # Axe looks for the style sheet that the admin's own imports, but beside the page.
    page.route("**/admin/dyn/**/widgets.css", lambda route: route.fulfill(body=""))

    def check_page():
        for scheme in ("light", "dark"):
            browser.check_accessibility(scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

    (tmp_path / "depots.csv").write_text("name\nNorth\nSouth\n")
    browser["#files"].set_input_files(tmp_path / "depots.csv")
    browser.shows("#import", "2 rows")
    browser["#publish"].click()
    browser.follow("Undo the import of the rows", "#receipt")
    browser.shows("#content", "2 depots will be deleted")
    browser.press("Undo")
    browser.shows(".messagelist", "2 depots deleted")

    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{server.url}/admin/dyn/rep/1/delete/")
    browser.shows("#content", "4 customers will lose their rep")
    check_page()
    page.get_by_role("button", name="Yes").click()
    browser.follow("Undo", ".messagelist")
    browser.shows("#content", "1 rep will be restored")
    check_page()
    browser.press("Undo")
    browser.shows(".messagelist", "restored and 4 customers changed")

    page.goto(f"{server.url}/admin/dyn/customer/1/change/")
    page.locator("#id_day_rate").fill("150")
    browser.press("Save and continue editing")
    browser.shows(".messagelist", "Undo")
    browser.follow("History")
    browser.shows(".log", "Day rate 100 → 150")
    check_page()
    browser.follow("Revert")
    browser.press("Revert")
    browser.shows(".log", "Day rate 150 → 100")
    assert client.call("GET", "data/Customer/1/") == {"id": 1, "name": "A", "day_rate": 100, "rep": 1}
