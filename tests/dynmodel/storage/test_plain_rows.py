"""Each case is published twice: in Quick with the SQL for plain rows, and in Slow wholly in Python."""

from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.db import connection

from dynmodel.models import Version
from dynmodel.review import review, review_restore
from dynmodel.storage.migration import cells, compaction, generations
from dynmodel.storage.state import current_state
from tests.support.model import dump_tables, go_back, publish_yaml, records, snapshot

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL takes this path.")

TEXTS = [
    *("0", "7", "42", "-42", "1000", "999", "12.5", "-0.25", "12.50", "1.005", "9" * 18, "9" * 19, "-" + "9" * 18),
    *("-0", "-0.0", "007", "+1", " 1", "1 ", "1\n", "1e3", "1.", ".5", "--1", "-", "1-", "٣", "", " ", "\u2003"),
    *("100%s", "it's", "é" * 3, "aé" * 15, "a" * 22, "a" * 21, "日本語", None),
]
INTEGERS = [0, 7, -42, 99, 100, 1000, -1000, 10**18, -(2**63), 2**63 - 1, None]
DECIMALS = [*map(Decimal, ("0", "1", "-1.5", "10.00", "99.99", "100", "0.01", "1" * 24 + ".25")), None]
DAYS = [date(2031, 1, 30), date(2028, 2, 29), date.min, date.max, date(999, 12, 31), None]
DAY_TEXTS = [
    *(f"2031-{month:02}-{day}" for month in (1, 2, 4, 12) for day in ("01", "28", "29", "30", "31")),
    *("2028-02-29", "0000-01-01", "0999-01-01", "2031-13-01", "2031-00-10", "2031-01-00", "2031-01-32", "20310130"),
    *("2031-01-30\n", " 2031-01-30", "2031-01-30T10:00", "30/01/2031", "٢٠٣١-01-30", "today", "", None),
]
MOMENTS = [datetime(2031, 1, 30, *time, tzinfo=UTC) for time in ((), (23,), (0, 0, 0, 1))] + [None]
CASES = [
    (TEXTS, "type: text", "type: integer"),
    (TEXTS, "type: text", "type: integer, min: 5, max: 999"),
    (TEXTS, "type: text", "type: integer, required: true, default: 3"),
    (TEXTS, "type: text", "type: decimal, digits: 5, places: 2"),
    (TEXTS, "type: text", "type: decimal, digits: 2, places: 2"),
    (TEXTS, "type: text", "type: decimal, digits: 30, places: 0, min: 1"),
    (TEXTS, "type: text", "type: string, length: 3"),
    (TEXTS, "type: text", "type: string, length: 40, index: true"),
    (INTEGERS, "type: integer", "type: string, length: 3"),
    (INTEGERS, "type: integer", "type: text"),
    (INTEGERS, "type: integer", "type: decimal, digits: 4, places: 2"),
    (INTEGERS, "type: integer", "type: integer, required: true, default: 1"),
    (DECIMALS, "type: decimal, digits: 30", "type: integer"),
    (DECIMALS, "type: decimal, digits: 30", "type: decimal, digits: 3, places: 1"),
    (DECIMALS, "type: decimal, digits: 30", "type: decimal, digits: 28, places: 4"),
    (["1.200", "3,5", "12", "1.25", "7,25", "2,5", None], "type: text", "type: decimal, places: 3"),
    (["1.200", "12", "2.500"], "type: text", "type: decimal, places: 3"),
    (["1.200", "$1,200.50", "12", "0.5"], "type: text", "type: decimal, places: 3"),
    (TEXTS, "type: text", "type: decimal, places: 3, decimal_mark: comma"),
    (DAY_TEXTS, "type: text", "type: date"),
    (DAYS, "type: date", "type: datetime"),
    (DAYS, "type: date", "type: string, length: 10"),
    (DAYS, "type: date", "type: string, length: 4"),
    (MOMENTS, "type: datetime", "type: date"),
]
CHECKS = [
    (INTEGERS, "type: integer", "type: integer, required: true, min: 0"),
    ([date(2031, 1, 30), date(1999, 1, 1), None], "type: date", "type: date, min: 2000-01-01"),
    (["a", "é" * 1001, None], "type: text", "type: text, index: true"),
]
DEFAULTS = ["text, default: 100%s it's", "decimal, default: 1.5", "json, default: {a: [1]}", "boolean, default: true"]


