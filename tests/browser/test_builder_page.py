from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.support import shop
from tests.support.language_model import Call, Failure, Held, Text, plan

MARKUP = "<img src=x onerror=alert(1)>"


def records(builder, server, entity):
    return builder.page.request.get(f"{server.url}/api/v1/data/{entity}/").json()["results"]


@pytest.mark.slow
def test_from_the_first_run_to_the_first_record_by_keyboard(sign_in, installation):
    server = installation.serve()
    builder = sign_in(server)
    page = builder.page
    builder.shows("#welcome", "connect a language model")
    builder.tab_to("Customers and orders")
    page.keyboard.type("\nadd vip to Order")
    page.keyboard.press("Control+Enter")
    builder.shows("#plan", "Add vip (string) to Order")
    builder.shows("#stages [aria-current]", "Plan")
    builder.shows("#live-steps", "Waiting for approval")
    builder.check_accessibility("dark")
    builder.tab_to("Approve")
    builder.shows("#changes", "Add entity Order")
    builder.tab_to("Undo")
    builder.shows("#review-status", "nothing to publish")
    builder.tab_to("Redo")
    builder.shows("#diff", "name: Customer")
    builder.tab_to("Publish")
    builder.shows("#stages [aria-current]", "Published")

    page.get_by_role("tab", name="Review").press("Home")
    builder.tab_to("Add an attribute")
    page.keyboard.type("Straße\n")
    builder.shows("#visual .page", "strasse")
    expect(page.get_by_role("button", name="Add an attribute")).to_be_focused()
    builder.check_accessibility()
    page.get_by_role("tab", name="Visual").press("ArrowRight")
    builder.tab_to("Discard edits")
    builder.shows("#copy-status", "This is the live model")

    builder.follow("Customers", "#messages .SYSTEM")
    builder.follow("Add Customer")
    builder.fill(Name="Harbour Cafe").press("Save")
    builder.follow("Orders", "#nav-sidebar")
    builder.follow("Add Order")
    builder["select[name=customer] + .select2"].click()
    page.get_by_role("option", name="Harbour Cafe").click()
    builder.fill(Total="19.90").press("Save")
    builder.shows("#result_list tbody", "Harbour Cafe")
    assert records(builder, server, "Order") == [
        {"id": 1, "total": "19.90", "status": "new", "customer": 1, "vip": None}
    ]


@pytest.mark.production
def test_a_models_plan_is_revised_and_its_reply_survives_a_reload_and_a_restart(sign_in, installation, scripted_model):
    reply = Call(
        "answer", {"text": f"It **has** {MARKUP} ![a picture](/picture.png) [a link](javascript:alert(1)) and more."}
    )
    first_try = plan({"action": "create_entity", "entity": "Client"}, title="First try")
    first_try.arguments["left_out"] = "Printing"
    question = Call("ask_question", {"question": "And their orders?", "options": ["With orders"]})
    scripted_model.say(Failure(404, "No such model"), Text("Hello"))
    scripted_model.say(first_try, question, shop.FIRST_PLAN, Held(shop.SECOND_PLAN), Held(reply, events=3), reply)
    server = installation.serve()
    builder = sign_in(server)
    page = builder.page
    builder.follow("connect a language model", "#welcome")
    page.get_by_label("Provider").select_option("address")
    page.get_by_label("Address").fill(f"{scripted_model.url}/v1")
    page.get_by_label("Model:").fill("scripted")
    builder.press("Test and connect")
    builder.shows(".errorlist", "does not know this model")
    builder.check_accessibility()
    builder.press("Test and connect")
    builder.shows("#composer", "Planner: scripted")
    builder.send(shop.FIRST_WORDS)
    builder.shows("#plan", "First try")
    builder.shows("#plan", "Not in this plan: Printing")
    builder.type_yaml("# Typed meanwhile")
    builder.send("Call them customers.")
    builder.shows("#options", "With orders")
    builder.shows("#messages #unexecuted-plan", "Create entity Client")
    builder.press("With orders")
    builder.shows("#plan", "Create entity Order")
    expect(builder["#unexecuted-plan"]).to_be_hidden()
    assert "Client" in scripted_model.prompt().partition("<plan_not_executed>")[2]
    builder.press("Approve")
    builder.shows("#copy-status", "3 unpublished changes")
    assert builder.yaml.startswith("# Typed meanwhile")
    builder.view("Review")

    builder.send(shop.SECOND_WORDS)
    assert scripted_model.held[0].arrived.wait(60)
    assert "Customer" in scripted_model.prompt()
    builder.press("Stop")
    builder.shows("#messages > li >> nth=-1", "Cancelled")

    builder.send("What is there now?")
    builder.shows("#writing strong", "has")
    builder["#message"].fill("Not sent yet")
    page.reload()
    builder.shows("#writing strong", "has")
    expect(builder["#message"]).to_have_value("Not sent yet")
    builder.shows("#changes", "Add entity Order")

    server.stop()
    builder.type_yaml(builder.yaml + "- name: TypedOffline\n")
    builder.shows("#notices", "cannot be reached")
    installation.serve(port=server.url.rpartition(":")[2])
    builder.shows("#messages .outcome-ANSWERED", f"It has {MARKUP} a picture [a link](javascript:alert(1)) and more.")
    expect(builder["#messages :is(img, a[href^=java])"]).to_have_count(0)
    builder.shows("#copy-status", "Saved, with 4 unpublished changes")
    assert "TypedOffline" in installation.client(server).call("GET", "model/working-copy/")["candidate_yaml"]
    builder.forgive("net::ERR_", "503", "WebSocket connection")

    builder["#messages summary"].nth(2).click()
    builder.shows("#messages details[open]", "Approved by admin")
    builder.shows("#messages details[open] .card", "Create entity Order")
    builder.follow("Link to this run")
    builder.shows("#messages .linked.USER", "With orders")
    builder.press("New")
    expect(builder["#welcome"]).to_be_visible()
    builder.press("Conversations")
    builder.fill(Search="no such words")
    builder.shows("#conversation-list", "None found")
    builder.fill(Search="THERE now").follow("We need", "#conversation-list")
    expect(builder["#messages > li"]).to_have_count(10)


