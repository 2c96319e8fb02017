import pytest
from playwright.sync_api import expect

from tests.support import shop
from tests.support.language_model import Call, Held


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

    if planner == "language model":
        scripted_model.say(
            held := Held(Call("answer", {"text": "It has <b>customers</b> and their orders."}), events=3)
        )
        page.goto(conversation)
        send(page, "What is there now?")
        expect(page.locator("#messages .writing")).to_have_text("It has <b>customers</b")
        page.reload()
        expect(page.locator("#messages .writing")).to_have_text("It has <b>customers</b")
        held.release.set()
        expect(page.locator("#messages li").last).to_have_text("It has <b>customers</b> and their orders.")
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
    expect(page.locator("#plan li").last).to_contain_text("Affects 1 record")
    page.reload()
    expect(page.locator("#plan")).to_be_visible()

    edited = editor.input_value() + "- name: TypedMeanwhile\n"
    editor.fill(edited)
    press(page, "Approve")
    expect(page.locator("#draft-offer")).to_be_visible()
    expect(editor).to_have_value(edited)
    press(page, "Apply the plan here")
    expect(page.locator("#changes")).to_contain_text("Part.notes")
    expect(page.locator("#changes")).to_contain_text("TypedMeanwhile")
    expect(page.locator("#findings table")).to_contain_text(markup)
    expect(page.get_by_role("button", name="Publish")).to_be_disabled()
    page.get_by_label("I accept this").check()
    publish(page)
    assert [each["size"] for each in page.request.get(f"{server.url}/api/v1/data/Part/").json()["results"]] == [
        12,
        None,
    ]

    page.goto(f"{server.url}/admin/dynmodel/version/")
    page.get_by_role("link", name="Version 1").click()
    page.get_by_role("link", name="Open in the editor").click()
    expect(page.locator("#findings")).to_contain_text("gets its earlier value back in 1 record")
    publish(page)
    assert page.request.get(f"{server.url}/api/v1/data/Part/2/").json() == {"id": 2, "size": markup}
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


def test_work_survives_leaving_the_page_a_second_tab_and_a_restart(page, installation):
    server = installation.serve()
    sign_in(page, server)
    client, changes = installation.client(server), page.locator("#changes")
    client.call("POST", "model/publish/", {"candidate_yaml": "entities: [{name: Part}]"}, expect=201)

    send(page, "add size to Part")
    expect(page.locator("#plan")).to_be_visible()
    page.get_by_role("link", name="Home").click()
    conversation = f"conversations/{client.call('GET', 'conversations/')['results'][0]['id']}/"
    client.call(
        "POST", f"{conversation}runs/{client.call('GET', conversation + 'state/')['run_id']}/approve/", expect=202
    )
    page.get_by_role("link", name="Builder", exact=True).click()
    expect(changes).to_contain_text("Part.size")

    send(page, "add weight to Part")
    expect(page.locator("#plan")).to_be_visible()
    publish(page)
    press(page, "Approve")
    press(page, "Apply the plan here")
    expect(changes).to_have_text("Add attribute Part.weight (string)")

    tab = page.context.new_page()
    tab.goto(page.url)
    expect(tab.locator("#changes")).to_contain_text("Part.weight")
    server.stop()
    editor = page.get_by_label("Model YAML")
    editor.fill(editor.input_value() + "- name: TypedOffline\n")
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    installation.serve("--no-worker", port=server.url.rpartition(":")[2])
    expect(tab.locator("#changes")).to_contain_text("TypedOffline")
    assert "TypedOffline" in client.call("GET", "model/working-copy/")["candidate_yaml"]
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error and "503" not in error]


def test_a_form_saves_only_what_the_user_changed_even_across_a_rename(page, installation):
    server = installation.serve("--no-worker")
    sign_in(page, server)
    client = installation.client(server)
    record = {
        "name": " a\rb ",
        "notes": "\n one\ntwo\n",
        "seen": "2031-01-30T14:30:00.250000Z",
        "fax": "1",
        "city": "A",
    }
    types = {"notes": "text", "seen": "datetime"}
    attributes = ", ".join(f"{{name: {name}, type: {types.get(name, 'string')}}}" for name in record)
    text = f"entities: [{{name: Customer, uid: c, attributes: [{attributes}]}}]"
    version_id = client.call("POST", "model/publish/", {"candidate_yaml": text}, expect=201)["version_id"]
    client.call("POST", "data/Customer/", record, expect=201)

    page.goto(f"{server.url}/admin/dyn/customer/1/change/")
    page.get_by_label("City:").fill("B")
    client.call("PATCH", "data/Customer/1/", {"fax": "2"})
    renamed = {"baseline_version_id": version_id, "candidate_yaml": text.replace("Customer", "Client")}
    client.call("POST", "model/publish/", renamed, expect=201)
    press(page, "Save")
    expect(page.get_by_text("The model changed while this form was open")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_text("was changed successfully")).to_be_visible()
    assert client.call("GET", "data/Client/1/") == {"id": 1, **record, "fax": "2", "city": "B"}
