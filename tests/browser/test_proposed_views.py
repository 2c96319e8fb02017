import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MODEL = """
entities:
  - name: Order
    attributes: [{name: total, type: integer}]
    permissions: {view: [Sales]}
"""
CLERK = """
user = User.objects.create(username="clerk", password=User.objects.get().password, is_staff=True)
user.groups.add(Group.objects.get(name="Sales"))
"""


def test_a_manager_adds_one_proposed_view_and_declines_another(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL, "confirm": True}, expect=201)
    installation.run("shell", "-c", CLERK).check_returncode()
    browser = sign_in(server)
    page, builder_url, manager = browser.page, browser.page.url, browser.page.context.cookies()
    page.goto("about:blank")
    page.context.clear_cookies()
    page.goto(f"{server.url}/admin/")
    browser.fill(Username="clerk", Password=server.password).press("Log in")
    browser.shows("#user-tools", "clerk")
    for label in ("Large", "<b>Unwanted"):
        page.goto(f"{server.url}/admin/dyn/order/?where=total > 100")
        browser.press("Save view")
        browser.fill(Name_of_the_view=label).press("Save for me", "This view", "Propose it for everybody")
        browser.shows(".messagelist", "now waits in the builder")

    page.context.add_cookies(manager)
    page.goto(builder_url)
    offers = page.get_by_text("clerk proposes the view")
    expect(offers).to_contain_text(["“Large”", "“<b>Unwanted”"])
    page.get_by_role("button", name="Decline").last.click()
    expect(offers).to_have_count(1)
    browser.press("Add to my working copy")
    browser.shows("#review", "Large")
    expect(offers).to_have_count(0)
    draft = client.call("GET", "model/working-copy/")["candidate_yaml"]
    assert ("label: Large" in draft, "Unwanted" in draft) == (True, False)
    assert "Large" not in client.call("GET", "model/")["content"]
    assert "proposes the view" not in page.request.get(builder_url).text()
