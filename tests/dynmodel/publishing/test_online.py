"""An online publish with writes made meanwhile ends as a publish under the lock does, with those writes made before."""

import logging
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from django.db import connection, connections, transaction

from dynmodel.errors import BusyError
from dynmodel.host import writing
from dynmodel.models import ActiveModel, Change, ShapeSet, Version
from dynmodel.publishing import ConfirmationRequiredError, online
from dynmodel.records import Records, undo_change_set
from dynmodel.review import review
from dynmodel.schema import ModelInvalidError
from dynmodel.storage import locks
from dynmodel.storage.migration.generations import read_generations
from dynmodel.storage.migration.online import scope
from dynmodel.storage.migration.progress import PublishCancelledError, listening
from dynmodel.storage.migration.sql import execute
from dynmodel.storage.models import FilledRecord
from dynmodel.storage.state import current_state
from tests.support.model import (
    add,
    change,
    drop_entity_tables,
    dump_tables,
    edited,
    go_back,
    publish_yaml,
    records,
    remove,
    snapshot,
    update,
    values,
)

pytestmark = [
    pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL takes this path."),
    pytest.mark.usefixtures("database", "online"),
]

MODEL = """
entities:
- {name: Shop, attributes: [{name: name, type: string}, {name: region, type: string}]}
- {name: Tag, attributes: [{name: name, type: string}]}
- name: Order
  attributes:
  - {name: code, type: string, index: true}
  - {name: size, type: string}
  - {name: note, type: string}
  - {name: label, type: string}
  - {name: shop, type: reference, to: Shop}
  - {name: parent, type: reference, to: Order}
  - {name: tags, type: many, to: Tag}
- {name: Line, attributes: [{name: order, type: reference, to: Order, on_delete: cascade}, {name: qty, type: integer}]}
"""
TO_NUMBER = update("Order", "size", type="integer")


def start():
    publish_yaml(MODEL)
    execute("INSERT INTO dyn_shop (name, region) VALUES ('A', 'north'), ('B', 'south')")
    execute("INSERT INTO dyn_tag (name) VALUES ('red'), ('blue')")
    execute(
        "INSERT INTO dyn_order (code, size, label, shop_id, parent_id) SELECT 'c' || n, "
        "(ARRAY['1', '007', 'big', NULL])[n % 4 + 1], (ARRAY['red', 'blue', 'none'])[n % 3 + 1], n % 2 + 1, "
        "CASE WHEN n > 9 THEN 9 END FROM generate_series(1, 12) n"
    )
    execute("INSERT INTO dyn_order_tags (source_id, target_id) VALUES (1, 1), (1, 2), (7, 2), (8, 1)")
    execute("INSERT INTO dyn_line (order_id, qty) VALUES (1, 5), (7, 2), (8, 3), (8, 4)")


def start_again():
    drop_entity_tables()
    for model in (ActiveModel, Change, FilledRecord, ShapeSet, Version):
        model.objects.all().delete()
    start()


def elsewhere(work):
    """On another connection. It would time out if the publish held it up."""

    def run():
        try:
            return work()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()


@contextmanager
def meanwhile(*writes, stage="switching"):
    """One write at each report of that stage. At "switching", the second is left for the switch itself to find."""
    waiting = list(writes)

    def listen(progress):
        if waiting and progress.stage == stage:
            elsewhere(waiting.pop(0))

    with listening(listen):
        yield
    assert waiting == []


def sql(*statements):
    return lambda: [execute(each) for each in statements]


def delete(key):
    with writing():
        records("Order").get(id=key).delete()
    return Change.objects.latest("id").change_set


def early_writes():
    records("Order").create(code="new", size="33", label="blue", note="kept", shop_id=1)
    records("Order").filter(id=3).update(size="44")
    undo_change_set(delete(1))
    delete(2)
    records("Order").get(id=7).tags.set([1])
    execute("UPDATE dyn_shop SET region = 'east' WHERE id = 1")
    execute("UPDATE dyn_line SET order_id = 11 WHERE id = 3")