@pytest.mark.production
def test_edits_by_hand_and_by_the_agent_mix_and_a_lossy_change_is_restored(sign_in, installation):
    server = installation.serve()
    builder, client = sign_in(server), installation.client(server)
    page = builder.page
    broken = "entities:\n  - name: Part\n    attributes:\n      - {name: size, type: strng}\n"
    builder.type_yaml(broken)
    builder.shows("#yaml-findings", "Line 4")
    expect(builder[".ace_gutter-cell.ace_error"]).to_have_text("4")
    builder.check_accessibility()
    builder.view("Visual")
    page.reload()
    builder.shows("#visual", "cannot be read")
    assert builder.yaml == broken
    builder.type_yaml(broken.replace("strng", "string"))
    builder.publish()
    client.call("POST", "data/Part/", [{"size": "12"}, {"size": MARKUP}], expect=201)

    builder.send(f"add {MARKUP}")
    builder.shows("#messages .USER", MARKUP)
    builder.send("remove size from Part")
    builder.shows("#plan li", "Affects 2 records")
    builder.press("Cancel")
    builder.shows("#messages > li >> nth=-1", "Cancelled")
    builder.send("add notes (text); change Part.size to integer")
    builder["#options"].get_by_role("button", name="Part").click()
    builder.shows("#plan", "Part.size does not convert in 1 record")
    page.reload()
    builder.view("Visual")
    builder.form("Add an entity", Label=f"Meanwhile {MARKUP}", Name="Meanwhile")
    builder.press("Approve")
    builder.shows("#offers", "has changed since this was planned")
    assert "notes" not in builder.yaml
    builder.press("Apply the plan to my edits")
    builder.shows("#copy-status", "3 unpublished changes")

    builder.view("Diagram")
    builder.shows("#canvas .entity.added", "Meanwhile <img")
    builder.shows("#canvas .entity.changed .added", "Notes")
    with page.expect_download() as download:
        builder.press("Download SVG")
    picture = ElementTree.parse(download.value.path())
    assert any("Meanwhile <img" in text for text in picture.getroot().itertext())
    builder.fill(Focus_on=["Part"])
    expect(builder["#canvas .entity"]).to_have_count(1)

    builder.view("Review")
    builder.shows("#findings table", MARKUP)
    expect(builder["#publish"]).to_be_disabled()
    builder.check_accessibility("dark")
    builder["#findings"].get_by_role("button", name="Ask the agent to fix this").click()
    builder.shows("#messages .USER >> nth=-1", "Please fix it: Part.size does not convert")
    builder.fill(I_accept_this=True)
    late = client.call("POST", "data/Part/", {"size": "late"}, expect=201)
    builder.press("Publish")
    builder.shows("#findings", "does not convert in 2 records")
    expect(builder["#publish"]).to_be_disabled()
    client.call("DELETE", f"data/Part/{late['id']}/", expect=204)
    builder.fill(I_accept_this=True)
    builder.lose_answer("**/model/publish/")
    builder.publish()
    builder.shows("#messages .SYSTEM >> nth=-1", "Published version 2")
    expect(builder["#newer-version, #notices .errornote"]).to_have_count(0)
    builder.forgive("409", "net::ERR_")
    assert [each["size"] for each in records(builder, server, "Part")] == [12, None]

    builder.follow("Versions", ".breadcrumbs")
    builder.follow("Version 1")
    builder.follow("Restore")
    builder.shows(".findings", "gets its earlier value back in 1 record")
    builder.press("Restore this version")
    builder.shows(".messagelist", "Version 1 is restored")
    assert records(builder, server, "Part") == [{"id": 1, "size": "12"}, {"id": 2, "size": MARKUP}]


