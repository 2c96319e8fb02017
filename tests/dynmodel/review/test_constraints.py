import random

import pytest
from django.db import IntegrityError, connection

from dynmodel.review import review
from dynmodel.schema import ModelInvalidError
from tests.support.model import add, change, dump_tables, edited, findings_of, records, rename, snapshot, update
from tests.support.shop import SHOP


@pytest.fixture
def orders(shop):
    cafe = records("Customer").create(name="Cafe")
    for total, status in (("5.20", "new"), ("5.40", "new"), ("5.40", "paid"), (None, "new"), (None, "new")):
        records("Order").create(customer=cafe, total=total, status=status)


def rule(check, entity="Order"):
    return {"action": "set_rule", "entity": entity, "rule": "sound", "check": check, "message": "Not sound"}


def unique(*attributes, where=None):
    return {"action": "add_unique", "entity": "Order", "attributes": attributes, "where": where}


def test_rows_that_break_a_new_rule_block_the_publish_and_an_empty_result_passes(orders):
    finding = findings_of(rule("total < 5.3"))["RULE_BROKEN"]
    assert (finding.severity, finding.rows, finding.samples[0]) == ("error", 2, {"id": 2, "value": {"total": "5.40"}})
    with pytest.raises(ModelInvalidError):
        change(rule("total < 5.3"), confirm=True)


@pytest.mark.parametrize(
    ("operations", "broken"),
    [
        ([rule("total < 5.3"), update("Order", "total", type="integer")], None),
        ([rule("fee < 10.5"), add("Order", "fee", "decimal", fill="total * 2")], 2),
        ([rule("note is not null"), add("Order", "note", "text")], 5),
        ([rule("sum(orders.total) = 15", "Customer"), update("Order", "total", type="integer")], None),
        ([rule("count(orders) < 5", "Customer"), update("Order", "customer", type="many")], 1),
        (
            [
                {
                    "action": "create_entity",
                    "entity": "Line",
                    "attributes": [{"name": "order", "type": "reference", "to": "Order"}],
                },
                rule("count(lines) > 0"),
            ],
            5,
        ),
    ],
)
def test_a_rule_is_tried_on_the_rows_as_they_will_be(orders, operations, broken):
    tables = dump_tables()
    finding = findings_of(*operations).get("RULE_BROKEN")
    assert (finding and finding.rows) == broken
    assert dump_tables() == tables
    if not broken:
        assert change(*operations, confirm=True).changed


def test_a_standing_rule_is_tried_again_when_what_it_reads_changes(orders):
    change(add("Order", "gross", "decimal", formula="total * 2"), rule("gross > 10.1"))
    assert "RULE_BROKEN" in findings_of(update("Order", "total", type="integer"))
    assert "RULE_BROKEN" in findings_of(update("Order", "gross", formula="total"))
    records("Order").create(total=1)
    assert findings_of(rename("Order", "total", "net"), rename("Order", "gross", "full")) == {}


def test_a_unique_combination_is_checked_on_the_rows_as_they_will_be(orders):
    assert [each["id"] for each in findings_of(unique("customer", "total"))["DUPLICATE_VALUES"].samples] == [2, 3]
    change(unique("customer", "total", where="status != 'paid'"))
    assert findings_of(update("Order", "total", type="integer"))["DUPLICATE_VALUES"].rows == 2


def test_a_unique_combination_is_an_index_that_outlasts_other_changes(orders, api):
    change(unique("customer", "total", where="not (status = 'paid' or total <= 0)"))
    change(rename("Order", "total", "net"), update("Order", "customer", required=True))
    change(update("Order", "net", type="float"))
    with pytest.raises(IntegrityError), connection.cursor() as cursor:
        cursor.execute("INSERT INTO dyn_order (customer_id, total, status) VALUES (1, 5.2, 'new')")
    refusal = api.json("POST", "data/Order/", {"customer": 1, "net": 5.2}, 400)
    assert refusal["fields"] == {"__all__": ["Another record already has these values: Customer, Net. It is Order 1."]}
    api("POST", "data/Order/", {"customer": 1, "net": 5.2, "status": "paid"}, 201)
    change({"action": "remove_unique", "entity": "Order", "attributes": ["customer", "net"]})
    api("POST", "data/Order/", {"customer": 1, "net": 5.2}, 201)


@pytest.mark.parametrize(
    "statement", ["CREATE VIEW mine AS SELECT total FROM dyn_order", "CREATE INDEX mine ON dyn_order (total)"]
)
def test_what_was_added_from_outside_and_would_be_harmed_blocks_the_publish(orders, statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        finding = findings_of(update("Order", "total", type="float")).get("TABLE_CHANGED_OUTSIDE")
        assert change(rename("Order", "total", "net"), add("Order", "note", "text")).changed
        cursor.execute(f"DROP {statement.split()[1]} mine")
    assert ("mine" in finding.message if finding else False) == ("VIEW" in statement or connection.vendor == "sqlite")


def test_a_record_that_is_too_large_for_the_database_is_refused(orders, api):
    change(add("Order", "a", "text"), add("Order", "b", "text"), unique("a", "b"))
    long = {name: random.Random(name).randbytes(1500).hex() for name in "ab"}
    api("POST", "data/Order/", long, 201 if connection.vendor == "sqlite" else 400)


def test_the_review_knows_when_values_are_too_long_to_be_unique(orders):
    change(add("Order", "a", "text"), add("Order", "b", "text"))
    records("Order").create(**{name: random.Random(name).randbytes(1500).hex() for name in "ab"})
    assert list(findings_of(unique("a", "b"))) == ["LIMIT_EXCEEDED"] * (connection.vendor == "postgresql")


def test_a_record_does_not_protect_itself(orders, api):
    change(add("Order", "first", "reference", to="Order"))
    records("Order").filter(id__lte=2).update(first=1)
    assert [api("DELETE", f"data/Order/{key}/").status_code for key in (1, 2, 1)] == [409, 204, 204]


def test_advice_comes_when_its_cause_appears(database):
    assert [(each.code, each.entity) for each in review(snapshot(SHOP)).findings] == [
        ("NO_GROUP_HAS_ACCESS", "Customer"),
        ("NO_DISPLAY_ATTRIBUTE", "Order"),
        ("NO_GROUP_HAS_ACCESS", "Order"),
    ]
    change({"action": "create_entity", "entity": "Note", "attributes": [{"name": "name", "type": "string"}]})
    assert review(edited(add("Note", "body", "text"))).findings == ()
    renamed = review(
        snapshot("entities: [{name: Memo, attributes: [{name: name, type: string}], permissions: {view: [A]}}]")
    )
    assert [each.code for each in renamed.findings] == ["POSSIBLE_RENAME"]