@pytest.fixture
def seen(database, monkeypatch):
    """How many rows of each entity Python has handled."""
    counts, read, original = Counter(), cells.Cells._read, cells.plain_rows

    def counting(self, entity, *arguments):
        for batch in read(self, entity, *arguments):
            counts[entity.name] += len(batch)
            yield batch

    def unless_slow(change, default):
        return None if change.rules.attribute.label == "Slow" else original(change, default)

    monkeypatch.setattr(cells.Cells, "_read", counting)
    monkeypatch.setattr(
        cells,
        "plain_rows",
        unless_slow,
    )
    monkeypatch.setattr(generations, "_KEYS_AT_A_TIME", 16)
    return counts


def twins(options):
    def entity(name):
        attributes = ", ".join(f"{{name: a{at}, label: {name}, {each}}}" for at, each in enumerate(options))
        return f"{{name: {name}, attributes: [{attributes}]}}"

    return f"entities: [{entity('Quick')}, {entity('Slow')}]"


def start_with(cases):
    publish_yaml(twins([before for _, before, _ in cases]))
    rows = [{f"a{at}": case[0][row % len(case[0])] for at, case in enumerate(cases)} for row in range(len(TEXTS))]
    for name in ("Quick", "Slow"):
        records(name).bulk_create(records(name).model(**row) for row in rows)


def assert_alike(result):
    quick, slow = (
        [(each.attribute, each.code, each.rows, each.samples) for each in result.findings if each.entity == name]
        for name in ("Quick", "Slow")
    )
    assert quick == slow
    assert quick


def assert_same_rows():
    tables = dump_tables()
    assert tables["dyn_quick"]["rows"] == tables["dyn_slow"]["rows"]
    quick, slow = (
        [read_all(table.name, stored) for stored in table.attributes.values()]
        for table in current_state().catalogue.tables.values()
    )
    assert quick == slow


def read_all(table, stored):
    """Every record's values and marks."""
    return [history for batch in generations.read_generations(table, stored) for history in batch]


@pytest.mark.slow
@pytest.mark.parametrize(("way_back", "rebuilds"), [("restore", False), ("edit", True)])
def test_sql_gives_the_findings_values_and_marks_that_python_gives(seen, monkeypatch, way_back, rebuilds):
    if rebuilds:
        monkeypatch.setattr(compaction, "_MAX_ENTRY_UPDATES", 0)
    start_with(CASES)
    after = [after for _, _, after in CASES] + [f"type: {each}" for each in DEFAULTS]
    assert_alike(review(snapshot(twins(after))))
    after[1], after[5] = "type: integer", "type: decimal, digits: 30, places: 0"
    publish_yaml(twins(after), confirm=True)
    assert_same_rows()
    assert seen["Quick"] < seen["Slow"] * 0.7

    seen.clear()
    for name in ("Quick", "Slow"):
        records(name).filter(id=2).update(a0=8, a3=Decimal("1.5"), a6="new", a8="5", a12=5, a19=date(2000, 1, 1))
    if way_back == "restore":
        first = Version.objects.get(number=1).id
        assert_alike(review_restore(first, baseline_version_id=current_state().version_id))
        go_back(1)
    else:
        back = twins([before for _, before, _ in CASES])
        assert_alike(review(snapshot(back)))
        publish_yaml(back, confirm=True)
    assert_same_rows()
    assert list(records("Quick").order_by("id").values_list("a0", flat=True)[:16]) == ["0", "8", *TEXTS[2:16]]
    assert seen["Quick"] < seen["Slow"] * 0.9


def test_sql_finds_the_rows_that_break_a_new_limit(seen):
    start_with(CHECKS)
    assert_alike(review(snapshot(twins([after for _, _, after in CHECKS]))))
    assert 0 < seen["Quick"] < seen["Slow"]
