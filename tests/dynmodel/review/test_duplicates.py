import tracemalloc
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from dynmodel.review.duplicates import Duplicates
from dynmodel.schema.conversions import Shape
from dynmodel.storage.migration.cells import Cell

SHAPE = Shape(type="string")
NOON = datetime(2031, 1, 30, 12, tzinfo=UTC)


def tally(values):
    with closing(Duplicates()) as duplicates:
        duplicates.add(Cell(key, f"was {key}", SHAPE, value) for key, value in enumerate(values, start=1))
        return duplicates.tally()


@pytest.mark.parametrize(
    ("values", "rows", "samples"),
    [
        (["a", "A", "a ", None, None], 0, []),
        (["a", "b", "b", "c", "a", "b", "a"], 6, [2, 3, 1, 5, 6]),
        ([Decimal("1.0"), Decimal("10"), Decimal("1.00")], 2, [1, 3]),
        ([0.0, 0.1, -0.0], 2, [1, 3]),
        ([NOON, NOON + timedelta(microseconds=1), NOON.astimezone(timezone(timedelta(hours=2)))], 2, [1, 3]),
    ],
)
def test_equal_values_are_duplicates_however_they_are_spelt(values, rows, samples):
    found = tally(values)
    assert found.rows == rows
    assert [(each.id, each.source, each.value) for each in found.samples] == [
        (key, f"was {key}", values[key - 1]) for key in samples
    ]


def test_the_values_are_not_kept_in_memory():
    tracemalloc.start()
    try:
        assert tally(f"{number % 4999:0500}" for number in range(5000)).rows == 2
        assert tracemalloc.get_traced_memory()[1] < 250_000
    finally:
        tracemalloc.stop()