def late_writes():
    Records("Order").erase(5)
    with transaction.atomic(), transaction.atomic():
        execute("UPDATE dyn_order SET size = 'huge', label = 'red' WHERE id = 4")
        # Two records trade a value that is to be unique.
        execute("UPDATE dyn_order SET code = CASE id WHEN 3 THEN 'c6' ELSE 'c3' END WHERE id IN (3, 6)")
        execute("UPDATE dyn_order SET code = 'top' WHERE id = 9")
        execute("INSERT INTO dyn_order (id, code, size) VALUES (5000, 'far', '5')")
        execute("DELETE FROM dyn_order WHERE id = 12")
        execute("DELETE FROM dyn_order_tags WHERE source_id = 8")
        execute("DELETE FROM dyn_line WHERE id = 2")
        execute("UPDATE dyn_shop SET region = 'west' WHERE id = 2")


def everything():
    """Rows, structure, and each attribute's originals and marks. Links count by their ends."""
    tables = dump_tables()
    for name, table in tables.items():
        keys = table.pop("constraints").items()
        table["keys"] = sorted(repr((not each["foreign_key"] and key, each)) for key, each in keys)
        if name.endswith("_originals"):
            table["rows"] = sorted(table["rows"], key=lambda row: row[:2])
        elif table["columns"][0][0] == "source_id":
            table["rows"] = sorted(row[:2] for row in table["rows"])
    catalogue = current_state().catalogue.tables.values()
    histories = [
        (stored.attribute, stored.last_id, list(read_generations(table.name, stored)))
        for table in catalogue
        for stored in table.attributes.values()
    ]
    unchecked = execute("SELECT conname FROM pg_constraint WHERE NOT convalidated")
    return tables, histories, unchecked, execute("SELECT nextval(pg_get_serial_sequence('dyn_order', 'id'))")


def leftovers():
    return execute("SELECT relname FROM pg_class WHERE relname ~ '^(online|staging)_' OR relpersistence = 't'")


def changing(*operations):
    return lambda: change(*operations, confirm=True)


