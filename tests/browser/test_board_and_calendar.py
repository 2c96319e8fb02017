import pytest
from playwright.sync_api import expect

from tests.support.builder_page import BuilderPage

pytestmark = pytest.mark.production

MARKUP = '<img src=x onerror="alert(1)">'
MODEL = """
enumerations: [{name: Stage, values: [new, {name: doing, label: "<b>Doing</b>"}, done]}]
entities:
  - name: Task
    attributes:
      - {name: name, type: string}
      - {name: stage, type: enum, enumeration: Stage, required: true, default: new}
      - {name: who, type: string}
      - {name: starts, type: datetime}
      - {name: ends, type: datetime}
    rules: [{name: staffed, check: "stage != 'doing' or who is not null", message: Work needs a person.}]
    views: {board: {by: stage}, calendar: {starts: starts, ends: ends}}
"""
PHONE = {"width": 375, "height": 700}


@pytest.fixture
def server(installation):
    server = installation.serve("--no-worker")
    installation.client(server).call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    return server


def card(browser, key):
    return browser[f".board [data-record='{key}']"]


def is_in(browser, key, label):
    expect(browser[f"[data-label='{label}'] [data-record='{key}']:not([aria-busy])"]).to_be_visible()


def boxes(browser, selector):
    """In one step, since the page may be drawn again between two."""
    script = "selector => [...document.querySelectorAll(selector)].map(each => each.getBoundingClientRect().toJSON())"
    return browser.page.evaluate(script, selector)


def centre(browser, selector):
    (box,) = boxes(browser, selector)
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def lift(browser, key, label):
    """Leaves the mouse button down."""
    card(browser, key).locator("a").hover()
    browser.page.mouse.down()
    browser.page.mouse.move(*centre(browser, f"[data-label='{label}']"), steps=3)
    expect(browser[".is-target"]).to_have_attribute("data-label", label)


