import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MARKUP = "<img src=x onerror=alert(1)>"
MODEL = """\
entities:
  - {name: Sale, attributes: [{name: buyer, type: string}, {name: total, type: decimal, unit: EUR}]}
"""


def test_an_answer_is_drawn_kept_and_read_anew(sign_in, installation):
    server = installation.serve()
    browser, client = sign_in(server), installation.client(server)
    browser.type_yaml(MODEL)
    browser.publish()
    client.call("POST", "data/Sale/", [{"buyer": MARKUP, "total": 1500}, {"buyer": "Ada", "total": 7}], expect=201)

    browser.send("show sum(total) of Sale by buyer sorted by -sum(total) limit 5 as bar titled Best buyers")
    expect(browser[".answer .bar-label"]).to_have_text([MARKUP, "Ada"])
    browser.page.get_by_role("button", name="Keep as a report").dblclick()
    browser.shows(".answer", "It is in your working copy")
    browser.check_accessibility()
    browser.publish()
    assert client.call("GET", "model/")["content"].count("name: best_buyers") == 1

    client.call("DELETE", "data/Sale/2/", expect=204)
    browser.page.reload()
    browser[".answer"].scroll_into_view_if_needed()
    expect(browser[".answer .bar-label"]).to_have_text([MARKUP])
