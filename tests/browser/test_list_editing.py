import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MODEL = """
enumerations: [{name: Stage, values: [{name: open, label: In progress}, won, lost]}]
entities:
  - name: Customer
    attributes: [{name: name, type: string}]
  - name: Deal
    attributes:
      - {name: name, type: string, required: true}
      - {name: stage, type: enum, enumeration: Stage, default: open}
      - {name: customer, type: reference, to: Customer}
      - {name: qty, type: integer}
      - {name: double, type: integer, formula: qty * 2}
      - {name: due, type: date}
      - {name: signed, type: boolean}
      - {name: notes, type: text}
      - {name: partners, type: many, to: Customer, reverse: partner_deals}
      - {name: called, type: datetime}
    locked: stage = 'lost'
    views:
      list:
        columns: [name, stage, customer, qty, double, due, signed, notes, partners]
        ordering: [id]
        totals: [qty]
"""
SCRIPT = "<img src=x onerror=alert(1)>"


class Sheet:
    def __init__(self, browser, server, query=""):
        self.browser, self.page, self.keys = browser, browser.page, browser.page.keyboard
        self.page.set_viewport_size({"width": 1400, "height": 700})
        self.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        # Axe looks for the style sheet that the admin's own imports, but beside the page.
        self.page.route("**/admin/dyn/**/widgets.css", lambda route: route.fulfill(body=""))
        self.page.goto(f"{server.url}/admin/dyn/deal/{query}")
        self.says("")

    def __getitem__(self, place):
        return self.browser[f"tr[data-record='{place[0]}'] [data-attribute={place[1]}]"]

    def go(self, *place):
        self.page.evaluate("document.activeElement.blur()")
        self[place].click(position={"x": 2, "y": 2})

    def press(self, *keys):
        for key in keys:
            self.keys.press(key)

    def enter(self, text, key="Enter"):
        self.keys.type(text)
        self.press(key)

    def paste(self, text):
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.press("Control+v")

    def says(self, text):
        self.browser.shows("#cell-bar", text)

    def holds(self, key, **texts):
        for name, text in texts.items():
            expect(self[key, name]).to_have_text(text)
        expect(self.browser[f"tr[data-record='{key}'] .is-draft"]).to_have_count(0)

    def check(self):
        for scheme in ("light", "dark"):
            self.browser.check_accessibility(scheme)


@pytest.fixture
def server(installation):
    return installation.serve("--no-worker")


@pytest.fixture
def client(installation, server):
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    client.call("POST", "data/Customer/", [{"name": name} for name in ("Acme", "Birch, Ltd", SCRIPT)], expect=201)
    deals = [{"name": "Lost", "stage": "lost"}, {"name": "Roof", "qty": 1}, {"name": "Wall", "customer": 1}]
    client.call("POST", "data/Deal/", deals, expect=201)
    return client


