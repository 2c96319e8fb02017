"""Forms with inline rows under `locked`, `old()` and `on_save`."""

from functools import partial

import pytest

from dynmodel.records import Records
from tests.support.contention import meanwhile
from tests.support.forms import Form
from tests.support.model import publish_yaml, records, values
from tests.support.server import DATABASE_URL

BILLING = """
enumerations: [{name: Status, values: [open, paid]}]
entities:
  - name: Product
    attributes: [{name: name, type: string}, {name: stock, type: integer}]
  - name: Invoice
    attributes:
      - {name: name, type: string}
      - {name: status, type: enum, enumeration: Status, default: open}
      - {name: total, type: integer, on_save: sum(lines.qty)}
      - {name: revision, type: integer, on_save: "coalesce(old(revision), 0) + 1"}
    locked: status = 'paid'
    rules: [{name: small, check: sum(lines.qty) <= 100, message: Too many}]
  - name: Line
    attributes:
      - {name: invoice, type: reference, to: Invoice, inline: true, on_delete: cascade}
      - {name: product, type: reference, to: Product}
      - {name: qty, type: integer}
      - {name: note, type: string}
    locked: note = 'shipped'
    rules:
      - {name: was_open, check: old(invoice.status) != 'paid' or qty < old(qty)}
      - {name: in_stock, check: sum(product.lines.qty) <= product.stock}
"""
PAGE = "dyn/invoice/1/change/"
WHY = "“A” is locked because of its Status (Paid)."


@pytest.fixture
def form(root, client):
    publish_yaml(BILLING)
    Records("Product").create({"name": "Pen", "stock": 50})
    Records("Invoice").create({"name": "A"})
    Records("Line").create([{"invoice": 1, "qty": 2}, {"invoice": 1, "qty": 3}])
    client.force_login(root)
    return Form(client, PAGE)


def test_the_save_that_locks_a_record_still_writes_its_rows_and_can_be_undone(form, client):
    assert not {"total", "revision"} & form.inputs.keys()

    assert form.send({"0-qty": 4, "1-DELETE": "on", "2-qty": 5}, status="paid").saved

    [change, _] = Records("Invoice").history(1).results
    assert (values("Line", "qty"), change["after"]) == ([4, 5], {"status": "paid", "total": 9, "revision": 2})
    Records("Invoice").undo(change["change_set"])
    assert Records("Invoice").get(1) == {"id": 1, "name": "A", "status": "open", "total": 5, "revision": 3}

    assert Form(client, "dyn/invoice/add/").send({"0-qty": 7}, name="B", status="paid").saved
    assert Records("Invoice").history(2).results[0]["after"] == {
        "name": "B",
        "status": "paid",
        "total": 7,
        "revision": 1,
    }


def test_a_form_that_changes_only_a_row_is_a_save_of_its_parent(form, client):
    assert form.send().saved
    assert values("Invoice", "revision") == [1]

    assert Form(client, PAGE).send({"0-qty": 4}).saved
    assert (values("Invoice", "total"), values("Invoice", "revision")) == ([7], [2])

    assert Records("Invoice").undo(Records("Invoice").history(1).results[0]["change_set"])["notes"] == []
    assert (values("Invoice", "total"), values("Invoice", "revision")) == ([5], [3])


def test_a_locked_record_is_shown_read_only_and_says_why(form, client):
    Records("Invoice").update(1, {"status": "paid"})

    for path in (PAGE, "dyn/line/1/change/"):
        page = Form(client, path)
        assert WHY in page.text
        assert not [name for name in page.inputs if name.endswith(("name", "qty", "status"))]
        assert "_save" not in page.text
        assert "/delete/" not in page.text
    for page in (client.get("/admin/dyn/invoice/1/delete/"), client.post("/admin/dyn/line/1/delete/", {"post": "yes"})):
        assert WHY in page.text
        assert "cannot be deleted" in page.text


@pytest.mark.parametrize(
    ("rows", "typed"), [({}, {"name": "Mine"}), ({"0-qty": "9"}, {}), ({"2-qty": "9"}, {}), ({"1-DELETE": "on"}, {})]
)
def test_a_form_from_before_the_lock_is_refused_and_keeps_its_input(form, rows, typed):
    Records("Invoice").update(1, {"status": "paid"})

    refused = form.send(rows, **typed)

    assert refused.text.count(WHY) == 1
    sent = typed | {f"{form.inline}-{name}": value for name, value in rows.items()}
    assert {name: refused.inputs[name][0] for name in sent} == sent
    assert (values("Invoice", "name"), values("Line", "qty")) == (["A"], [2, 3])


def test_a_row_with_a_lock_of_its_own_takes_no_input_and_lets_the_others_be_saved(form, client):
    Records("Line").update(1, {"note": "shipped"})
    assert "is locked because of its Note" in form.send({"0-qty": 9}).text

    page = Form(client, PAGE)
    assert "is locked because of its Note" in page.text
    # A browser does not send a disabled input.
    for name in ("qty", "note", "product"):
        del page.inputs[f"{page.inline}-0-{name}"]

    assert page.send({"1-qty": 4}).saved
    assert (values("Line", "qty"), values("Line", "note")) == ([2, 4], ["shipped", None])


def test_a_form_edits_what_a_broken_rule_does_not_read(form, client):
    records("Line").filter(pk=1).update(qty=200)

    assert Form(client, PAGE).send({"0-note": "many"}, name="Big").saved
    assert "Too many" in Form(client, PAGE).send({"1-qty": 4}).text


@pytest.mark.skipif(not DATABASE_URL, reason="SQLite has one writer at a time")
def test_a_form_that_loses_a_deadlock_is_saved_once(form, client, caplog):
    caplog.set_level("INFO", "dynmodel.records.rules.retries")
    restock, rename = (partial(Records(entity).update, 1, {"name": "New"}) for entity in ("Product", "Invoice"))

    _, page = meanwhile(restock, partial(form.send, {"2-product": 1, "2-qty": 5}), then=rename)

    assert (page.saved, len(caplog.messages), values("Line", "qty")) == (True, 1, [2, 3, 5])
    assert client.get("/admin/dyn/invoice/").text.count("was changed successfully") == 1