CONVERT = changing(TO_NUMBER, update("Order", "label", type="reference", to="Tag"), remove("Order", "note"))
#: What is published first, and then the change.
KINDS = {
    "convert": ([], CONVERT),
    "restore": ([changing(update("Order", "size", length=2), remove("Order", "parent"))], lambda: go_back(1)),
    "convert again": ([changing(TO_NUMBER), lambda: go_back(1)], changing(TO_NUMBER)),
    "fill": (
        [],
        changing(
            add("Order", "region", "string", fill="shop.region"),
            add("Order", "total", "integer", fill="sum(lines.qty)"),
            add("Order", "tagged", "integer", fill="count(tags)"),
            add("Order", "above", "string", fill="parent.code"),
            update("Order", "size", required=True, default="none"),
            add("Tag", "uses", "integer", fill="count(orders where shop.region = 'west')"),
        ),
    ),
    "links": (
        [],
        changing(
            update("Order", "shop", type="many"),
            update("Order", "tags", type="string", to=None),
            add("Order", "extras", "many", to="Tag"),
            add("Order", "twin", "reference", to="Order"),
        ),
    ),
    "index": (
        [],
        changing(
            update("Order", "code", unique=True, index=False),
            update("Order", "label", index=True),
            {"action": "add_unique", "entity": "Order", "attributes": ["code", "shop"]},
        ),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_writes_made_meanwhile_end_as_if_made_before(kind, monkeypatch, caplog):
    earlier, publish = KINDS[kind]
    start()
    with monkeypatch.context() as patch:
        patch.setattr(scope, "MIN_TABLE_BYTES", 2**40)
        for step in (*earlier, early_writes, late_writes, publish):
            step()
    expected = everything()
    start_again()
    for step in earlier:
        step()
    with caplog.at_level(logging.INFO, online.__name__), meanwhile(early_writes, late_writes):
        publish()
    assert everything() == expected
    assert (caplog.messages, leftovers()) == ([], [])


def consent_to(*operations):
    return [{"id": each.id, "rows": each.rows} for each in review(edited(*operations)).findings]


def test_consent_covers_as_many_records_as_were_shown():
    start()
    shown, before = consent_to(TO_NUMBER), current_state()
    spoil = sql("UPDATE dyn_order SET size = 'odd' WHERE id = 4")
    with pytest.raises(ConfirmationRequiredError) as refusal, meanwhile(sql("SELECT 1"), spoil):
        change(TO_NUMBER, confirm=shown)
    assert [(each.code, each.rows) for each in refusal.value.findings] == [("VALUES_NOT_CONVERTED", 4)]
    assert (current_state(), leftovers()) == (before, [])

    shown = consent_to(TO_NUMBER)
    trade = "UPDATE dyn_order SET size = CASE id WHEN 4 THEN '4' ELSE 'odd' END WHERE id IN (4, 8)"
    with meanwhile(sql("UPDATE dyn_order SET note = 'edited'"), sql(trade)):
        change(TO_NUMBER, confirm=shown)
    assert values("Order", "size")[:8] == [7, None, None, 4, 7, None, None, None]


def test_consent_to_a_removal_covers_no_value_that_was_written_since():
    start()
    write = sql("UPDATE dyn_order SET note = 'new' WHERE id < 3")
    with pytest.raises(ConfirmationRequiredError) as asked, meanwhile(sql("SELECT 1"), write):
        change(update("Order", "code", required=True), remove("Order", "note"))
    assert [(each.code, each.rows) for each in asked.value.findings] == [("REMOVAL_HIDES_VALUES", 2)]


RULE = {"action": "set_rule", "entity": "Order", "rule": "few", "check": "size < 9"}
FAR_RULE = {**RULE, "check": "sum(lines.qty) < 9 or size > 50"}
REFUSALS = [
    ([update("Order", "code", unique=True)], "UPDATE dyn_order SET code = 'c1' WHERE id = 2", "DUPLICATE_VALUES"),
    ([update("Order", "code", required=True)], "INSERT INTO dyn_order DEFAULT VALUES", "REQUIRED_BUT_EMPTY"),
    ([update("Order", "code", pattern="^c")], "UPDATE dyn_order SET code = 'x' WHERE id = 2", "VALUES_OUT_OF_BOUNDS"),
    ([TO_NUMBER, RULE], "UPDATE dyn_order SET size = '10' WHERE id = 2", "RULE_BROKEN"),
    ([TO_NUMBER, FAR_RULE], "UPDATE dyn_line SET qty = 10 WHERE id = 1", "RULE_BROKEN"),
]


@pytest.mark.slow
def test_a_write_that_breaks_the_new_version_refuses_the_publish():
    for operations, statement, code in REFUSALS:
        start_again()
        with pytest.raises(ModelInvalidError) as refusal, meanwhile(sql("SELECT 1"), sql(statement)):
            change(*operations, confirm=True)
        assert [each.code for each in refusal.value.findings] == [code]
        assert (current_state().number, leftovers()) == (1, [])


@pytest.mark.slow
def test_a_write_that_overturns_the_plan_is_planned_for():
    start()
    execute("UPDATE dyn_order SET note = '01/02/2031', size = '$5'")
    with meanwhile(sql("INSERT INTO dyn_order (size) VALUES ('$6')")):
        change(update("Order", "code", required=True, default="none"), confirm=True)
    assert values("Order", "code")[-2:] == ["c12", "none"]
    with meanwhile(sql("INSERT INTO dyn_tag (name) VALUES ('none')")):
        change(update("Order", "label", type="reference", to="Tag"), confirm=True)
    assert values("Order", "label")[:3] == [2, 3, 1]
    with pytest.raises(ConfirmationRequiredError) as refusal:  # noqa: SIM117
        with meanwhile(sql("UPDATE dyn_order SET size = '€7' WHERE id = 1")):
            change(TO_NUMBER)
    assert [(each.code, each.rows) for each in refusal.value.findings] == [("UNITS_DIFFER", 13)]
    with meanwhile(sql("UPDATE dyn_order SET note = '13/02/2031' WHERE id = 1")):
        change(update("Order", "note", type="date"), confirm=True)
    assert list(map(str, values("Order", "note")[:2])) == ["2031-02-13", "2031-02-01"]


def test_a_publish_that_is_overturned_at_every_start_ends_under_the_lock():
    start()
    new_tags = [sql(f"INSERT INTO dyn_tag (name) VALUES ('{name}')") for name in ("a", "b", "none")]
    with meanwhile(*new_tags):
        change(update("Order", "label", type="reference", to="Tag"), confirm=True)
    assert values("Order", "label")[:3] == [2, 5, 1]


@contextmanager
def outsider():
    other = connections.create_connection("default")
    try:
        yield other.cursor()
    finally:
        other.close()


@pytest.mark.parametrize("statement", ["UPDATE dyn_order SET size = '99' WHERE id = 1", "SELECT * FROM dyn_line"])
def test_the_switch_gives_way_to_an_open_transaction_and_then_takes_in_its_write(statement, monkeypatch):
    monkeypatch.setattr(online, "SWITCH_WAIT_SECONDS", 0.01)
    start()
    with outsider() as cursor:
        cursor.execute(f"BEGIN; {statement}")

        def in_the_pause(seconds):
            elsewhere(lambda: records("Order").create(size="13"))
            cursor.execute("COMMIT")

        monkeypatch.setattr(online, "sleep", in_the_pause)
        with meanwhile(sql("SELECT 1"), sql("UPDATE dyn_order SET size = '22' WHERE id = 2")):
            change(TO_NUMBER, confirm=True)
    sizes = values("Order", "size")
    assert (sizes[0], sizes[1], sizes[12:]) == (99 if "99" in statement else 7, 22, [13])


def test_a_switch_that_never_gets_its_locks_and_a_second_publish_are_busy(monkeypatch):
    start()
    before = dump_tables()
    monkeypatch.setattr(online, "MAX_SWITCH_TRIES", 1)
    for name in ("PUBLISH", "TABLE"):
        monkeypatch.setattr(locks, f"{name}_TIMEOUT_SECONDS", 0.01)

    def publish_too():
        with pytest.raises(BusyError):
            change(add("Shop", "size", "integer"))

    with outsider() as cursor:
        cursor.execute("BEGIN; SELECT * FROM dyn_order")
        with meanwhile(publish_too), pytest.raises(BusyError):
            change(TO_NUMBER, confirm=True)
        cursor.execute("ROLLBACK")
    assert (dump_tables(), leftovers()) == (before, [])


def cancel_after(stages, told, progress):
    told.append(progress.stage)
    if re.search(stages, " ".join(told)):
        raise PublishCancelledError("Cancelled.")


def test_a_cancel_at_any_stage_leaves_nothing_behind():
    start()
    before = dump_tables()
    for stages in ("writing", "altering", "switching", "switching.*altering"):
        with listening(partial(cancel_after, stages, [])), pytest.raises(PublishCancelledError):
            change(TO_NUMBER, confirm=True)
        assert (dump_tables(), leftovers()) == (before, [])


def test_what_was_added_from_outside_is_kept():
    start()
    sql(
        "ALTER TABLE dyn_order ADD extra text DEFAULT 'x' CHECK (extra != '')",
        "CREATE INDEX own_index ON dyn_order (lower(code)) WHERE extra = 'x'",
        "COMMENT ON COLUMN dyn_order.size IS 'How large'",
        "GRANT SELECT ON dyn_order TO PUBLIC",
    )()
    described = (
        "SELECT pg_get_indexdef('own_index'::regclass), col_description(oid, 2), relacl::text, "
        "(SELECT count(*) FROM dyn_order WHERE extra = 'x'), relchecks FROM pg_class WHERE relname = 'dyn_order'"
    )
    execute("INSERT INTO dyn_order DEFAULT VALUES")
    before = execute(described)
    with meanwhile(sql("SELECT 1")):
        change(TO_NUMBER, confirm=True)
    assert execute(described) == before

    # A view would not survive a new table, so the change is made in the old one.
    execute("CREATE VIEW own_view AS SELECT code FROM dyn_order")
    go_back(1)
    assert (len(execute("SELECT * FROM own_view")), values("Order", "size")[0]) == (13, "007")
    execute("DROP VIEW own_view")


RESHAPED = (
    MODEL.replace("{name: label, type: string}", "{name: label, type: reference, to: Colour, create_missing: true}")
    .replace("{name: size, type: string}", "{name: box, type: reference, to: Box, fill: this}")
    .replace("  - {name: tags, type: many, to: Tag}\n", "")
    + """
- {name: Colour, attributes: [{name: name, type: string, required: true, unique: true}]}
- {name: Region, attributes: [{name: name, type: string}]}
- name: Box
  attributes:
  - {name: order, type: reference, to: Order, required: true, unique: true}
  - {name: size, type: integer}
  - {name: twice, type: integer, default_formula: size * 2}
  - {name: region, type: reference, to: Region, create_missing: true}
  - {name: tags, type: many, to: Tag}
  rules: [{name: small, check: size < 100}]
  fill: {from: Order, where: size is not null, with: {order: id, size: size, region: shop.region, tags: tags}}
- name: Tagging
  attributes:
  - {name: order, type: reference, to: Order}
  - {name: tag, type: reference, to: Tag}
  - {name: code, type: text}
  fill: {from: Order.tags, with: {order: id, tag: tags, code: code}}
"""
)


def reshaped():
    """By what the records hold, since those that are made anew get other ids."""

    def rows(entity, *paths):
        return Counter(records(entity).values_list(*paths))

    made = {
        (entity.name, each.source.partition("/")[2], records(entity.name).filter(id=each.record_id).exists())
        for entity in current_state().document.entities
        for each in FilledRecord.objects.filter(entity=entity.uid)
    }
    loads = sorted(Change.objects.filter(action=Change.Action.LOAD).values_list("after__count", flat=True))
    return (
        rows("Order", "id", "label__name", "box__order"),
        rows("Box", "order", "size", "twice", "region__name", "tags"),
        rows("Tagging", "order", "tag", "code"),
        [sorted(values(entity, "name")) for entity in ("Colour", "Region")],
        {name: (table["columns"], table["keys"]) for name, table in everything()[0].items()},
        made,
        loads,
    )


@pytest.mark.slow
def test_a_reshape_takes_in_the_writes_made_meanwhile(monkeypatch, caplog):
    new_name = sql("UPDATE dyn_order SET label = 'green', size = '8' WHERE id IN (11, 5000)")
    start()
    with monkeypatch.context() as patch:
        patch.setattr(scope, "MIN_TABLE_BYTES", 2**40)
        for step in (early_writes, late_writes, new_name):
            step()
        publish_yaml(RESHAPED, confirm=True)
    expected = reshaped()
    start_again()
    monkeypatch.setattr(online, "SWITCH_WAIT_SECONDS", 0.01)
    with outsider() as reader, caplog.at_level(logging.INFO, online.__name__):
        # The first switch catches up, and then has to give way to this reader.
        reader.execute("BEGIN; SELECT * FROM dyn_line")
        monkeypatch.setattr(online, "sleep", lambda seconds: reader.execute("COMMIT"))
        with meanwhile(early_writes, late_writes, sql("SELECT 1"), new_name):
            publish_yaml(RESHAPED, confirm=True)
    assert reshaped() == expected
    assert expected[3] == [["blue", "green", "none", "red"], ["east", "west"]]
    assert (caplog.messages, leftovers()) == ([], [])
    assert records("Box").create(order_id=7).pk > max(values("Box", "id")[:-1])


@pytest.mark.slow
def test_a_reshape_is_held_to_its_consent_and_its_rules():
    start()
    shown = [{"id": each.id, "rows": each.rows} for each in review(snapshot(RESHAPED)).findings]
    with (
        pytest.raises(ConfirmationRequiredError) as asked,
        meanwhile(sql("UPDATE dyn_order SET size = 'x' WHERE id = 4")),
    ):
        publish_yaml(RESHAPED, confirm=shown)
    assert [each.code for each in asked.value.findings] == ["FILL_DOES_NOT_FIT"]
    with pytest.raises(ModelInvalidError) as refusal, meanwhile(sql("UPDATE dyn_order SET size = '500' WHERE id = 4")):
        publish_yaml(RESHAPED, confirm=True)
    assert [each.code for each in refusal.value.findings] == ["RULE_BROKEN"]
    assert (FilledRecord.objects.count(), leftovers()) == (0, [])
