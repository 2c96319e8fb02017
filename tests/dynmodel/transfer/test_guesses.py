"""A guess must be reversible or asked."""

import csv
import io
import json
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command

from dynmodel.schema.notation import headers
from tests.dynmodel.transfer.files import columns_of, survey_of
from tests.support.model import values


@pytest.fixture(autouse=True)
def today(monkeypatch):
    monkeypatch.setattr(headers, "localdate", lambda timezone: date(2026, 6, 1))


@pytest.fixture
def table(save):
    def table(**columns):
        stream = io.StringIO()
        rows = zip(*columns.values(), strict=True)
        csv.writer(stream).writerows([["name", *columns], *([f"row {at}", *row] for at, row in enumerate(rows))])
        return save("things.csv", stream.getvalue())

    return table


@pytest.mark.parametrize(
    ("header", "cells", "offered", "reason"),
    [
        ("section", ["1.1", "1.2", "1.10"], "decimal", "a code"),
        ("part", ["1.1", "1.2", "1.10"], "decimal", "'1.1' and '1.10' would become one value"),
        ("part", ["2", "2.0"], "integer", "one value"),
        ("part", ["1,1", "1,10"], "decimal", "one value"),
        ("part", ["1.1", *(f"{at}.5" for at in range(2500)), "1.10"], "decimal", "'1.1' and '1.10'"),
        ("ratio", ["0.1", "0.10000000000000001"], "float", "one value"),
        ("seen", ["2031-01-30T10:00:00.1234567Z", "2031-01-30T10:00:00.1234568Z"], "datetime", "one value"),
        ("country", ["NO", "NO"], "boolean", "its opposite"),
        ("region", ["NO", "ON"], "boolean", "its opposite"),
        ("state", ["checked", "checked"], "boolean", "its opposite"),
        ("duration", ["3:45", "12:10"], "time", "a duration"),
        ("result", ["3:45", "12:10"], "time", "a duration"),
        ("lap", ["03:45", "12:10"], "time", "a duration"),
        ("sort", ["20-11-45", "30-10-12"], "date", "a code"),
        ("score", ["1-2-10", "3-4-11"], "date", "a code"),
        ("part", ["1002-10-12", "1003-01-05"], "date", "a code"),
        ("zip", ["12345"], "integer", "a code"),
    ],
)
def test_a_doubtful_column_stays_text_and_its_type_is_offered(table, header, cells, offered, reason):
    path = table(**{header: cells})
    assert columns_of(path)[header] == ("string", cells)
    column = survey_of(path).column_plans()[1]
    assert column.offered_type == offered
    assert reason in column.notes[0]
    assert "choose the type" in column.notes[0]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("size", ["1.5", "2.50", "3"], [Decimal("1.5"), Decimal("2.5"), 3]),
        ("price", ["1.5", "1.50"], [Decimal("1.5")] * 2),
        ("paid", ["$5", "$5.00"], [5, 5]),
        ("is_paid", ["no", "no"], [False, False]),
        ("paid", ["true", "true"], [True, True]),
        ("done", ["checked", ""], [True, False]),
        ("done", ["✓", ""], [True, False]),
        ("done", ["Yes", "", "No"], [True, None, False]),
        ("starts", ["9:30"], [time(9, 30)]),
        ("slot", ["09:30", "14:00"], [time(9, 30), time(14)]),
        ("born", ["6/17/47", "5/31/26", "6/2/26"], [date(1947, 6, 17), date(2026, 5, 31), date(1926, 6, 2)]),
        ("Date of Birth", ["17 Jun 30"], [date(1930, 6, 17)]),
        ("seen", ["6/17/46", "6/17/47"], [date(2046, 6, 17), date(1947, 6, 17)]),
        ("expires", ["6/17/55"], [date(2055, 6, 17)]),
        ("day", ["99-03-15", "98-12-31"], [date(1999, 3, 15), date(1998, 12, 31)]),
        ("day", ["24-03-24"], [date(2024, 3, 24)]),
        ("seen", ["13/02/24"], [date(2024, 2, 13)]),
    ],
)
def test_enough_evidence_settles_it(table, header, cells, expected):
    assert columns_of(table(**{header: cells}))[header][1] == expected


def test_a_year_that_may_come_first_is_asked_about(table, run_import):
    path = table(day=["24-03-15", "24-03-28", "25-01-09"])
    for unfit in ([], ["--date-order", "mdy"]):
        with pytest.raises(CommandError, match="--date-order dmy or ymd"):
            run_import(path, "--yes", *unfit)
    run_import(path, "--yes", "--date-order", "ymd")
    assert values("Things", "day")[0] == date(2024, 3, 15)


