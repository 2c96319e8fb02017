import pytest
from playwright.sync_api import expect

from tests.support.images import picture

pytestmark = pytest.mark.production

MODEL = """
entities:
  - name: Shop
    attributes: [{name: name, type: string}, {name: opened, type: datetime}, {name: tags, type: many, to: Tag}]
  - name: Tag
    attributes: [{name: name, type: string}]
  - name: Phone
    attributes: [{name: number, type: string}, {name: shop, type: reference, to: Shop, inline: true}]
  - name: Product
    attributes:
      - {name: name, type: string}
      - {name: photo, type: file, accept: image}
      - {name: shop, type: reference, to: Shop}
      - {name: price, type: decimal, unit: EUR}
"""


def test_related_lists_turn_under_an_open_form_and_show_the_image_that_is_added(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    client.call("POST", "data/Shop/", {"name": "Corner"}, expect=201)
    products = [{"name": f"<img src=x onerror=alert({n})>", "shop": 1, "price": 2} for n in range(12)]
    client.call("POST", "data/Product/", products, expect=201)
    browser = sign_in(server)
    page, questions = browser.page, []
    page.on("dialog", lambda dialog: questions.append(dialog.message))
    page.goto(shop := f"{server.url}/admin/dyn/shop/1/change/")
    browser.shows(".related-list tfoot", "24.00 EUR")

    browser["#id_name"].fill("Typed")
    browser.press("Next")
    browser.shows(".related-place", "12 of 12 products")
    expect(browser[".related-list tbody tr"]).to_have_count(2)
    expect(page.get_by_role("button", name="Previous")).to_be_focused()
    browser.shows(".related-list tfoot", "24.00 EUR")
    browser.lose_answer("**/related/**?page=1")
    browser.press("Previous")
    browser.shows(".related-problem", "cannot be reached")
    browser.forgive("ERR_FAILED")
    browser.press("Previous")
    expect(browser[".related-list tbody tr"]).to_have_count(10)
    expect(browser[".related-problem"]).to_be_empty()
    expect(browser["#id_name"]).to_have_value("Typed")
    browser.follow("Open as a list")
    expect(browser["#result_list tbody tr"]).to_have_count(12)
    assert questions == ["Your changes to this record are not saved. Leave without them?"]

    page.goto(shop)
    browser.follow("Add product", within=".related-list")
    browser["#id_name"].fill("Lamp")
    browser["#id_photo"].set_input_files({"name": "lamp.png", "mimeType": "image/png", "buffer": picture()[:100]})
    browser.press("Save")
    browser.shows(".field-photo .errorlist", "damaged or incomplete")
    browser["#id_photo"].set_input_files({"name": "lamp.png", "mimeType": "image/png", "buffer": picture()})
    browser.press("Save")
    expect(page).to_have_url(shop)
    assert len(questions) == 1
    browser[".related-list"].scroll_into_view_if_needed()
    expect(page.get_by_role("img", name="lamp.png")).to_have_js_property("naturalWidth", 160)
    browser.shows(".related-list tfoot", "24.00 EUR")
    browser.check_accessibility()

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    browser.check_accessibility("dark")
    browser.follow("Lamp", within=".related-list")
    expect(browser[".value-preview"]).to_have_js_property("naturalWidth", 400)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    browser.check_accessibility("dark")
