import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.lists import MODEL, ODD, ROWS

pytestmark = pytest.mark.production


def check_looks(browser):
    for scheme, width in (("light", 1280), ("dark", 375)):
        browser.page.set_viewport_size({"width": width, "height": 800})
        browser.check_accessibility(scheme)
        assert browser.page.evaluate("document.documentElement.scrollWidth") <= width
    browser.page.set_viewport_size({"width": 1280, "height": 800})


def test_a_filter_is_built_grouped_saved_exported_and_proposed(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    for entity, rows in ROWS.items():
        client.call("POST", f"data/{entity}/", rows, expect=201)
    others = [{"first_name": "Bob", "last_name": f"No. {at}"} for at in range(110)]
    client.call("POST", "data/Customer/", others, expect=201)
    browser = sign_in(server)
    page, titles = browser.page, browser["#result_list tr[data-record] [data-attribute=title]"]
    form = browser["#list-filter"]

    def choose(label, option):
        form.get_by_label(label, exact=True).last.select_option(label=option)

    page.goto(f"{server.url}/admin/dyn/order/?where=length(title) > 3")
    browser.shows(".list-total", "1,060.50 EUR")
    browser.press("Filter", "Add a condition")
    choose("Attribute", "Customer")
    browser.shows(".picker", "There are more.")
    form.get_by_label("Ada Lovelace").nth(1).check()
    form.get_by_label("Find").fill("evans")
    form.get_by_label("Mary Ann Evans").check()
    browser.press("Add a group")
    choose("Attribute", "Title")
    choose("Comparison", "is exactly")
    form.get_by_label("Value").fill(ODD)
    form.get_by_role("button", name="Add a condition").first.click()
    choose("Attribute", "Status")
    browser.press("Apply filter")
    browser.shows("#list-filter .errornote", "Status: Choose at least one.")
    choose("Attribute", "Placed")
    form.get_by_label("Value").last.fill("2020-03-01")
    browser.press("Apply filter")
    expect(titles).to_have_text(["=Gutter", ODD])
    browser.shows(".list-conditions", "Customer is Ada Lovelace or Mary Ann Evans")

    browser.press("Filter")
    expect(form.get_by_label("Value").first).to_have_value(ODD)
    expect(form.get_by_label("Mary Ann Evans")).to_be_checked()
    check_looks(browser)
    browser.follow("Remove: Formula: length(title) > 3")
    expect(browser[".list-conditions li"]).to_have_count(2)

    browser.press("Columns and groups", "Move Total up")
    browser["#list-arrange"].get_by_label("Due", exact=True).check()
    browser["#list-group-by"].select_option(label="Status")
    check_looks(browser)
    browser.press("Apply")
    expect(browser[".list-group"]).to_have_text([re.compile(r"Just in 1 order.*30\.00"), re.compile(r"Paid.*20\.00")])
    browser.press("Save view")
    browser.fill(Name_of_the_view="<b>Mine").press("Save for me")
    browser.shows(".list-views [aria-current]", "<b>Mine")

    browser["[aria-controls=list-export]"].click()
    with page.expect_download() as download:
        browser.follow("Export CSV")
    lines = Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()
    assert lines[:2] == ["ID,Title,Customer,Total,Status,Due", "3,'=Gutter,Mary Ann Evans,30.00,Just in,"]

    browser.press("This view")
    browser.fill(Name_of_the_view="Spring").press("Rename", "This view")
    check_looks(browser)
    browser.press("Propose it for everybody")
    browser.shows("#review", "Spring")
    assert "label: Spring" in client.call("GET", "model/working-copy/")["candidate_yaml"]
    assert "Spring" not in client.call("GET", "model/")["content"]
