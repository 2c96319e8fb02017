"""Reads the table in the rows of a sheet or a CSV file, between the edges that are given or guessed."""

from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from dynmodel.errors import InvalidArgumentError
from dynmodel.transfer.cells import tidied
from dynmodel.transfer.limits import MAX_COLUMNS, check_width
from dynmodel.transfer.options import Layout
from dynmodel.transfer.sources.footers import footer_length, next_table
from dynmodel.transfer.sources.headers import Header, guess_header, no_header
from dynmodel.transfer.sources.shapes import Row, count_filled, extent, value_columns
from dynmodel.transfer.sources.table import Batch, Table, batch_rows

Rows = Callable[[], Generator[list[str], None, None]]
Fault = tuple[int, str]

_HEAD_ROWS = 50
_FOOTER = "This row at the end looks like a total or a footnote, and not a record."
_UNITS = "This row below the header looks like units, and not a record."
_REPEAT = "This row repeats the header."


class NoSuchRowError(InvalidArgumentError):
    """The rows that were given leave no table."""


def read_grid(
    file: str, sheet: str | None, rows: Rows, given: Layout, *, is_text: bool, grouping: Collection[int] = ()
) -> Table | None:
    """None if every row is empty. `grouping` numbers the rows that have cells merged sideways."""
    table = Table(file=file, sheet=sheet, headers=[])
    with closing(rows()) as stream:
        head = list(islice(_filled(stream, given.header_row or 1, given.last_row), _HEAD_ROWS))
    if not head and not _has_cells(rows):
        return None
    if not head or (given.header_row and head[0][0] != given.header_row):
        option = "header_row" if given.header_row else "last_row"
        problem = f"has no header in row {given.header_row}" if given.header_row else "has no row before the last row"
        raise NoSuchRowError(message := f"{table.title} {problem}.", fields={option: [message]})
    if given.header_row is None:
        header = guess_header(head, grouping)
    else:
        header = Header(*head[0], start=head[0][0] + 1) if given.header_row else no_header(head)
    width = len(header.names)
    if width > MAX_COLUMNS:
        # A sheet that was formatted to its edge is saved with thousands of empty columns.
        width = max(extent(header.names), *(extent(row) for number, row in head if number >= header.number))
        check_width(file, width)
    table.headers = [cell.strip() for cell in tidied(header.names[:width], unguard=is_text)]
    table.notes += header.notes
    table.layout = Layout(header_row=header.number, last_row=given.last_row)
    values = value_columns([row for row in head if row[0] >= header.start and row[0] != header.units])
    table.batches = _Body(rows, header, width, values, given.last_row, is_text).batches
    return table


def _filled(stream: Iterator[list[str]], first: int, last: int | None) -> Iterator[Row]:
    return (pair for pair in islice(enumerate(stream, start=1), first - 1, last) if "".join(pair[1]).strip())


def _has_cells(rows: Rows) -> bool:
    with closing(rows()) as stream:
        return any(_filled(stream, 1, None))


@dataclass
class _Body:
    rows: Rows
    header: Header
    width: int
    values: dict[int, str]
    #: Where it is given, every row down to it is a record.
    last_row: int | None
    is_text: bool

    def batches(self) -> Iterator[Batch]:
        with closing(self.rows()) as stream:
            filled, size = _filled(stream, self.header.start, self.last_row), batch_rows(self.width)
            chunk, other = list(islice(filled, size)), None
            before = chunk[0][0] - 1 if chunk else 0
            while chunk:
                following, end = list(islice(filled, size)), 0 if other else len(chunk)
                if not (other or self.last_row):
                    found = next_table([*chunk, *following[:4]], before, self.header.names, self.values)
                    end, other = found if found and found[0] < end else (end, None)
                cause = f"It seems to be part of another table, whose header is row {other}."
                faults = [(number, cause) for number, _ in chunk[end:]]
                before, records = chunk[-1][0], chunk[:end]
                if not self.last_row and (other or not following):
                    for _ in range(footer_length(records, extent(self.header.names))):
                        faults.append((records.pop()[0], _FOOTER))
                yield self._batch(records, faults)
                chunk = following

    def _batch(self, rows: list[Row], faults: list[Fault]) -> Batch:
        width, names, short = self.width, self.header.names, []
        own = {number: _REPEAT for number, row in rows if row == names and count_filled(row) > 1 and not self.last_row}
        if rows and rows[0][0] == self.header.units:
            own[rows[0][0]] = _UNITS
        if own or any(len(row) != width for _, row in rows):
            message = f"It has more cells than the header's {width}. Put quotes around a value with a delimiter."
            own |= {number: message for number, row in rows if extent(row) > width}
            named = extent(names)
            short = [number for number, row in rows if len(row) < named and number not in own]
            rows = [(number, (row + [""] * width)[:width]) for number, row in rows if number not in own]
        columns = list(zip(*(row for _, row in rows), strict=True)) or [()] * width
        cells = [tidied(each, unguard=self.is_text) for each in columns]
        return Batch([number for number, _ in rows], cells, [*faults, *own.items()], short)
