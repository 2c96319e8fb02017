"""What a row looks like. The table's edges are all found by one sign: a header has words above columns of values."""

import re
from collections import Counter
from collections.abc import Sequence

from dynmodel.schema.notation.columns import EMPTY_MARKS
from dynmodel.transfer.limits import MAX_COLUMNS

#: Its number, as a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]

WORD = "word"

_VALUE = re.compile(r"[-+(]?[$€£¥]? ?\d[\d.,:/'\sTZ+-]*[$€£¥%)]?|\S+@\S+\.\w+")
_KINDS = {"year": re.compile(r"(19|20)\d\d"), "email": re.compile(".*@.*"), "date": re.compile(r"\d+([-/:]|\.\d+\.).*")}


def kind_of(cell: str) -> str:
    if not _VALUE.fullmatch(text := cell.strip()[:200]):
        return WORD
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(text)), "number")


def kinds_in(row: Sequence[str]) -> dict[int, str]:
    """By position, for the cells that say something."""
    return {
        at: kind_of(cell) for at, cell in enumerate(row) if cell.strip() and cell.strip().lower() not in EMPTY_MARKS
    }


def is_heading(row: Sequence[str]) -> bool:
    """Whether it has words, and nothing that looks like a value."""
    filled = [cell for cell in map(str.strip, row) if cell]
    return bool(filled) and not any(_VALUE.fullmatch(cell[:200]) for cell in filled)


def extent(row: Sequence[str]) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def count_filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def value_columns(rows: Sequence[Row]) -> dict[int, str]:
    """The usual kind of each column that has hardly any words. Whatever may be another table does not count."""
    columns: dict[int, Counter[str]] = {}
    for at, (number, row) in enumerate(rows):
        if at and number > rows[at - 1][0] + 1 and is_heading(row):
            break
        for position, kind in kinds_in(row[:MAX_COLUMNS]).items():
            columns.setdefault(position, Counter())[kind] += 1
    return {at: kinds.most_common(1)[0][0] for at, kinds in columns.items() if 4 * kinds[WORD] < kinds.total()}


def words_above(row: Sequence[str], values: dict[int, str]) -> int:
    """How many of those columns the row has a word in. 0 unless it has only words."""
    return len(kinds_in(row).keys() & values.keys()) if is_heading(row) else 0
