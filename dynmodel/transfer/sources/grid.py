"""Finds the table in the rows of a sheet or a CSV file, among titles, empty rows and totals."""

import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice

from dynmodel.schema.names import counted, quote
from dynmodel.transfer.cells import tidied
from dynmodel.transfer.limits import MAX_COLUMNS, check_width
from dynmodel.transfer.sources.table import Batch, Table, batch_rows

Rows = Callable[[], Generator[list[str], None, None]]

_HEAD_ROWS = 50
_FOOTER_ROWS = 6
_VALUE = re.compile(r"[-+(]?[$€£¥]? ?\d[\d.,:/'\sTZ+-]*[$€£¥%)]?|\S+@\S+\.\w+")
_TOTAL = re.compile(
    r"(grand |sub-?)?totals?( (sales|amount|costs?|revenue|due|net|gross|\d{4}))?:?|sum:?|summe:?|gesamt:?",
    re.IGNORECASE,
)


def is_heading(row: Sequence[str]) -> bool:
    """Whether it has words, and nothing that looks like a value."""
    filled = [cell for cell in map(str.strip, row) if cell]
    return bool(filled) and not any(_VALUE.fullmatch(cell[:200]) for cell in filled)


def read_grid(file: str, sheet: str | None, rows: Rows, *, is_text: bool) -> Table | None:
    """None if every row is empty."""
    with closing(rows()) as stream:
        filled = ((number, row) for number, row in enumerate(stream, start=1) if "".join(row).strip())
        head = list(islice(filled, _HEAD_ROWS))
    if not head:
        return None
    at = _header_index(head)
    number, header = head[at]
    width = len(header)
    if width > MAX_COLUMNS:
        # A sheet that was formatted to its edge is saved with thousands of empty columns.
        width = max(_extent(row) for _, row in head[at:])
        check_width(file, width)
    headers = [cell.strip() for cell in tidied(header[:width], unguard=is_text)] + [""] * (width - len(header))
    table = Table(file=file, sheet=sheet, headers=headers)
    table.batches = partial(_batches, rows, number, headers.copy(), is_text)
    if at:
        title = quote(next(cell for cell in head[0][1] if cell.strip()))
        table.notes.append(f"The header is row {number}. Left out: {counted(at, 'row')} above it, from {title}.")
    if not is_heading(header):
        table.notes.append(f"Row {number} is taken as the header, though it looks like data. If it is, add a header.")
    elif any(
        not name and any(row[place : place + 1] > [""] for _, row in head[at + 1 :])
        for place, name in enumerate(headers)
    ):
        table.notes.append(
            f"Row {number} is taken as the header, though it leaves a column unnamed. If it is a title, remove it."
        )
    elif _extent(headers) == 1 and len(head) > at + 1 and head[at + 1][0] > number + 1:
        table.notes.append(f"Row {number} is taken as the header, though it stands apart. If it is a title, remove it.")
    return table


def _extent(row: Sequence[str]) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _header_index(head: Sequence[tuple[int, list[str]]]) -> int:
    """The first row, unless it and those after it are narrower than a later one and look like a title."""
    margin = min(next(at for at, cell in enumerate(row) if cell.strip()) for _, row in head)
    spans = [_extent(row) - margin for _, row in head]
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


def _batches(rows: Rows, header_number: int, headers: list[str], is_text: bool) -> Iterator[Batch]:
    width, named = len(headers), _extent(headers)
    with closing(rows()) as stream:
        numbered = islice(enumerate(stream, start=1), header_number, None)
        filled = (pair for pair in numbered if "".join(pair[1]).strip())
        chunk = list(islice(filled, batch_rows(width)))
        while chunk:
            following = list(islice(filled, batch_rows(width)))
            faults, short = [], []
            for _ in range(0 if following else _footer_length(chunk, named)):
                faults.append(
                    (chunk.pop()[0], "This row at the end looks like a total or a footnote, and not a record.")
                )
            if any(len(row) != width for _, row in chunk):
                message = f"It has more cells than the header's {width}. Put quotes around a value with a delimiter."
                faults += [(number, message) for number, row in chunk if _extent(row) > width]
                short = [number for number, row in chunk if len(row) < named]
                chunk = [(number, (row + [""] * width)[:width]) for number, row in chunk if _extent(row) <= width]
            columns = list(zip(*(row for _, row in chunk), strict=True)) or [()] * width
            yield Batch(
                [number for number, _ in chunk], [tidied(each, unguard=is_text) for each in columns], faults, short
            )
            chunk = following


def _footer_length(rows: Sequence[tuple[int, list[str]]], width: int) -> int:
    """A total or a footnote, and the few lone cells or further totals after it."""
    length = 0
    for back in range(1, min(len(rows), _FOOTER_ROWS) + 1):
        upto = rows[: len(rows) - back + 1]
        if _is_footer(upto, width):
            length = back
        elif sum(bool(cell.strip()) for cell in upto[-1][1]) > 1:
            break
    return length


def _is_footer(rows: Sequence[tuple[int, list[str]]], width: int) -> bool:
    first, *rest = (cell for cell in map(str.strip, rows[-1][1]) if cell)
    if not rest:
        return width > 2 and len(rows) > 1 and rows[-1][0] > rows[-2][0] + 1 and is_heading([first])
    return bool(_TOTAL.fullmatch(first) and all(_VALUE.fullmatch(cell[:200]) for cell in rest))