@pytest.mark.production
def test_a_model_is_built_in_forms_alone(sign_in, installation):
    server = installation.serve("--no-worker")
    builder = sign_in(server)
    builder.form("Add an entity", Label="Team", Days_of_history="30")
    builder.form("Edit: Team", Days_of_history="0")
    builder.form("Add an entity", Label="Work item", Menu_section="Planning")
    builder.form("Add an attribute", Label="Hours", Type=["decimal"], Required=True)
    builder.form("Add an attribute", Label="State", Type=["enum"], Values="To do\nDone\nOld", Default="To do")
    builder.form("Add an attribute", Label="Team", Type=["reference"], Links_to=["Team"])
    builder.press("Move up: team", "Add a rule")
    builder.fill(Name="Not too long", Each_record="hourz < 40").press("Save")
    builder.shows("dialog[open] .errornote", "Did you mean 'hours'")
    builder.fill(Each_record="hours < 40").press("Save")
    builder.form("Edit: hours", Label="Hours spent", Name="effort")
    builder.form("Add a unique set", Team=True, State=True)
    builder.form("Edit: List columns", Choose_automatically=False, Hours=True, State=True)
    builder.form("Add a form section", Heading="Size", Hours=True)
    builder.form("Add a group", Group="Leads", View=False, Change=True)
    builder.form("Add a group", Group="Leads")
    builder.press("Add a group")
    other_tab = type(builder)(builder.page.context.new_page())
    other_tab.page.goto(builder.page.url)
    other_tab.press("Work item added")
    other_tab.form("Add a group", Group="Guests")
    builder.shows("#visual", "Guests")
    builder.fill(Group="Late").press("Save")
    builder.shows("dialog[open]", "has changed in the working copy")
    other_tab.page.close()
    builder.press("Cancel", "Remove: effort")
    builder.shows("dialog[open]", "still needs it")
    builder.press("Cancel")
    builder["#visual nav"].get_by_role("button", name="Work item state").click()
    builder.press("Remove: old", "Remove")
    builder.form("Edit: done", Label="Finished")
    builder.publish()
    content = installation.client(server).call("GET", "model/")["content"]
    for line in (
        "{name: to_do, uid",
        "{name: done, label: Finished, uid",
        "{name: effort, type: decimal, label: Hours spent, required: true, uid",
        "enumeration: WorkItemState, default: to_do, uid",
        "{attributes: [team, state]}",
        "{name: not_too_long, check: effort < 40}",
        "permissions: {view: [Leads, Guests], change: [Leads]}",
        "list: {columns: [effort, state]}",
        "{label: Size, attributes: [effort]}",
        "menu: {section: Planning}",
        "history: {keep_days: 0}",
    ):
        assert line in content
    assert ("name: old" not in content, content.index("name: team,") < content.index("name: state,")) == (True, True)


