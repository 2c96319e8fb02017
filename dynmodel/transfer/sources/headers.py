"""Guesses where a table starts: below titles, with a header of one row or two, or with none."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, zip_longest

from dynmodel.schema.names import counted, quote
from dynmodel.transfer.sources.shapes import (
    WORD,
    Row,
    count_filled,
    extent,
    is_heading,
    kinds_in,
    value_columns,
    words_above,
)

_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_WHOLE = re.compile(r" *[0-9]{1,9} *")
_YEARS = range(1700, 2200)
#: What the corner of a table is called whose other columns are named by numbers.
_USUAL_NAME = re.compile(
    "name|size|item|product|model|category|type|group|country|region|state|city|age|year|month|week|day", re.IGNORECASE
)


@dataclass
class Header:
    #: Of its last row. 0 if there is none.
    number: int
    names: list[str]
    #: The number of the first row that may be a record.
    start: int
    notes: list[str] = field(default_factory=list)
    #: The number of a row below it that gives units.
    units: int | None = None


def no_header(head: Sequence[Row]) -> Header:
    """A column at the edge of a sheet that has no value is left unnamed, and so left out."""
    used = {at for _, row in head for at, cell in enumerate(row) if cell.strip()}
    width = max(len(row) for _, row in head)
    return Header(0, [f"Column {at + 1}" if at in used else "" for at in range(width)], head[0][0])


def guess_header(head: Sequence[Row], grouping: Collection[int]) -> Header:
    """`head` has the first rows that are not empty. `grouping` numbers the rows that have cells merged sideways."""
    first = at = _after_titles(head)
    if _is_record(head[at][1], head[at + 1 :]):
        header = no_header(head[at:])
        header.notes.append(
            f"Row {header.start} looks like a record, so there is no header. If it is one, set the header row."
        )
    else:
        at += _names_groups(head[at:], grouping)
        number, names = head[at]
        header = Header(number, names, number + 1, units=_units_row(head[at:]))
        if at > first or (at and _needs_groups(head[at - 1], head[at])):
            first, header.names = at - 1, _with_groups(head[at - 1][1], names)
            header.notes.append(f"Rows {number - 1} and {number} are read as one header.")
        elif doubt := _doubt(head[at:]):
            header.notes.append(f"Row {number} is taken as the header, though it {doubt}, set the header row.")
    if first:
        title = quote(next(cell for cell in head[0][1] if cell.strip()))
        start = f"The {'header is' if header.number else 'table starts in'} row {head[first][0]}."
        header.notes.insert(0, f"{start} Left out: {counted(first, 'row')} above it, from {title}.")
    return header


def _after_titles(head: Sequence[Row]) -> int:
    """The first row, unless it and those after it are narrower than a later one and look like a title."""
    margin = min(next(at for at, cell in enumerate(row) if cell.strip()) for _, row in head)
    spans = [extent(row) - margin for _, row in head]
    counts = [sum(bool(cell.strip()) for cell in row) for _, row in head]
    usual = max(Counter(spans[len(spans) // 2 :]).items(), key=lambda pair: (pair[1], pair[0]))[0]
    for at in range(1, min(len(head), 20)):
        (number, row), above = head[at], [each for _, each in head[:at]]
        is_lone = max(counts[:at]) == 1 and counts[at] > 2
        is_wider = spans[at] > max(spans[:at]) and counts[at] > max(counts[:at])
        is_apart = number > head[at - 1][0] + 1
        is_fuller = is_apart and counts[at] == spans[at] > max(counts[:at]) and is_heading(row)
        if spans[at] < usual or not (is_lone or is_wider or is_fuller):
            continue
        are_remarks = all(count == 1 or _is_remark(each) for count, each in zip(counts, above, strict=False))
        # A title that was typed above a CSV file has fewer delimiters, even with a comma in it.
        is_typed = max(map(len, above)) < len(row) and not all(is_heading(each) for _, each in head[at + 1 :])
        if is_lone or is_apart or (is_typed and is_heading(row if not are_remarks else row[:1])):
            return at
        if is_heading(row) and (are_remarks or 2 * max(spans[:at]) < spans[at]):
            return at
    return 0


def _is_remark(row: Sequence[str]) -> bool:
    first = next(cell.strip() for cell in row if cell.strip())
    return first.endswith(":") or first.startswith("# ")


def _is_record(row: Sequence[str], below: Sequence[Row]) -> bool:
    """It is like the rows below it. Years or dates above amounts are a header, and so is a series such as 1, 2, 3."""
    values = value_columns(below)
    kinds = {at: kind for at, kind in kinds_in(row).items() if at in values}
    if WORD in kinds.values() or not any(values[at] == kind for at, kind in kinds.items()):
        return False
    if any(_USUAL_NAME.fullmatch(cell.strip()) for cell in row[:1]):
        return False
    return not _is_series(row, kinds) or all(_is_series(each, kinds) for _, each in below)


def _is_series(row: Sequence[str], positions: Collection[int]) -> bool:
    """Whether those cells are rising years, or count up in even steps."""
    numbers = [int(cell) for at, cell in enumerate(row) if at in positions and _WHOLE.fullmatch(cell)]
    steps = {after - before for before, after in pairwise(numbers)}
    if len(numbers) < len(positions) or not steps or min(steps) <= 0:
        return False
    return all(each in _YEARS for each in numbers) or (len(steps) == 1 and (len(numbers) > 2 or max(numbers) <= 2))


def _names_groups(rows: Sequence[Row], grouping: Collection[int]) -> bool:
    """Whether the first row names groups of columns, and the second one the columns."""
    if len(rows) < 3 or rows[1][0] > rows[0][0] + 1 or not is_heading(rows[1][1]):
        return False
    (number, upper), (_, lower) = rows[:2]
    pairs = [(one.strip(), other.strip()) for one, other in zip_longest(upper, lower, fillvalue="")]
    gaps = [at for at, (one, other) in enumerate(pairs) if other and not one]
    words = words_above(lower, value_columns(rows[2:]))
    if not gaps:
        # Cells that are merged downwards have their text in both rows.
        return words > 0 and any(one and one == other for one, other in pairs)
    # A table with an index has a gap above that alone.
    return number in grouping or words > (gaps == [0])


def _needs_groups(upper: Row, lower: Row) -> bool:
    """What was taken for a title may be all that tells two columns apart."""
    names = [cell.strip() for cell in lower[1] if cell.strip()]
    return upper[0] + 1 == lower[0] and count_filled(upper[1]) > 1 and len(set(names)) < len(names)


def _with_groups(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """A name that occurs twice gets its group before it."""
    pairs = [(one.strip(), other.strip()) for one, other in zip_longest(upper, lower, fillvalue="")]
    groups: Iterator[str] = accumulate((one for one, _ in pairs), lambda last, own: own or last)
    counts = Counter(name for _, name in pairs)
    return [
        f"{group} {name}".strip() if name and counts[name] > 1 else name or own
        for group, (own, name) in zip(groups, pairs, strict=True)
    ]


def _units_row(rows: Sequence[Row]) -> int | None:
    """The row below the header, if it has words above values and says nothing in the columns of text."""
    if len(rows) < 3:
        return None
    (number, row), values = rows[1], value_columns(rows[2:])
    words = words_above(row, values)
    plain = {at for at in kinds_in(row) if not _BRACKETED.fullmatch(row[at].strip())}
    is_plausible = words > 1 or not plain or count_filled(rows[0][1]) > len(values)
    return number if words and plain <= values.keys() and is_plausible else None


def _doubt(rows: Sequence[Row]) -> str | None:
    (number, names), below = rows[0], rows[1:]
    if not is_heading(names):
        return "looks like data. If it is"
    if any(
        cell.strip() for _, row in below for at, cell in enumerate(row[: len(names)]) if at and not names[at].strip()
    ):
        return "leaves a column unnamed. If it is a title"
    if extent(names) == 1 and below and below[0][0] > number + 1:
        return "stands apart. If it is a title"
    return None
