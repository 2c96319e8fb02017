import pytest
from playwright.sync_api import expect

from tests.support.server import eventually

pytestmark = pytest.mark.production

MODEL = """
entities:
  - name: Booking
    attributes: [{name: number, type: string}, {name: discount, type: integer}]
    permissions: {view: [Managers]}
    automations: [{name: ask, trigger: create, do: [{agent: discount}]}]
"""
MEMBER = """
user = User.objects.create(username="member", password=User.objects.get().password, is_staff=True)
user.groups.add(Group.objects.get_or_create(name="Managers")[0])
"""


def test_a_member_answers_in_the_inbox_and_on_the_record(sign_in, installation, tmp_path):
    server = installation.serve(DYNMODEL_APPS="tests.support.workshop")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL, "confirm": True}, expect=201)
    client.call("POST", "data/Booking/", {"number": "<i>B-1</i>"}, expect=201)
    client.call("POST", "agents/poll/runs/", {}, expect=202)
    installation.run("shell", "-c", MEMBER).check_returncode()
    eventually(lambda: client.call("GET", "inbox/")["count"] == 2)
    browser = sign_in(server)
    page = browser.page
    page.goto("about:blank")
    page.context.clear_cookies()
    page.goto(f"{server.url}/admin/")
    browser.fill(Username="member", Password=server.password).press("Log in")
    browser.follow("2 questions wait for your answer.")
    browser.shows("#nav-sidebar", "Inbox (2)")

    def look(name):
        for scheme, width in (("light", 1024), ("dark", 375)):
            page.set_viewport_size({"width": width, "height": 800})
            browser.check_accessibility(scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.screenshot(path=tmp_path / f"{name}-{scheme}.png")

    look("inbox")
    page.get_by_role("button", name="Stay closed").dblclick()
    browser.shows(".messagelist", "Your answer was recorded.")
    expect(browser[".question-card"]).to_have_count(1)
    browser.follow("Booking: <i>B-1</i>")
    browser.shows(".question-card", "Give a discount on <i>B-1</i>?")
    look("record")
    page.get_by_label("Yes").check()
    page.get_by_label("Percent").fill("15")
    browser.press("Send the answer")
    browser.shows(".messagelist", "Your answer was recorded.")
    expect(page).to_have_url(f"{server.url}/admin/dyn/booking/1/change/")
    expect(browser[".question-card"]).to_have_count(0)
    eventually(lambda: client.call("GET", "data/Booking/1/")["discount"] == 15)