def test_typing_pasting_and_editing_a_selection(sign_in, server, client):
    sheet = Sheet(browser := sign_in(server), server)
    sheet.go(1, "stage")
    sheet.press("x")
    sheet.says("This record is locked.")
    sheet.press("ArrowDown")
    sheet.enter("wo", "Tab")
    sheet.keys.type("bir")
    expect(browser["#cell-choices [aria-selected=true]"]).to_have_text("Birch, Ltd")
    sheet.check()
    sheet.press("Tab")
    sheet.enter("4", "Tab")
    sheet.press("ArrowRight")
    sheet.enter("30 Jan 2031", "Tab")
    sheet.press("Space", "ArrowRight")
    sheet.holds(2, double="8")
    sheet.enter(SCRIPT, "Shift+Enter")
    sheet.enter("two", "Tab")
    sheet.holds(2, notes=f"{SCRIPT} two")
    sheet.keys.type("ac")
    expect(browser["#cell-choices [aria-selected=true]"]).to_have_text("Acme")
    sheet.press("Enter")
    browser.page.get_by_role("option", name=SCRIPT).click()
    sheet.press("Enter")
    sheet.holds(2, stage="Won", customer="Birch, Ltd", double="8", due="Jan. 30, 2031", partners=f"Acme, {SCRIPT}")
    browser.shows(".list-total", "4")
    saved = client.call("GET", "data/Deal/2/")
    assert (saved["signed"], saved["notes"], saved["partners"]) == (True, f"{SCRIPT}\ntwo", [1, 3])
    sheet.enter("never", "Escape")
    sheet.press("Control+z")
    sheet.holds(2, partners="-")
    browser.follow("Undo", "#cell-bar")
    sheet.holds(2, notes="-")

    sheet.go(2, "name")
    sheet.press("Shift+ArrowRight", "Shift+ArrowDown", "Control+c")
    assert sheet.page.evaluate("navigator.clipboard.readText()") == "Roof\tWon\nWall\tIn progress"
    sheet.go(3, "name")
    sheet.paste('"Wall ""B"""\tWon\tAcme\t2\t4\t03/04/2031\tno\t"a\r\nb"\r\nDoor\t\tNobody\t3\r\n')
    sheet.says("1 pasted row goes past the end")
    browser.press("Add as new records")
    sheet.says("2 cells need your attention")
    expect(sheet[3, "due"]).to_contain_text("03/04/2031This could be")
    assert client.call("GET", "data/Deal/3/")["name"] == "Wall"
    sheet.check()
    browser.press("Show me")
    sheet.enter("2031-04-03")
    sheet.says("1 cell needs your attention")
    browser.lose_answer("**/_cells/*/")
    browser.press("Show me")
    sheet.press("Delete")
    sheet.says("The server does not answer.")
    browser.press("Try again")
    browser.forgive("ERR_FAILED")
    sheet.holds(4, name="Door", double="6", stage="In progress")
    rows = client.call("GET", "data/Deal/?ordering=id")["results"][2:]
    assert [(each["name"], each["notes"]) for each in rows] == [('Wall "B"', "a\nb"), ("Door", None)]

    sheet[3, "customer"].get_by_role("link").click()
    expect(browser["#id_name"]).to_have_value("Acme")
    sheet = Sheet(browser, server, "?columns=qty,called&q=nothing")
    browser.press("Add a row")
    sheet.enter("7", "Tab")
    sheet.enter("2031-01-30 14:30", "Enter")
    browser.shows(".is-new", "This is required.")
    browser.press("Show me")
    sheet.enter("Gate")
    sheet.says("Saved 1 record.")
    assert client.call("GET", "data/Deal/?name=Gate")["results"][0]["called"] == "2031-01-30T14:30:00Z"

    sheet = Sheet(browser, server)
    browser["#action-toggle"].check()
    browser["select[name=action]"].select_option("edit_selected")
    browser["button[name=index]"].click()
    browser.page.get_by_label("Qty", exact=True).fill("9")
    sheet.press("Enter")
    browser.shows(".findings", "is locked")
    sheet.check()
    sheet.page.set_viewport_size({"width": 375, "height": 700})
    assert sheet.page.evaluate("document.documentElement.scrollWidth") <= 375
    browser.press("Change only 4 deals")
    browser.shows(".messagelist", "Changed 4 deals.")
    sheet.says("Click a cell")
    sheet.go(2, "due")
    sheet.press("Enter")
    browser[".cell-picker"].fill("2031-02-03")
    browser[".cell-editor"].get_by_label("Due").press("Enter")
    sheet.holds(2, due="Feb. 3, 2031")
    sheet.go(2, "customer")
    sheet.press("Enter")
    expect(browser["#cell-choices li"]).to_have_count(3)
    sheet.check()
    assert sheet.page.evaluate("document.documentElement.scrollWidth") <= 375


def test_two_browsers_on_two_processes_see_each_other_and_settle_a_conflict(sign_in, installation, server, client):
    installation.add_superuser("other")
    second_server = installation.serve("--no-worker")
    mine, theirs = Sheet(sign_in(server), server), Sheet(sign_in(server, "other"), second_server)
    mine.go(2, "qty")
    mine.keys.type("5")
    theirs.go(2, "qty")
    theirs.enter("6")
    mine.holds(2, qty="6", double="12")
    expect(mine.browser[".cell-editor input"]).to_be_focused()
    mine.enter("0")
    expect(mine[2, "qty"]).to_contain_text("other has changed this meanwhile.")
    mine.check()
    expect(mine.page.get_by_role("button", name="Keep theirs: 6")).to_be_visible()
    mine.browser.press("Use mine: 50")
    theirs.holds(2, qty="50", double="100")

    client.call("DELETE", "data/Deal/3/", expect=204)
    client.call("POST", "data/Deal/", {"name": "New"}, expect=201)
    mine.says("records that are not shown yet")
    expect(mine.browser["tr.is-gone"]).to_contain_text("Wall")

    port = second_server.url.rpartition(":")[2]
    second_server.kill()
    client.call("PATCH", "data/Customer/1/", {"name": "Acme Inc"})
    client.call("PATCH", "data/Deal/2/", {"customer": 1})
    installation.serve("--no-worker", port=port)
    theirs.holds(2, customer="Acme Inc")
    theirs.browser.forgive("WebSocket", "ERR_")

    mine.go(2, "notes")
    mine.keys.type("Kept")
    live = client.call("GET", "model/")
    renamed = {"candidate_yaml": live["content"].replace("notes", "remarks"), "baseline_version_id": live["version_id"]}
    client.call("POST", "model/publish/", renamed, expect=201)
    mine.says("The model has changed")
    tab = mine.page.context.new_page()
    tab.goto(f"{server.url}/admin/")
    tab.get_by_role("button", name="Log out").click()
    mine.says("no longer signed in")
    mine.press("Enter")
    mine.says("Your sign-in has ended.")
    tab.goto(f"{server.url}/admin/")
    tab.get_by_label("Username").fill("admin")
    tab.get_by_label("Password").fill(server.password)
    tab.get_by_role("button", name="Log in").click()
    expect(tab.get_by_role("button", name="Log out")).to_be_visible()
    mine.page.evaluate("dispatchEvent(new Event('focus'))")
    mine.holds(2, notes="Kept")
    theirs.holds(2, notes="Kept")
    client.call("PATCH", "data/Deal/2/", {"remarks": "Later"})
    mine.holds(2, notes="Later")
