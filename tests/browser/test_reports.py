import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.timeout(300)
def test_from_the_starter_to_the_records_behind_a_figure(sign_in, installation):
    server = installation.serve("--no-worker")
    browser, client = sign_in(server), installation.client(server)
    page, home = browser.page, f"{server.url}/admin/"

    def card(title):
        return browser[".report-card"].filter(has=page.get_by_role("link", name=title, exact=True))

    page.goto(home)
    page.get_by_role("button", name="Start with the example").dblclick(timeout=90_000)
    browser.shows(".messagelist", "The example is published")
    expect(browser[".messagelist .error"]).to_have_count(0)
    expect(browser["[aria-busy=true]"]).to_have_count(0)
    asset = client.call("POST", "data/Asset/", {"name": MARKUP, "day_rate": 50_000}, expect=201)
    days = {"starts": "2020-03-01T09:00Z", "ends": "2020-03-02T09:00Z"}
    client.call("POST", "data/Booking/", {"customer": 1, "asset": asset["id"], **days}, expect=201)

    # One report never answers and another fails, and the rest are drawn all the same.
    held = []
    page.route("**/out_now/card/", lambda route: held.append(route))
    page.route("**/overdue/card/", lambda route: route.fulfill(status=500), times=1)
    page.goto(home)
    expect(card("Revenue by asset").locator(".bar-label").first).to_have_text(MARKUP)
    expect(card("Out now")).to_contain_text("Loading")
    held.pop().continue_()
    page.unroute("**/out_now/card/")
    browser.press("Try again")
    browser.forgive("500")
    expect(browser["[aria-busy=true]"]).to_have_count(0)
    card("Revenue by asset").get_by_text("Show as a table").click()
    expect(card("Revenue by asset").get_by_role("rowheader").first).to_have_text(MARKUP)
    for scheme in ("dark", "light"):
        browser.check_accessibility(scheme)
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.set_viewport_size({"width": 1280, "height": 800})

    card("Overdue").get_by_role("link", name="2", exact=True).click()
    expect(browser["#result_list tbody tr"]).to_have_count(2)
    page.goto(home)
    card("Revenue by asset").get_by_role("link", name=f"{MARKUP}: 50,000.00 EUR").click()
    expect(browser["#result_list tbody tr"]).to_contain_text(["B-2020-0001"])
    page.goto(home)
    browser.follow("Revenue by month")
    browser.check_accessibility()
    page.get_by_role("link", name="Mar 2020, Not set: 50,000.00 EUR").press("Enter")
    expect(browser["#result_list tbody tr"]).to_have_count(1)

    page.goto(home)
    page.get_by_label("Search all records").fill("onerror")
    page.keyboard.press("Enter")
    expect(browser[".matches li > a"]).to_have_text([MARKUP, "B-2020-0001"])
    browser.check_accessibility()

    page.goto(f"{home}builder/")
    browser.view("Visual")
    browser.press("Revenue by asset")
    browser.shows("#report-preview", MARKUP)
    browser.check_accessibility()
    browser.type_yaml(browser.yaml.replace("unit: EUR", "unit: EUR, places: 1", 2))
    browser.view("Visual")
    browser.shows("#report-preview", "not published yet")
