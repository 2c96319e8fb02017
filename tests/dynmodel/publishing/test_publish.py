import pytest
from django.contrib.auth.models import Group
from django.db import IntegrityError, connection
from django.test.utils import CaptureQueriesContext

from dynmodel.errors import StaleBaselineError
from dynmodel.models import Version
from dynmodel.publishing import ConfirmationRequiredError, publish
from dynmodel.review import review
from dynmodel.schema import ModelInvalidError
from dynmodel.storage.state import current_state
from tests.support.model import (
    add,
    change,
    dump_tables,
    edited,
    entity_tables,
    findings_of,
    live_yaml,
    publish_yaml,
    records,
    remove,
    rename,
    snapshot,
    update,
    values,
)
from tests.support.shop import SHOP
from tests.support.threads import race


@pytest.fixture
def rows(shop):
    cafe = records("Customer").create(name="Cafe", email="cafe@example.com")
    records("Customer").create(name="Kiosk")
    records("Order").create(customer=cafe, total="19.90", status="paid")


def statements(queries):
    return {query["sql"].split()[0] for query in queries if "dyn_" in query["sql"].partition("dynmodel_")[0]}


def test_tables_have_readable_names_and_real_constraints(rows):
    assert entity_tables() == ["dyn_customer", "dyn_order"]
    for statement in (
        "INSERT INTO dyn_order (customer_id) VALUES (99)",
        "INSERT INTO dyn_customer (name) VALUES (NULL)",
        "INSERT INTO dyn_customer (name, email) VALUES ('Twin', 'cafe@example.com')",
    ):
        with pytest.raises(IntegrityError), connection.cursor() as cursor:
            cursor.execute(statement)


@pytest.mark.parametrize("text", [live_yaml, lambda: SHOP], ids=["exported", "as first written"])
def test_publishing_the_live_document_again_changes_nothing(rows, text):
    state, tables = current_state(), dump_tables()
    assert not review(snapshot(text())).has_changes
    with CaptureQueriesContext(connection) as queries:
        publication = publish_yaml(text())
    assert (publication.changed, publication.version_id) == (False, state.version_id)
    assert not [each for each in queries if each["sql"].startswith(("INSERT", "UPDATE", "ALTER", "CREATE", "DROP"))]
    assert (current_state(), dump_tables(), Version.objects.count()) == (state, tables, 1)


@pytest.mark.slow
def test_a_failure_at_any_statement_leaves_tables_version_and_classes_as_they_were(rows):
    candidate = edited(
        {"action": "create_entity", "entity": "Region", "attributes": [{"name": "name", "type": "string"}]},
        {"action": "set_permissions", "entity": "Region", "permissions": {"view": ["Planners"]}},
        add("Customer", "region", "reference", to="Region"),
        add("Customer", "active", "boolean", required=True, default=True),
        update("Order", "total", type="integer"),
        remove("Customer", "email"),
    )
    state, tables = current_state(), dump_tables()
    executed = []

    def fail_once(execute, sql, params, many, context):
        # SQLite's foreign-key switch is flipped outside the transaction, and cannot fail.
        if not sql.startswith("PRAGMA foreign_keys"):
            executed.append(sql)
            if len(executed) == failing:
                raise OSError("The disk is full.")
        return execute(sql, params, many, context)

    for failing in range(1, 500):  # noqa: B007
        executed.clear()
        try:
            with connection.execute_wrapper(fail_once):
                publish(candidate, confirm=True)
            break
        except OSError:
            assert current_state() is state
            assert (dump_tables(), Version.objects.count(), Group.objects.count()) == (tables, 1, 0)
            with pytest.raises(IntegrityError), connection.cursor() as cursor:
                cursor.execute("INSERT INTO dyn_order (customer_id) VALUES (99)")
    assert failing == len(executed) + 1 > 20
    assert (values("Order", "total"), values("Customer", "active")) == ([20], [True, True])


