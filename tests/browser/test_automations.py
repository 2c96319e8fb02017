import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MODEL = """
enumerations: [{name: Status, values: [open, paid]}]
entities:
  - name: Invoice
    attributes:
      - {name: name, type: string}
      - {name: status, type: enum, enumeration: Status, default: open}
      - {name: settled, type: datetime}
    locked: status = 'paid'
    automations:
      - {name: reopen, trigger: button, when: status = 'paid', do: [{set: {status: "'open'"}}]}
      - {name: back, trigger: change, when: status = 'open', do: [{set: {settled: "null"}}]}
  - name: Note
    attributes: [{name: text, type: string}, {name: invoice, type: reference, to: Invoice}]
"""


@pytest.mark.timeout(300)
def test_a_button_is_made_in_forms_reviewed_and_pressed(sign_in, installation):
    server = installation.serve()
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    client.call("POST", "data/Invoice/", [{"name": "Roof"}, {"name": "Door"}, {"name": "Wall"}], expect=201)
    browser = sign_in(server)
    page = browser.page

    def check():
        for scheme in ("dark", "light"):
            browser.check_accessibility(scheme)

    browser.view("Visual")
    browser.press("Add an automation")
    browser.fill(Label="Mark paid", Trigger=["button"], A_new_group="Accounts", Only_when="status = 'open'")
    browser.fill(Attribute_1="status", Value_1="'paid'", Attribute_2="settled", Value_2="nowish()").press("Save")
    browser.shows("dialog[open] .errornote", "nowish")
    check()
    browser.fill(Value_2="now()").press("Save")
    expect(browser["dialog[open]"]).to_have_count(0)
    browser.form("Add a step: Mark paid", What_it_does=["webhook"], Webhook="erp")
    note = {"Attribute_1": "invoice", "Value_1": "id"}
    browser.form("Add a step: Mark paid", What_it_does=["create"], Kind_of_record=["Note"], **note)
    browser.press("Move up: step 3 of Mark paid")
    expect(browser[".automation"].last.locator("tbody tr").last).to_contain_text("Call a webhook")
    browser.form("Edit: step 2 of Mark paid", Attribute_2="text", Value_2="concat('Paid: ', name)")
    browser.form("Edit: Reopen", Name="open_again", Label="Open again")
    expect(browser[".automation h5 code"]).to_have_text(["open_again", "back", "mark_paid"])
    browser[".automation"].last.scroll_into_view_if_needed()
    check()

    browser.view("Review")
    browser.shows("#review", "has a when that 3 records would meet now")
    browser.shows("#review", "status: open")
    browser.shows("#review", "which DYNMODEL_WEBHOOKS does not name")
    browser.shows("#review li.confirm", "Sends data out:")
    check()
    browser.fill(I_accept_this=True).publish()

    page.goto(f"{server.url}/admin/dyn/invoice/1/change/")
    browser["#id_name"].fill("Roof and gutter")
    browser.press("Mark paid")
    browser.shows("#record-buttons", "your changes are not saved")
    expect(browser["#record-buttons p"]).to_be_visible()
    expect(browser["#id_name"]).to_have_value("Roof and gutter")
    check()
    browser["#id_name"].press("Enter")
    browser.shows(".messagelist", "changed successfully")
    browser.follow("Roof and gutter")
    page.get_by_role("button", name="Mark paid").dblclick()
    browser.shows(".messagelist", "“Mark paid” is done.")
    browser.shows(".lock-note", "is locked")
    assert [each["text"] for each in client.call("GET", "data/Note/")["results"]] == ["Paid: Roof and gutter"]
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    browser.press("Open again")
    expect(browser["#id_name"]).to_be_editable()

    page.set_viewport_size({"width": 1024, "height": 768})
    client.call("POST", "data/Invoice/2/automations/mark_paid/")
    page.goto(f"{server.url}/admin/dyn/invoice/")
    browser["#action-toggle"].check()
    browser["select[name=action]"].select_option(label="Mark paid")
    browser["button[name=index]"].click()
    browser.shows(".messagelist .success", "is done for 2 invoices")
    browser.shows(".messagelist .warning", "Skipped “Door”")
    browser.follow("Undo", ".messagelist")
    check()
    browser.fill(Fire_automations=True).press("Undo")
    browser.shows(".messagelist", "Done")
    statuses = {each["name"]: each["status"] for each in client.call("GET", "data/Invoice/")["results"]}
    assert statuses == {"Roof and gutter": "open", "Door": "paid", "Wall": "open"}
