import pytest
from playwright.sync_api import expect

from tests.support import shop


def sign_in(page, server):
    page.goto(server.url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(server.password)
    press(page, "Log in")
    expect(page.locator("#review-status")).to_have_text("The editor holds the live model.")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def send(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    press(page, "Send")


def publish(page):
    press(page, "Publish")
    expect(page.locator("#receipt")).to_be_visible()
    expect(page.locator("#review-status")).to_have_text("The editor holds the live model.")


@pytest.mark.parametrize("planner", ["commands", "language model"])
def test_an_administrator_does_the_whole_job(page, installation, scripted_model, planner):
    first, second, env = shop.FIRST_COMMANDS, shop.SECOND_COMMANDS, {}
    if planner == "language model":
        first, second = shop.FIRST_WORDS, shop.SECOND_WORDS
        env = {"DYNMODEL_LLM": "scripted", "DYNMODEL_LLM_BASE_URL": f"{scripted_model.url}/v1"}
        scripted_model.say(shop.FIRST_PLAN, shop.SECOND_PLAN)
    server = installation.serve(**env)
    sign_in(page, server)

    send(page, first)
    expect(page.locator("#plan")).to_contain_text("Create entity Customer with name (string, required)")
    press(page, "Approve")
    expect(page.locator("#changes")).to_contain_text("Add entity Order")
    assert "name: Customer" in page.get_by_label("Model YAML").input_value()
    publish(page)
    expect(page.locator("#messages")).to_contain_text("Published version 1.")
    conversation = page.url

    page.locator("#receipt").get_by_role("link", name="Customer").click()
    page.locator("#content").get_by_role("link", name="Add Customer").click()
    page.get_by_label("Name:").fill("Harbour Cafe")
    page.get_by_label("Email:").fill("harbour@example.com")
    press(page, "Save")
    page.locator("#nav-sidebar").get_by_role("link", name="Orders").click()
    page.locator("#content").get_by_role("link", name="Add Order").click()
    page.get_by_label("Total:").fill("19.90")
    page.get_by_label("Status:").select_option("Paid")
    page.locator(".field-customer .select2-selection").click()
    page.get_by_role("option", name="Harbour Cafe").click()
    press(page, "Save")
    expect(page.locator("#result_list tbody")).to_contain_text("Harbour Cafe")

    page.goto(conversation)
    send(page, second)
    press(page, "Approve")
    expect(page.locator("#changes")).to_contain_text("Rename attribute Customer.email to contact_email")
    publish(page)

    page.locator("#receipt").get_by_role("link", name="Customer").click()
    page.get_by_role("link", name="Harbour Cafe").click()
    expect(page.get_by_label("Contact email:")).to_have_value("harbour@example.com")
    assert page.request.get(f"{server.url}/api/v1/data/Order/").json()["results"] == [
        {"id": 1, "total": "19.90", "status": "paid", "customer": 1, "due_date": None}
    ]
    assert installation.errors() == ""


def test_edits_by_hand_questions_and_confirmations(page, installation):
    server = installation.serve()
    sign_in(page, server)
    editor, markup = page.get_by_label("Model YAML"), "<img src=x onerror=alert(1)>"

    broken = "entities:\n  - name: Part\n    attributes:\n      - {name: size, type: strng}\n"
    editor.fill(broken)
    expect(page.locator("#findings")).to_contain_text("Line 4")
    expect(page.get_by_role("button", name="Publish")).to_be_disabled()
    page.reload()
    expect(editor).to_have_value(broken)
    editor.fill(broken.replace("strng", "string"))
    publish(page)
    installation.client(server).call("POST", "data/Part/", [{"size": "12"}, {"size": markup}], expect=201)

    send(page, markup)
    expect(page.locator("#messages .OUT_OF_SCOPE")).to_contain_text(markup)
    send(page, "add notes (text); change Part.size to integer")
    press(page, "Part")
    expect(page.locator("#plan")).to_contain_text("Part.size does not convert in 1 record")
    page.reload()
    expect(page.locator("#plan")).to_be_visible()

    edited = editor.input_value() + "# typed while the plan waited\n"
    editor.fill(edited)
    press(page, "Approve")
    expect(page.locator("#draft-offer")).to_be_visible()
    expect(editor).to_have_value(edited)
    press(page, "Replace with the draft")
    expect(page.locator("#findings table")).to_contain_text(markup)
    expect(page.get_by_role("button", name="Publish")).to_be_disabled()
    page.get_by_label("I accept this").check()
    publish(page)
    assert [each["size"] for each in page.request.get(f"{server.url}/api/v1/data/Part/").json()["results"]] == [
        12,
        None,
    ]
    assert installation.errors() == ""


def test_an_edit_that_another_publish_overtook_is_kept_until_the_user_lets_it_go(page, installation):
    server = installation.serve("--no-worker")
    sign_in(page, server)
    installation.client(server).call(
        "POST", "model/publish/", {"candidate_yaml": "entities: [{name: Theirs}]"}, expect=201
    )
    editor = page.get_by_label("Model YAML")
    editor.fill("entities: [{name: Mine}]")
    expect(page.locator("#findings")).to_contain_text("admin published version 1")
    expect(page.get_by_role("button", name="Publish")).to_be_disabled()
    expect(editor).to_have_value("entities: [{name: Mine}]")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Load the live model")
    expect(page.locator("#review-status")).to_have_text("The editor holds the live model.")
    assert "name: Theirs" in editor.input_value()