def test_classes_that_cannot_be_built_undo_the_publish(rows, monkeypatch):
    candidate, state, tables = edited(add("Order", "due", "date")), current_state(), dump_tables()
    monkeypatch.setattr("dynmodel.storage.state.build_classes", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        publish(candidate)
    assert (current_state(), dump_tables()) == (state, tables)


def test_a_stale_baseline_is_refused_and_says_who_published(shop, root):
    stale = edited(add("Order", "due", "date"))
    publish(edited(add("Order", "note", "text")), author=root)
    with pytest.raises(StaleBaselineError, match="root published version 2"):
        publish(stale)
    result = review(stale)
    assert (result.valid, result.findings[0].code) == (False, "STALE_BASELINE")
    assert [each.attribute for each in result.changes] == ["due"]


def test_of_racing_publishes_from_one_baseline_exactly_one_wins(shop):
    candidates = [edited(add("Order", f"note{number}", "text")) for number in range(4)]
    outcomes = race(*(lambda each=each: publish(each) for each in candidates))
    assert sorted(type(each).__name__ for each in outcomes) == ["Publication", *["StaleBaselineError"] * 3]
    assert len(dump_tables()["dyn_order"]["columns"]) == 5


def test_renames_and_labels_touch_no_table(rows):
    candidate = edited(
        rename("Customer", "email", "contact"),
        update("Customer", "name", label="Trading name", length=80),
        {"action": "rename_entity", "entity": "Customer", "new_name": "Client"},
        {"action": "rename_enum_value", "enumeration": "OrderStatus", "value": "paid", "new_name": "settled"},
        {"action": "add_enum_value", "enumeration": "OrderStatus", "value": "paid"},
    )
    with CaptureQueriesContext(connection) as queries:
        publish(candidate)
    assert statements(queries) <= {"SELECT"}
    assert (values("Client", "contact"), values("Order", "status")) == (["cafe@example.com", None], ["settled"])
    assert not records("Order").filter(status="paid").exists()


def test_a_removed_attribute_keeps_its_values_and_its_uid_brings_them_back(rows):
    before = live_yaml()
    finding = findings_of(remove("Customer", "email"))["REMOVAL_HIDES_VALUES"]
    assert (finding.rows, finding.samples) == (1, ({"id": 1, "value": "cafe@example.com"},))
    for confirm in (False, ["another finding"]):
        with pytest.raises(ConfirmationRequiredError):
            change(remove("Customer", "email"), confirm=confirm)
    change(remove("Customer", "email"), confirm=[finding.id])

    change(add("Customer", "email", "email", unique=True))
    assert values("Customer", "email") == [None, None]
    publish_yaml(before)
    assert values("Customer", "email") == ["cafe@example.com", None]


def test_what_is_retired_blocks_no_insert_and_no_delete(rows):
    before = live_yaml()
    change(remove("Customer", "name"), {"action": "remove_entity", "entity": "Order"}, confirm=True)
    records("Customer").create()
    records("Customer").filter(id=1).delete()
    assert len(dump_tables()["dyn_order"]["rows"]) == 1

    findings = {each.code: each.rows for each in review(snapshot(before)).findings if each.rows}
    assert findings == {"REQUIRED_BUT_EMPTY": 1, "LINKS_TO_DELETED_RECORDS": 1}
    publish_yaml(before.replace("required: true", "required: false"), confirm=True)
    assert list(records("Order").values_list("customer", "status")) == [(None, "paid")]
    assert values("Customer", "name") == ["Kiosk", None]


def test_an_id_is_never_given_out_twice_even_after_the_table_is_rebuilt(rows):
    records("Customer").filter(id=2).delete()
    change(update("Customer", "name", unique=True))
    assert records("Customer").create(name="Third").id == 3


@pytest.mark.parametrize(
    ("operation", "code", "count"),
    [
        (add("Customer", "code", "string", required=True), "REQUIRED_BUT_EMPTY", 2),
        (update("Customer", "email", required=True), "REQUIRED_BUT_EMPTY", 1),
        (add("Customer", "code", "string", unique=True, default="x"), "DUPLICATE_VALUES", 2),
        (update("Order", "total", max=10), "VALUES_OUT_OF_BOUNDS", 1),
        (update("Customer", "name", type="integer"), "REQUIRED_BUT_EMPTY", 2),
        (update("Customer", "name", pattern="C.*"), "VALUES_OUT_OF_BOUNDS", 1),
    ],
)
def test_rows_that_would_break_a_rule_block_the_publish_even_when_confirmed(rows, operation, code, count):
    finding = findings_of(operation)[code]
    assert (finding.severity, finding.rows, len(finding.samples)) == ("error", count, count)
    with pytest.raises(ModelInvalidError):
        change(operation, confirm=True)


def test_a_default_fills_the_rows_when_an_attribute_appears_or_becomes_required(rows):
    change(
        add("Customer", "tier", "enum", enumeration="OrderStatus", default="new"),
        update("Customer", "email", required=True, default="none@example.com"),
    )
    assert values("Customer", "tier") == ["new", "new"]
    assert values("Customer", "email") == ["cafe@example.com", "none@example.com"]


def test_a_publish_checks_the_rows_again(rows):
    candidate = edited(update("Order", "total", required=True))
    assert review(candidate).valid
    records("Order").create()
    with pytest.raises(ModelInvalidError, match="empty in 1 record"):
        publish(candidate)


def test_a_live_name_under_an_unknown_uid_is_refused(rows):
    uid = current_state().document.entities[0].attributes[1].uid
    with pytest.raises(ModelInvalidError, match=f"Customer.email is live under the uid {uid}"):
        publish_yaml(live_yaml().replace(uid, "elsewhere"), confirm=True)


def test_a_removal_beside_an_addition_is_pointed_out_as_a_possible_rename(rows):
    result = review(snapshot(SHOP.replace("name: email", "name: mail")))
    assert [each.code for each in result.findings] == ["REMOVAL_HIDES_VALUES", "POSSIBLE_RENAME"]


def test_a_table_that_is_not_ours_is_left_alone(database):
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE dyn_order (id integer)")
    publish_yaml(SHOP)
    assert entity_tables() == ["dyn_customer", "dyn_order", "dyn_order_2"]


def test_a_column_added_outside_the_product_is_never_dropped(rows):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE dyn_order ADD COLUMN audit text")
    if connection.vendor == "sqlite":
        with pytest.raises(ModelInvalidError, match="audit"):
            change(update("Order", "total", required=True))
    else:
        change(update("Order", "total", required=True))
    assert "audit" in [name for name, *_ in dump_tables()["dyn_order"]["columns"]]


def test_references_may_form_cycles_and_point_at_their_own_entity(rows):
    change(
        add("Customer", "best_order", "reference", to="Order"), add("Customer", "parent", "reference", to="Customer")
    )
    records("Customer").filter(id=2).update(parent=1, best_order=1)
    change(update("Customer", "name", unique=True), update("Customer", "parent", unique=True))
    kiosk = records("Customer").get(id=2)
    assert kiosk.parent == kiosk.best_order.customer
    assert kiosk.parent.orders.count() == 1


def test_an_untouched_entity_gets_fields_of_its_own_in_their_order(database):
    attributes = "{name: a, type: string}, {name: b, type: reference, to: Kept}, {name: c, type: integer, max: 5}"
    publish_yaml(f"entities: [{{name: Kept, attributes: [{attributes}]}}, {{name: Other}}]")
    old = records("Kept").model
    change(add("Other", "size", "integer"))
    new = records("Kept").model
    for model in (old, new):
        assert [(each.name, each.model) for each in model._meta.fields] == [(name, model) for name in (*"abc", "id")]
