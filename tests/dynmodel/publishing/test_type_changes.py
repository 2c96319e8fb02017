from datetime import date
from decimal import Decimal

import pytest

from dynmodel.publishing import ConfirmationRequiredError
from dynmodel.schema.types import TYPES
from tests.support.model import (
    change,
    dump_tables,
    findings_going_back,
    findings_of,
    go_back,
    live_yaml,
    publish_yaml,
    records,
    update,
    values,
)

SAMPLES = {
    "string": "12",
    "text": "two\nlines",
    "email": "a@example.com",
    "url": "https://example.com/",
    "integer": "1",
    "decimal": "12.50",
    "float": "0.1",
    "boolean": "true",
    "date": "2031-01-30",
    "time": "14:30:00",
    "datetime": "2031-01-30T14:30:00Z",
    "uuid": "8b1a9953-c461-4296-a827-abf8c47804d7",
    "json": {"a": [1]},
}


def make_parts(*sizes, type="string", options=""):
    publish_yaml(f"entities: [{{name: Part, attributes: [{{name: size, type: {type}, {options}}}]}}]")
    records("Part").bulk_create([records("Part").model(size=size) for size in sizes])


def test_the_review_counts_what_a_conversion_would_lose_or_alter(database):
    make_parts("12", " 7 ", "3.5", None, *(f"big {number}" for number in range(600)))
    to_integer = update("Part", "size", type="integer")
    findings = findings_of(to_integer)
    assert {code: each.rows for code, each in findings.items()} == {"VALUES_ALTERED": 1, "VALUES_NOT_CONVERTED": 600}
    assert findings["VALUES_ALTERED"].samples == ({"id": 3, "value": "3.5", "becomes": 4},)
    assert len(findings["VALUES_NOT_CONVERTED"].samples) == 5
    assert "big" not in findings["VALUES_NOT_CONVERTED"].message
    with pytest.raises(ConfirmationRequiredError):
        change(to_integer)
    change(to_integer, confirm=True)
    assert values("Part", "size") == [12, 7, 4, *[None] * 601]
    assert {name for name, *_ in dump_tables()["dyn_part"]["columns"]} == {"id", "size"}


def test_changing_back_returns_the_originals_except_in_rows_written_since(database):
    make_parts("007", "large", "3", "small", options="unique: true")
    change(update("Part", "size", type="integer"), confirm=True)
    records("Part").filter(id=3).update(size=30)
    records("Part").filter(id=4).update(size=40)
    records("Part").create(size=50)
    change(update("Part", "size", type="decimal"))
    change(update("Part", "size", type="string"))
    assert values("Part", "size") == ["007", "large", "30.00", "40.00", "50.00"]


def test_a_default_that_stood_in_for_a_value_gives_way_to_the_original(database):
    make_parts("large", "5")
    change(update("Part", "size", type="integer", required=True, default=0), confirm=True)
    assert values("Part", "size") == [0, 5]
    change(update("Part", "size", type="string"))
    assert values("Part", "size") == ["large", "5"]


@pytest.mark.slow
@pytest.mark.parametrize("source", SAMPLES)
def test_a_value_survives_a_visit_to_every_other_type(database, source):
    value = TYPES[source].parse(SAMPLES[source])
    make_parts(value, None, type=source)
    for target in SAMPLES:
        change(update("Part", "size", type=target), confirm=True)
        change(update("Part", "size", type=source), confirm=True)
        assert values("Part", "size") == [value, None], target


def test_narrowing_keeps_the_originals_and_widening_returns_them(database):
    make_parts(Decimal("1.25"), type="decimal")
    assert list(findings_of(update("Part", "size", places=1))) == ["VALUES_ALTERED"]
    change(update("Part", "size", places=1), confirm=True)
    assert values("Part", "size") == [Decimal("1.3")]
    change(update("Part", "size", places=2))
    assert values("Part", "size") == [Decimal("1.25")]


def test_a_removed_enum_value_empties_its_rows_and_comes_back_with_its_uid(shop):
    before = live_yaml()
    records("Order").create(status="paid")
    records("Order").create(status="new")
    removal = {"action": "remove_enum_value", "enumeration": "OrderStatus", "value": "paid"}
    assert findings_of(removal)["ENUM_VALUE_IN_USE"].rows == 1
    change(removal, confirm=True)
    assert values("Order", "status") == [None, "new"]
    publish_yaml(before)
    assert values("Order", "status") == ["paid", "new"]


def test_a_text_that_would_be_cut_to_blanks_becomes_empty(database):
    make_parts("   x", "a  x")
    shorter = update("Part", "size", length=3)
    assert {code: each.rows for code, each in findings_of(shorter).items()} == {
        "VALUES_NOT_CONVERTED": 1,
        "VALUES_ALTERED": 1,
    }
    change(shorter, confirm=True)
    assert values("Part", "size") == [None, "a  "]


def test_the_review_of_a_restore_counts_the_values_that_go_back_to_being_empty_or_rounded(database):
    make_parts("x", "2.5", "7")
    change(update("Part", "size", type="integer"), confirm=True)
    go_back(1)
    assert findings_going_back(2)["VALUES_RETURNED"].samples == (
        {"id": 1, "value": "x", "becomes": None},
        {"id": 2, "value": "2.5", "becomes": 3},
    )


def test_attributes_that_change_together_each_get_their_type_and_constraints(database):
    texts = "{name: size, type: string, required: true}, {name: code, type: string, unique: true}"
    rest = "{name: note, type: string, index: true}, {name: extra, type: string}, {name: kept, type: string}"
    publish_yaml(f"entities: [{{name: Part, attributes: [{texts}, {rest}]}}]")
    records("Part").create(size="12", code="2031-01-30", note="1.5", extra="no JSON", kept="007")
    types = {"size": "integer", "code": "date", "note": "float", "extra": "json"}
    change(*(update("Part", name, type=type) for name, type in types.items()), confirm=True)
    row = records("Part").values_list(*types, "kept").get()
    assert row == (12, date(2031, 1, 30), 1.5, "no JSON", "007")
    after = dump_tables()["dyn_part"]
    assert {name for name, _, may_be_null in after["columns"] if not may_be_null} == {"id", "size"}
    indexed = {(*each["columns"], each["unique"]) for each in after["constraints"].values() if not each["check"]}
    assert {each for each in indexed if each[0] != "id"} == {("code", True), ("note", False)}
    go_back(1)
    assert records("Part").values_list(*types, "kept").get() == ("12", "2031-01-30", "1.5", "no JSON", "007")