def test_a_given_order_is_evidence_unless_it_is_meant_for_another_column(table):
    assert columns_of(table(x=["24-03-15"]), date_order="ymd")["x"][1] == [date(2024, 3, 15)]
    assert columns_of(table(x=["24/03/15"]), date_order="ymd")["x"][1] == [date(2024, 3, 15)]
    assert columns_of(table(x=["24-03-15"], y=["01/02/2024"]), date_order="dmy")["x"][1] == ["24-03-15"]


@pytest.mark.parametrize(
    "cell",
    [
        "2031-01-30 14:05 GMT+1",
        "2031-01-30 13:05:00 UTC",
        "2031-01-30 14:05:00+01",
        "2031-01-30 08:05 EST",
        "30/01/2031 14:05 +0100",
        "Thu Jan 30 2031 14:05:00 GMT+0100 (Central European Standard Time)",
        "2031/01/30 6:35:00 PM GMT+5:30",
        "2031/01/30 10:05:00 am GMT-3",
        "January 30, 2031 2:05 PM (GMT+1)",
        "January 30, 2031 14:05 (CET)",
        "1/30/2031 1:05pm",
    ],
)
def test_a_moment_is_read_with_its_offset(table, cell):
    assert columns_of(table(seen=[cell]))["seen"] == ("datetime", [datetime(2031, 1, 30, 13, 5, tzinfo=UTC)])


def test_a_zone_with_several_meanings_is_not_guessed(table):
    reading = survey_of(table(seen=["2031-01-30 14:05 IST"] * 30)).readings[1]
    assert reading.keys["type"] == "string"
    assert "IST does not tell the offset" in reading.notes[0]


def families(rng):
    """Each makes a cell and what it means. Cells share a meaning only if the manual calls them one value."""

    def own(cell):
        return cell, cell

    def few():
        return rng.randint(1, 3)

    def grouped():
        number = few() * 1000 + few()
        return rng.choice([f"{number}", f"{number:,}", f"{number:,}".replace(",", " ")]), number

    def day():
        value = date(2031, few(), 12 + few())
        return rng.choice([f"{value}", f"{value:%d/%m/%Y}", f"{value:%d %b %Y}"]), value

    def answer():
        word = rng.choice(["yes", "Yes", "TRUE", "y", "no", "NO", "false", "off"])
        return word, "yes" if word[0] in "yYT" else "no"

    return [
        grouped,
        day,
        answer,
        lambda: own(f"{few()}.{few()}{'0' * rng.randint(0, 2)}"),
        lambda: own(f"{few()},{few()}{'0' * rng.randint(0, 1)}"),
        lambda: own(f"{few() + 3}{rng.choice(['', '.0', '.00'])}"),
        lambda: own(f"{'0' * rng.randint(0, 2)}{few() + 6}"),
        lambda: own(f"{2**53 + few()}"),
        lambda: own(f"0.7{'0' * 17}{few()}"),
        lambda: own(rng.choice(["0.3", "0.29999999999999999", "0.30000000000000004"])),
        lambda: own(f"{rng.choice('$€£')}1{few()}"),
        lambda: own(f"2{few()}{rng.choice(['%', ''])}"),
        lambda: own(f"{few()}E{few() + 4}"),
        lambda: own(f"{few()}:{few()}5"),
        lambda: own(f"1{few()}-0{few()}-2{few()}"),
        lambda: own(f"2031-05-30T10:00:00.123456{few()}Z"),
        lambda: own(f"10:00:00.123456{few()}"),
        lambda: own(rng.choice(["A", "A+", "A-", "C", "C#", "C++", "mW", "MW", "é", "e"])),
        lambda: own(rng.choice(["Très grand", "Tres grand", "小", "大", "a-b", "a/b", "size 2", "size ²"])),
        lambda: own(rng.choice(["a.b", "ab", "1 2 go", "12 go", "maße", "masse"])),
        lambda: own(f"{rng.choice(['ann', 'Ann'])}@example.com"),
    ]


@pytest.mark.parametrize("seed", [1, 2])
def test_distinct_cells_stay_distinct_through_import_and_export(table, run_import, seed):
    rng = random.Random(seed)
    makers = families(rng)
    mixes = [[each] for each in makers] + [rng.sample(makers, 2) for _ in range(40)]
    columns = {f"c{at}": [rng.choice(mix)() for _ in range(40)] for at, mix in enumerate(mixes)}
    run_import(table(**{name: [cell for cell, _ in pairs] for name, pairs in columns.items()}), "--yes")
    output = io.StringIO()
    call_command("dynmodel_export", "Things", "--format", "json", stdout=output)
    records = json.loads(output.getvalue())
    for name, pairs in columns.items():
        first = {}
        for record, (cell, meaning) in zip(records, pairs, strict=True):
            assert record[name] is not None
            other, its_meaning = first.setdefault(record[name], (cell, meaning))
            assert meaning == its_meaning, f"{other!r} and {cell!r} both became {record[name]!r}"
    assert [type(records[0][name]) for name in ("c0", "c2")] == [int, bool]
