"""Rules, locks and grants that read other records, with a second writer in the middle of the first."""

import io
from functools import partial

import pytest
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.core.management import call_command

from dynmodel.errors import InvalidArgumentError, PermissionDeniedError, ProtectedRecordError
from dynmodel.records import Records
from dynmodel.records.rules import row_locks
from dynmodel.storage.files import uploads_folder
from tests.support.contention import meanwhile
from tests.support.model import publish_yaml, records, values
from tests.support.server import DATABASE_URL
from tests.support.threads import race

pytestmark = pytest.mark.skipif(not DATABASE_URL, reason="SQLite has one writer at a time")

STORE = """
entities:
  - name: Category
    attributes: [{name: least, type: integer}]
  - name: Product
    attributes:
      - {name: stock, type: integer}
      - {name: category, type: reference, to: Category}
    rules: [{name: covered, check: sum(lines.qty) <= stock}]
  - name: Customer
    attributes: [{name: credit, type: integer}, {name: owner, type: reference, to: auth.User}]
  - name: Order
    attributes: [{name: customer, type: reference, to: Customer}, {name: paid, type: boolean}]
    locked: paid
    permissions: {view: [Sales], change: [{group: Sales, where: customer.owner = user()}]}
  - name: Line
    attributes:
      - {name: order, type: reference, to: Order, inline: true}
      - {name: product, type: reference, to: Product}
      - {name: qty, type: integer}
    rules:
      - {name: in_stock, check: sum(product.lines.qty) <= product.stock}
      - {name: enough, check: qty >= product.category.least}
      - {name: in_credit, check: sum(order.customer.orders.lines.qty) <= order.customer.credit}
  - name: Part
    attributes:
      - {name: product, type: reference, to: Product}
      - {name: category, type: reference, to: Category, default_formula: product.category}
      - {name: scan, type: file}
    rules: [{name: stocked, check: product.stock > category.least}]
  - name: Meeting
    attributes: [{name: day, type: integer}, {name: guests, type: many, to: auth.User}]
    rules: [{name: free, check: count(guests.meetings where id != this.id and day = this.day) = 0}]
"""


@pytest.fixture
def store(root):
    publish_yaml(STORE)
    Records("Category").create({"least": 1})
    Records("Product").create([{"stock": 10, "category": 1}] * 2)
    Records("Customer").create([{"credit": 10}] * 2)
    Records("Order").create([{"customer": 1}, {"customer": 1}, {"customer": 2}])


def add_line(**values):
    return partial(Records("Line").create, {"qty": 6} | values)


def edit(entity, **values):
    return partial(Records(entity).update, 1, values)


@pytest.mark.parametrize(
    ("first", "second", "refusal"),
    [
        pytest.param(add_line(product=1), add_line(product=1), InvalidArgumentError, id="one stock"),
        pytest.param(edit("Product", stock=5), add_line(product=1), InvalidArgumentError, id="stock falls first"),
        pytest.param(add_line(product=1), edit("Product", stock=5), InvalidArgumentError, id="stock falls second"),
        pytest.param(edit("Category", least=7), add_line(product=1), InvalidArgumentError, id="two links away"),
        pytest.param(add_line(order=1), add_line(order=2), InvalidArgumentError, id="two lists away"),
        pytest.param(edit("Order", paid=True), add_line(order=1), ProtectedRecordError, id="a parent is locked"),
    ],
)
def test_a_write_waits_for_one_that_bears_on_its_checks(store, first, second, refusal):
    has_waited, outcome = meanwhile(first, second)

    assert has_waited
    assert isinstance(outcome, refusal)


def test_a_rule_holds_through_a_many_and_a_host_model(store, root):
    meet = partial(Records("Meeting").create, {"day": 1, "guests": [root.pk]})

    assert isinstance(meanwhile(meet, meet)[1], InvalidArgumentError)


def test_a_grant_that_reads_another_record_sees_its_change(store, make_user):
    ann = make_user("ann", groups=["Sales"])
    Records("Customer").update(1, {"owner": ann.pk})

    _, outcome = meanwhile(edit("Customer", owner=None), partial(Records("Order", ann).update, 1, {"paid": True}))

    assert isinstance(outcome, PermissionDeniedError)


