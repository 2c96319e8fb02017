import pytest
from playwright.sync_api import expect

from tests.support.language_model import Call, Held, Text, plan

pytestmark = pytest.mark.production

KEY = "sk-typed-on-the-page"
REQUEST = "Track <img src=x onerror=alert(1)> customers"
DRAFT = plan({"action": "create_entity", "entity": "Customer", "attributes": [{"name": "name", "type": "string"}]})


def test_a_reply_becomes_an_example_and_two_language_models_are_compared(
    sign_in, installation, scripted_model, tmp_path
):
    server = installation.serve()
    browser = sign_in(server)
    page = browser.page
    refusal = Call("answer", {"text": "I would <b>rather</b> not."})
    scripted_model.say(Text("Hello"), refusal, refusal, held := Held(DRAFT))
    page.goto(f"{server.url}/admin/builder/language-model/")
    browser.fill(Provider=["address"], Address=f"{scripted_model.url}/v1", API_key=KEY)
    browser["[name=model]"].fill("small")
    browser.press("Test and connect")
    browser.send(REQUEST)
    browser["#messages summary"].click()
    with page.context.expect_page() as opened:
        browser.press("Add to a dataset")
    expect(opened.value.get_by_label("Request")).to_have_value(REQUEST)
    page.goto(opened.value.url)
    opened.value.close()

    def look(name):
        for scheme, width in (("dark", 375), ("light", 1280)):
            page.set_viewport_size({"width": width, "height": 800})
            browser.check_accessibility(scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.screenshot(path=tmp_path / f"{name}-{scheme}.png", full_page=True)

    browser.fill(Expected_result='{"attributes": [{"of": "Customer", "name": "name"}]}').press("Save")
    browser.follow("Start an experiment")
    browser.press("Add a variant")
    page.get_by_role("group", name="Variant 3").get_by_label("Language model").fill("large")
    page.get_by_text("More options").click()
    browser.fill(Runs_at_once="1")
    look("start")
    browser.press("Start")
    browser.shows("#progress", "1 of 2 runs done")
    held.release.set()
    browser.shows("#status", "Finished")
    browser.shows("#figures", "1 better")
    browser.shows(".example", REQUEST)
    browser.shows(".example", "I would <b>rather</b> not.")
    look("comparison")
    browser.follow("Trace")
    browser.follow("The experiment")
    assert [each["model"] for each in scripted_model.requests] == ["small", "small", "small", "large"]
    assert {each["authorization"] for each in scripted_model.headers} == {f"Bearer {KEY}"}
