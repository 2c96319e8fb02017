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
      - {name: hours, type: integer, on_save: sum(lines.hours)}
    locked: status = 'paid'
  - name: Line
    attributes:
      - {name: invoice, type: reference, to: Invoice, inline: true, on_delete: cascade}
      - {name: item, type: string}
      - {name: hours, type: integer}
      - {name: approved, type: boolean, required: true, default: false}
    locked: approved
"""


def test_locked_rows_and_records_take_no_input_and_an_earlier_form_keeps_its_own(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    client.call("POST", "data/Invoice/", {"name": "Roof"}, expect=201)
    lines = [{"invoice": 1, "item": "Tiles", "hours": 1, "approved": True}, {"invoice": 1, "item": "Beams", "hours": 2}]
    client.call("POST", "data/Line/", lines, expect=201)
    first, second = sign_in(server), sign_in(server)
    for browser in (first, second):
        browser.page.goto(f"{server.url}/admin/dyn/invoice/1/change/")

    expect(first["[name$='-0-hours']"]).to_be_disabled()
    first.shows(".lock-note", "“Tiles” is locked because of its setting “Approved”.")
    first["[name$='-1-hours']"].fill("5")
    first["#id_status"].select_option("paid")
    first.press("Save and continue editing")
    first.shows(".field-hours .readonly", "6")
    first.shows("#invoice_form", "“Roof” is locked because of its Status (Paid).")
    expect(first["#invoice_form input:visible"]).to_have_count(0)

    second["#id_name"].fill("Roof and gutter")
    second.press("Save")
    second.shows(".errorlist", "“Roof” is locked")
    expect(second["#id_name"]).to_have_value("Roof and gutter")
