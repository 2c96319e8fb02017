import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MODEL = """
enumerations: [{name: Status, values: [a, b, c, d, e, f, g, h]}]
entities:
  - name: Job
    attributes:
      - {name: title, type: string, required: true}
      - {name: status, type: enum, enumeration: Status}
      - {name: budget, type: decimal, unit: EUR}
      - {name: starts, type: datetime}
      - {name: parent, type: reference, to: Job}
      - {name: notes, type: text}
      - {name: site, type: url}
      - {name: follows, type: many, to: Job, reverse: followers}
    views: {form: {sections: [{label: More, attributes: [site, follows]}]}}
  - name: Step
    attributes:
      - {name: job, type: reference, to: Job, inline: true, on_delete: cascade}
      - {name: what, type: string}
      - {name: hours, type: decimal, unit: h}
      - {name: after, type: reference, to: Step}
"""
#: The controls that reach past the screen, and are not in a box that scrolls.
OFF_SCREEN = """[...document.querySelectorAll("#content :is(a, input, select, textarea, button)")]
  .filter(each => each.checkVisibility() && !each.closest(".results, .tabular"))
  .filter(each => each.getBoundingClientRect().left < -1 || each.getBoundingClientRect().right > innerWidth)
  .map(each => each.outerHTML)"""


def test_lists_and_forms_use_a_wide_screen_and_fit_a_narrow_one(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    job = {"title": "Roof" * 30, "budget": 1200, "starts": "2026-03-01T12:00:00Z", "site": "https://example.com/"}
    client.call("POST", "data/Job/", [{**job, "status": each} for each in "abcdefgh"], expect=201)
    client.call("PATCH", "data/Job/1/", {"parent": 2, "follows": [3]})
    browser = sign_in(server)
    page = browser.page
    page.set_viewport_size({"width": 1400, "height": 900})

    page.goto(f"{server.url}/admin/dyn/job/1/change/")
    title, status, notes = (browser[f"#id_{name}"].bounding_box() for name in ("title", "status", "notes"))
    assert abs(title["y"] - status["y"]) < 3
    assert notes["width"] > 2.5 * title["width"]
    expect(browser["#id_budget"]).to_have_accessible_description("EUR")
    browser["#id_title"].fill("")
    page.keyboard.press("Tab")
    expect(browser["#id_status"]).to_be_focused()
    browser.press("Save")
    browser.shows(".field-title .errorlist", "required")
    expect(page.get_by_label("Starts, Time")).to_have_value("12:00:00")
    browser.check_accessibility("dark")

    page.set_viewport_size({"width": 375, "height": 700})
    for path in ("job/1/change/", "job/"):
        page.goto(f"{server.url}/admin/dyn/{path}")
        assert (page.evaluate("document.documentElement.scrollWidth"), page.evaluate(OFF_SCREEN)) == (375, [])
        browser.check_accessibility()
    assert browser[".results"].evaluate("box => { box.scrollLeft = 50; return box.scrollLeft }") == 50
    for selector in ("[data-column=budget]", "[data-record='1'] [data-attribute=budget]"):
        expect(browser[selector]).to_have_css("text-align", "end")
    browser.check_accessibility("dark")