def test_writes_to_unrelated_records_do_not_wait(store):
    """The two products share a category, which both writes read."""
    has_waited, line = meanwhile(add_line(product=1, order=1), add_line(product=2, order=3))

    assert (has_waited, line["qty"]) == (False, 6)


def test_without_the_row_locks_both_writers_pass(store, monkeypatch):
    monkeypatch.setattr(row_locks, "lock_plan", lambda state, entity_class: {})

    assert not meanwhile(add_line(product=1), add_line(product=1))[0]
    assert values("Line", "qty") == [6, 6]


def test_lists_in_opposite_orders_lock_in_the_same_one(store, caplog):
    caplog.set_level("INFO", "dynmodel.records.rules.retries")
    lines = [{"product": 1, "qty": 1}, {"product": 2, "qty": 1}]

    race(*(partial(Records("Line").create, each) for each in [lines, lines[::-1]] * 2))

    assert (len(values("Line", "qty")), caplog.messages) == (8, [])


def test_a_write_that_loses_a_deadlock_starts_again_with_its_upload(store, caplog):
    caplog.set_level("INFO", "dynmodel.records.rules.retries")
    with TemporaryUploadedFile("scan.txt", "text/plain", 7, None) as upload:
        upload.write(b"content")
        upload.flush()
        # The upload is stored by the time that the write comes to the category, which it reaches by a default.
        create = partial(Records("Part").create, {"product": 1, "scan": upload})

        _, made = meanwhile(edit("Category", least=0), create, then=edit("Product", stock=9))

    assert len(caplog.messages) == 1
    with Records("Part").open_file(made["id"], "scan") as content:
        assert content.read() == b"content"
    assert len(list(uploads_folder().glob("*/*"))) == 1


def test_an_undo_waits_for_a_write_that_takes_the_stock_and_survives_a_deadlock(store, caplog):
    caplog.set_level("INFO", "dynmodel.records.rules.retries")
    lines = Records("Line")
    add_line(product=1)()
    lines.update(1, {"qty": 1})

    undo = partial(lines.undo, lines.change_set)
    _, outcome = meanwhile(add_line(product=1), undo, then=edit("Line", order=None))

    assert isinstance(outcome, InvalidArgumentError)
    assert (values("Line", "qty"), len(caplog.messages)) == ([1, 6], 1)


def test_an_import_that_loses_a_deadlock_counts_each_row_once(store, caplog, tmp_path):
    caplog.set_level("INFO", "dynmodel.records.rules.retries")
    (tmp_path / "lines.csv").write_text("product,qty\n1,1\n2,1\n")
    output = io.StringIO()
    load = partial(call_command, "dynmodel_import", str(tmp_path / "lines.csv"), "--into=Line", "--yes", stdout=output)

    assert meanwhile(add_line(product=2), load, then=add_line(product=1)) == (True, None)

    assert (sorted(values("Line", "qty")), len(caplog.messages)) == ([1, 1, 6, 6], 1)
    assert "2 added" in output.getvalue()


NUMBERED = """
entities:
  - name: Order
    attributes: [{name: name, type: string}]
  - name: Parcel
    attributes: [{name: order, type: reference, to: Order}]
  - name: Line
    attributes:
      - {name: parcel, type: reference, to: Parcel}
      - {name: order, type: reference, to: Order, default_formula: parcel.order}
      - {name: place, type: integer, default_formula: count(order.lines) + 1}
  - name: Note
    attributes:
      - {name: order, type: reference, to: Order}
      - {name: place, type: integer, on_save: count(order.notes)}
"""


def test_two_writers_do_not_compute_one_value_from_a_list_that_both_add_to(database):
    publish_yaml(NUMBERED)
    Records("Order").create([{}, {}])
    Records("Parcel").create({"order": 1})

    for create in (
        partial(Records("Line").create, {"order": 1}),
        partial(Records("Line").create, {"parcel": 1}),
        partial(records("Line").create, order_id=1),
        partial(Records("Note").create, {"order": 1}),
    ):
        meanwhile(create, create)

    assert values("Line", "place") == [1, 2, 3, 4, 5, 6]
    assert len(set(values("Note", "place"))) == 2
    assert not meanwhile(*(partial(Records("Line").create, {"order": key}) for key in (1, 2)))[0]
