from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from dynmodel.schema.conversions import Choice, Fidelity, Shape, convert

EXACT, ALTERED, LOST = Fidelity
TEXT, INTEGER, FLOAT, DATE, BOOLEAN = (Shape(type=name) for name in ("text", "integer", "float", "date", "boolean"))
MONEY = Shape(type="decimal", digits=5, places=2)
GRADES = Shape(
    type="enum",
    target="grades",
    choices=(Choice(code="c1", name="top_mark", labels=("A",)), Choice(code="c2", name="near_top", labels=("A-",))),
)


@pytest.mark.parametrize(
    ("value", "source", "target", "expected", "fidelity"),
    [
        (" 12 ", TEXT, INTEGER, 12, EXACT),
        ("12.5", TEXT, INTEGER, 13, ALTERED),
        ("007", TEXT, INTEGER, 7, ALTERED),
        ("+4930", TEXT, INTEGER, 4930, ALTERED),
        ("0.5", TEXT, MONEY, Decimal("0.50"), EXACT),
        ("2031-01-30T19:00:00-05:00", TEXT, DATE, date(2031, 1, 30), ALTERED),
        ("1,5", TEXT, INTEGER, None, LOST),
        ("1_000", TEXT, INTEGER, None, LOST),
        ("1e999", TEXT, INTEGER, None, LOST),
        ("9223372036854775808", TEXT, INTEGER, None, LOST),
        ("NaN", TEXT, FLOAT, None, LOST),
        ("  ", TEXT, INTEGER, None, EXACT),
        (Decimal("3.00"), MONEY, INTEGER, 3, EXACT),
        (999.999, FLOAT, MONEY, None, LOST),
        (0.1, FLOAT, MONEY, Decimal("0.10"), EXACT),
        (2**53 + 1, INTEGER, FLOAT, 2.0**53, ALTERED),
        ("Yes", TEXT, BOOLEAN, True, EXACT),
        (2, INTEGER, BOOLEAN, None, LOST),
        (False, BOOLEAN, INTEGER, 0, EXACT),
        (False, BOOLEAN, TEXT, "false", EXACT),
        ("2031-01-30", TEXT, DATE, date(2031, 1, 30), EXACT),
        ("01/02/2031", TEXT, DATE, None, LOST),
        (20310130, INTEGER, DATE, date(2031, 1, 30), EXACT),
        (datetime(2031, 1, 30, 9, tzinfo=UTC), Shape(type="datetime"), DATE, date(2031, 1, 30), ALTERED),
        ("abcdef", TEXT, Shape(type="string", length=3), "abc", ALTERED),
        ("not an address", TEXT, Shape(type="email", length=254), None, LOST),
        (" Top Mark", TEXT, GRADES, "c1", EXACT),
        ("a-", TEXT, GRADES, "c2", EXACT),
        ("A+", TEXT, GRADES, None, LOST),
        ("c2", GRADES, TEXT, "near_top", EXACT),
        ({"a": [1]}, Shape(type="json"), TEXT, '{"a": [1]}', EXACT),
        ([1], Shape(type="json"), INTEGER, None, LOST),
    ],
)
def test_a_value_converts_and_says_how_faithfully(value, source, target, expected, fidelity):
    assert convert(value, source, target) == (expected, fidelity)