@pytest.mark.production
def test_two_administrators_two_browsers_and_an_open_form_lose_nothing(sign_in, installation):
    server = installation.serve()
    installation.add_superuser("deputy")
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
    client.call(
        "POST",
        "model/publish/",
        {"candidate_yaml": f"entities: [{{name: Customer, attributes: [{attributes}]}}]"},
        expect=201,
    )
    client.call("POST", "data/Customer/", record, expect=201)
    mine, theirs = sign_in(server), sign_in(server, "deputy")
    form = type(mine)(mine.page.context.new_page())
    form.page.goto(f"{server.url}/admin/dyn/customer/1/change/")
    form.fill(City="B")
    client.call("PATCH", "data/Customer/1/", {"fax": "2"})

    mine.page.bring_to_front()
    mine.form("Add an attribute", Label="Phone")
    mine.view("Review")
    mine.shows("#review-status", "ready to publish")
    theirs.form("Edit: Customer", Name="Client")
    theirs.publish()
    mine.press("Review again")
    mine.shows("#newer-version", "deputy published version 2")
    mine.shows("#newer-version", "Rename entity Customer to Client")
    expect(mine["#publish"]).to_be_disabled()
    mine.press("Carry my edits over")
    expect(mine["#changes"]).to_have_text("Add attribute Client.phone (string)")
    for name, status in [
        ("Undo", "Someone else"),
        ("Undo", "Someone else"),
        ("Redo", "Someone else"),
        ("Redo", "ready"),
    ]:
        mine.press(name)
        mine.shows("#review-status", status)
    theirs.shows("#passing-receipt", "Version 2 is live")

    client.call("PUT", "model/working-copy/", {"candidate_yaml": "# From another browser"})
    mine.type_yaml(mine.yaml + "- name: Mine\n")
    mine.press("Keep this one")
    mine.shows("#copy-status", "Saved")
    mine.forgive("409")
    mine.publish()

    form.page.bring_to_front()
    form.press("Save")
    form.shows("#content", "The model changed while this form was open")
    form.press("Save")
    form.shows(".messagelist", "was changed successfully")
    assert client.call("GET", "data/Client/1/") == {"id": 1, **record, "fax": "2", "city": "B", "phone": None}

    form.page.close()
    mine.send("help")
    mine.shows("#messages", "describe Client")
    conversation = f"conversations/{client.call('GET', 'conversations/')['results'][0]['id']}/"
    client.call("POST", f"{conversation}close/", expect=204)
    mine.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    mine.shows("#expired:visible", "session has expired")
    mine.page.context.clear_cookies(name="sessionid")
    mine.type_yaml("# Typed while signed out")
    mine.shows("#notices", "sign-in has expired")
    mine.page.reload()
    mine.fill(Username="admin", Password=server.password).press("Log in")
    mine.shows("#copy-status", "Saved")
    assert client.call("GET", "model/working-copy/")["candidate_yaml"] == "# Typed while signed out"
    mine.forgive("401")


@pytest.mark.production
def test_dropped_files_are_understood_adjusted_and_loaded(sign_in, installation):
    server = installation.serve("--no-worker")
    builder = sign_in(server)
    lines = ["Name;Joined;Tier;Score", *(f"{MARKUP}{n};0{n % 9 + 1}/02/2020;{'AB'[n % 2]};{n},5" for n in range(40))]
    files = builder.page.evaluate_handle(
        "text => { const all = new DataTransfer(); all.items.add(new File([text], 'club_members.csv')); return all }",
        "\n".join(lines),
    )
    builder["#chat"].dispatch_event("drop", {"dataTransfer": files})
    builder.shows("#import", MARKUP)
    builder.shows("#review-status", "needs an answer")
    builder.press("Day first", "Keep it as text: ClubMembers.tier")
    builder.shows("#import", "Make it a list")
    builder.shows("#import .examples >> nth=1", "01/02/20201 February 2020")
    builder.fill(It_has_a_header=False).shows("#import", "41 rows")
    builder.fill(It_has_a_header=True).shows("#import", "40 rows")
    builder.fill(Type_of_Score=["integer"]).shows("#import .problem >> nth=0", "whole number")
    builder.fill(Type_of_Score=["decimal"])
    expect(builder["#import .problem"]).to_have_count(0)
    builder.press("Discard edits")
    builder.view("Visual")
    builder.form("Add an entity", Label="Club members", Name="ClubMembers")
    builder.view("Review")
    builder.shows("#review-status", "ready to publish")
    expect(builder["#publish"]).to_have_text("Publish")
    builder.press("Undo", "Undo")
    builder.shows("#import", "40 rows")
    builder.shows("#copy-status", "Saved")
    builder.page.close()

    builder = sign_in(server)
    builder.view("Review")
    builder.shows("#import", "40 rows")
    builder.view("Visual")
    builder.form("Edit: score", Name="points", Type=["decimal"])
    builder.form("Add a rule", Name="Modest", Each_record="points < 39")
    builder.press("Review the changes", "Publish and load 40 rows")
    builder.shows("#import", "1 row cannot be loaded")
    builder.fill(Skip_the_rows=True).type_yaml(builder.yaml.replace("points < 39", "points < 38"))
    builder.press("Review the changes", "Publish and load 40 rows")
    builder.shows("#import", "2 rows cannot be loaded")
    builder.lose_answer("**/apply/")
    builder.fill(Skip_the_rows=True).press("Publish and load 40 rows")
    builder.shows("#receipt", "ClubMembers: 38 rows")
    builder.forgive("400", "net::ERR_")
    first = records(builder, server, "ClubMembers")[0]
    assert (first["joined"], first["tier"], float(first["points"])) == ("2020-02-01", "A", 0.5)
