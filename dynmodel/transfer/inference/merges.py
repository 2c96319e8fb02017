"""Finds two cells that say different things and would become one value, such as the sections 1.1 and 1.10."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from zlib import crc32

from dynmodel.schema.notation.columns import Parser
from dynmodel.transfer.cells import Number
from dynmodel.transfer.scratch import KeySets
from dynmodel.transfer.sources.table import Table

_PART_OF_SECOND = re.compile(r":\d\d[.,](\d*[1-9])")


def written_digits(cell: str) -> str:
    """Of a number. Its sign, unit, separators and exponent are only spelling."""
    return re.sub(r"\D", "", re.sub(r"[eE][-+]?\d+", "", cell)).lstrip("0")


def part_of_second(cell: str) -> str:
    """Of a time. All else in it is kept, or is only spelling."""
    return "".join(_PART_OF_SECOND.findall(cell))


def find_merged(table: Table, position: int, parser: Parser, content: Callable[[str], str]) -> tuple[str, str] | None:
    """The first two cells with one value and different `content`. It reads the table again, in flat memory."""
    with closing(KeySets()) as sets:
        for cells in _cells_by_value(table, position, parser):
            known = sets.find("values", (value for value, _ in cells))
            new: dict[str, int] = {}
            for value, cell in cells:
                digest = crc32(content(cell).encode())
                if digest != (known[value] if value in known else new.setdefault(value, digest)):
                    pairs = (pair for batch in _cells_by_value(table, position, parser) for pair in batch)
                    return next(first for its_value, first in pairs if its_value == value), cell
            sets.number("values", new.items())
    return None


def _cells_by_value(table: Table, position: int, parser: Parser) -> Iterator[list[tuple[str, str]]]:
    for batch in table.batches():
        # What its file stores as a number is that number, however it is written there.
        cells = list(dict.fromkeys(cell for cell in batch.columns[position] if not isinstance(cell, Number)))
        values = parser.parse(cells)[0]
        yield [(_key(value), cell) for value, cell in zip(values, cells, strict=True) if value is not None]


def _key(value: Any) -> str:
    if isinstance(value, datetime) and value.tzinfo:
        return str(value - datetime.min.replace(tzinfo=UTC))
    return str(value.normalize() if isinstance(value, Decimal) else value)