def fits(browser):
    return browser.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_cards_move_by_mouse_keyboard_and_finger(sign_in, installation, server, chromium):
    client = installation.client(server)
    old = [{"name": f"Old {at}", "stage": "done"} for at in range(25)]
    client.call("POST", "data/Task/", [{"name": MARKUP, "who": MARKUP}, {"name": "Plan"}, *old], expect=201)
    browser = sign_in(server)
    page, status, alert = browser.page, "#board-notice [role=status]", "#board-notice [role=alert]"
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(f"{server.url}/admin/dyn/task/")
    browser.follow("Board")
    expect(browser["[data-label=Done] .board-count"]).to_have_text("25")

    lift(browser, 1, "Done")
    page.keyboard.press("Escape")
    page.mouse.up()
    is_in(browser, 1, "New")
    lift(browser, 1, "Done")
    page.mouse.up()
    browser.shows(status, f"Moved “{MARKUP}” to “Done”.")
    expect(browser["[data-label=Done] .board-count"]).to_have_text("26")
    expect(card(browser, 1)).to_be_in_viewport()
    browser.check_accessibility()
    browser.press("Undo")
    browser.shows(status, "The move is undone.")
    is_in(browser, 1, "New")
    browser.press("Show more")
    expect(browser["[data-label=Done] .board-card"]).to_have_count(25)

    card(browser, 2).get_by_role("button").press("Enter")
    expect(page.get_by_role("button", name="<b>Doing</b>")).to_be_focused()
    browser.check_accessibility("dark")
    page.keyboard.press("Enter")
    browser.shows(alert, "“Plan” was not moved. Work needs a person.")
    is_in(browser, 2, "New")
    expect(card(browser, 2).get_by_role("button")).to_be_focused()
    browser.check_accessibility("dark")
    for key in ("Enter", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    browser.shows(status, "Moved “Plan” to “Done”.")
    expect(card(browser, 2).get_by_role("button")).to_be_focused()

    # The board follows other people's changes, but not while a card is in the hand.
    client.call("PATCH", "data/Task/2/", {"stage": "new"})
    is_in(browser, 2, "New")
    lift(browser, 1, "Done")
    client.call("PATCH", "data/Task/1/", {"stage": "doing"})
    page.mouse.up()
    browser.shows(alert, "Somebody else has moved it to “<b>Doing</b>” meanwhile.")
    is_in(browser, 1, "<b>Doing</b>")

    browser.lose_answer("**/board/move/")
    lift(browser, 1, "New")
    page.mouse.up()
    browser.shows(alert, "was not confirmed. The server did not answer.")
    is_in(browser, 1, "New")
    browser.forgive("ERR_FAILED")

    with chromium.new_context(viewport=PHONE, has_touch=True, storage_state=page.context.storage_state()) as context:
        phone = BuilderPage(context.new_page())
        phone.page.goto(page.url)
        assert fits(phone)
        touch = context.new_cdp_session(phone.page)
        x, y = centre(phone, "[data-record='1'] button")
        for kind, to in (("touchStart", x), ("touchMove", x + 30), ("touchMove", 304)):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": to, "y": y}]})
        expect(phone[".is-target"]).to_have_attribute("data-label", "<b>Doing</b>")
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        phone.shows(status, "to “<b>Doing</b>”.")
        card(phone, 2).get_by_role("button").tap()
        phone.page.get_by_role("button", name="Done", exact=True).tap()
        phone.shows(status, "Moved “Plan” to “Done”.")
        assert phone.errors == []
    assert [client.call("GET", f"data/Task/{key}/")["stage"] for key in (1, 2)] == ["doing", "done"]


def test_a_calendar_draws_spans_and_hours_and_leads_to_forms_and_lists(sign_in, installation, server):
    client = installation.client(server)
    tasks = [{"name": MARKUP, "who": MARKUP, "starts": "2031-03-03T09:00Z", "ends": "2031-03-05T17:00Z"}]
    tasks += [{"name": f"Call {at}", "starts": "2031-03-06T10:00Z", "ends": "2031-03-06T12:00Z"} for at in range(6)]
    client.call("POST", "data/Task/", tasks, expect=201)
    browser = sign_in(server)
    page = browser.page
    page.goto(f"{server.url}/admin/dyn/task/calendar/?day=2031-02-06")

    def day(number):
        return browser[f"[data-day='2031-03-{number:02}']"]

    browser.follow("Next")
    browser.shows(".calendar-bar h2", "March 2031")
    bar = browser["[data-record='1']:visible"]
    expect(bar).to_contain_text(MARKUP)
    cell, drawn = boxes(browser, "[data-day='2031-03-03'], [data-day='2031-03-03'] .calendar-entry")
    assert drawn["width"] == pytest.approx(3 * cell["width"], abs=4)
    browser.check_accessibility()
    browser.follow("+2 more")
    expect(browser["#result_list tbody tr"]).to_have_count(6)
    page.go_back()

    browser.follow("Add Task on March 12, 2031")
    expect(browser["#id_starts_0"]).to_have_value("2031-03-12")
    browser["#id_name"].fill("Added")
    browser.press("Save")
    expect(day(12)).to_contain_text("Added")
    client.call("PATCH", "data/Task/8/", {"starts": "2031-03-13T08:00Z"})
    expect(day(13)).to_contain_text("Added")

    page.goto(f"{server.url}/admin/dyn/task/calendar/?day=2031-03-06")
    browser.follow("Week")
    expect(day(6).locator(".calendar-entry")).to_have_count(3)
    first, second, _ = boxes(browser, "[data-day='2031-03-06'] .calendar-entry")
    assert (first["y"], first["height"]) == (second["y"], 96)
    assert first["x"] + first["width"] <= second["x"] + 1
    assert first["y"] == pytest.approx(boxes(browser, ".calendar-scale span")[10 - 8]["y"], abs=2)
    browser.check_accessibility("dark")

    page.set_viewport_size(PHONE)
    expect(bar).to_have_count(3)
    assert fits(browser)
    browser.follow("Month")
    browser.follow("Today")
    expect(browser["[aria-current=date]"]).to_be_visible()
    assert fits(browser)
    browser.check_accessibility()
    assert "day=" not in page.url
