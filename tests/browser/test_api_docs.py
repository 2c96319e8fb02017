import pytest
from playwright.sync_api import expect

from tests.support.shop import SHOP


@pytest.mark.production
def test_a_write_can_be_tried_out_with_the_cookie_and_nothing_comes_from_elsewhere(sign_in, installation):
    server = installation.serve()
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": SHOP}, expect=201)
    browser, addresses = sign_in(server), []
    page = browser.page
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{server.url}/admin/")
    browser.follow("Swagger UI")

    page.get_by_role("link", name="data/Customer").click()
    operation = page.locator(".opblock-post", has_text="/api/v1/data/Customer/")
    operation.get_by_text("Create a record").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.locator("textarea").fill('{"name": "Ada"}')
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table tbody .response-col_status")).to_have_text("201")
    assert client.call("GET", "data/Customer/1/")["name"] == "Ada"

    for pasted, status in (
        (client.token[::-1], "401"),
        (client.token, "201"),
        (f"Authorization: Token {client.token}x", "401"),
    ):
        page.locator(".auth-wrapper button.authorize").click()
        dialog = page.locator(".auth-container", has_text="Authorization")
        if dialog.get_by_role("button", name="Remove authorization").count():
            dialog.get_by_role("button", name="Remove authorization").click()
        dialog.locator("input").fill(pasted)
        dialog.get_by_role("button", name="Apply credentials").click()
        dialog.get_by_role("button", name="Close").click()
        operation.get_by_role("button", name="Execute").click()
        expect(operation.locator(".live-responses-table tbody .response-col_status")).to_have_text(status)
    browser.forgive("401")
    assert [each for each in addresses if not each.startswith((server.url, "data:", "blob:"))] == []
    assert page.locator("script:not([src])").count() == 0
