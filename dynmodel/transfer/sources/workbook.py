"""XLSX."""

import re
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.parsers.expat import ExpatError

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.schema.names import counted, quote
from dynmodel.transfer.cells import Unusable, number_cell, showable
from dynmodel.transfer.limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from dynmodel.transfer.options import Layout, Options
from dynmodel.transfer.sources.grid import NoSuchRowError, read_grid
from dynmodel.transfer.sources.hyperlinks import add_addresses
from dynmodel.transfer.sources.number_formats import Formats, read_formats, telling_formats
from dynmodel.transfer.sources.package import WORKBOOK, Package, column_position
from dynmodel.transfer.sources.sheet_extras import Extras, read_extras
from dynmodel.transfer.sources.table import Contents, Table

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")


@dataclass
class _Sheet:
    name: str
    formats: Formats = field(default_factory=Formats)
    extras: Extras = field(default_factory=Extras)
    #: The position of its first column with a value, which is known once it has been read.
    left: int = 0


def read_workbook(name: str, path: Path, options: Options) -> Contents:
    contents, inspected = Contents(), _inspect(name, path)
    if valueless := sum(len(row) for each in inspected.values() for row in each.extras.unusable.values()):
        contents.omissions.append(
            f"{name} has {counted(valueless, 'cell')} with an error such as #N/A, or with a formula and no saved "
            "result. Those give no value."
        )
    with _opened(name, path) as workbook:
        titles = [each.name for each in workbook.sheets_metadata if "WorkSheet" in str(each.typ)]
    for title in titles:
        sheet = inspected.get(title, _Sheet(title))
        if table := _table(name, path, sheet, options, is_alone=len(titles) == 1):
            table.notes += _notes_on(sheet.formats)
            _add_extras(table, sheet, contents.omissions)
            contents.tables.append(table)
        else:
            contents.omissions.append(f"The sheet {quote(title)} of {name} is empty.")
    if not contents.tables:
        raise InvalidArgumentError(f"{name} is empty.")
    if len(contents.tables) == 1:
        contents.tables[0].sheet = None
    return contents


def _table(name: str, path: Path, sheet: _Sheet, options: Options, *, is_alone: bool) -> Table | None:
    rows, title = partial(_rows, name, path, sheet), showable(f"{name}, {sheet.name}")
    read = partial(read_grid, name, sheet.name, rows, is_text=False, grouping=sheet.extras.grouping)
    try:
        return read(options.layout_of(name, title))
    except NoSuchRowError as error:
        if is_alone or options.sources.get(title, Layout()).header_row:
            raise
        # A row that is given for a whole workbook need not suit each of its sheets.
        if table := read(Layout()):
            table.notes.append(f"{error.message} Its edges are guessed instead.")
        return table


def _add_extras(table: Table, sheet: _Sheet, omissions: list[str]) -> None:
    extras, header_row = sheet.extras, table.layout.header_row or 0
    if any(header_row <= top < bottom for (top, _), (bottom, _) in extras.merges):
        table.notes.append("The value of a merged cell is read in each of its rows.")
    if extras.computed_links:
        omissions.append(
            f"In {table.title}, a formula gives the address of {counted(extras.computed_links, 'hyperlink')}. "
            "Only the text is imported."
        )
    if extras.has_comments:
        omissions.append(f"The comments on the cells of {table.title} are not imported.")
    add_addresses(table, extras.links, sheet.left)


def _notes_on(formats: Formats) -> Iterator[str]:
    for position, signs in sorted(formats.signs.items()):
        if len(signs) > 1:
            yield f"Column {position + 1} mixes signs ({', '.join(sorted(signs))}), which are dropped."
        if "%" in signs:
            yield f"Column {position + 1} shows percentages. They are read as the sheet stores them, so 10% is 0.1."


def _inspect(name: str, path: Path) -> dict[str, _Sheet]:
    """Refuses what would not fit in memory, before it is parsed. Finds what the workbook library does not pass on."""
    try:
        with zipfile.ZipFile(path) as archive:
            package = Package(archive)
            if WORKBOOK not in package:
                raise InvalidArgumentError(f"{name} is an archive, but no XLSX workbook. Save it as XLSX or CSV.")
            if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TooLargeError(f"{name} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV.")
            # Reading each part to its end also proves the size that it claims.
            for each in archive.infolist():
                with archive.open(each) as part:
                    _check_extent(name, part)
            codes = telling_formats(package)
            return {
                title: _Sheet(title, read_formats(package, part, codes), read_extras(package, part))
                for title, part in package.sheets().items()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError, ExpatError) as error:
        raise _damaged(name, error) from None


def _check_extent(name: str, part: IO[bytes]) -> None:
    columns = rows = 0
    overlap = b""
    while chunk := part.read(2**20):
        if cells := _FILLED_CELL.findall(overlap + chunk):
            letters, numbers = map(set, zip(*cells, strict=True))
            columns = max(columns, *(column_position(each) + 1 for each in letters))
            rows = max(rows, *map(int, numbers))
        if columns * rows > MAX_SHEET_CELLS:
            raise TooLargeError(
                f"A sheet of {name} spans more than {MAX_SHEET_CELLS:,} cells. Clear the stray ones, or save it as CSV."
            )
        overlap = chunk[-500:]


@contextmanager
def _opened(name: str, path: Path) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            yield workbook
    except BaseException as error:
        # A panic in the library's Rust code is no Exception.
        if isinstance(error, CalamineError) or type(error).__name__ == "PanicException":
            raise _damaged(name, error) from None
        raise


def _rows(name: str, path: Path, sheet: _Sheet) -> Generator[list[str], None, None]:
    with _opened(name, path) as workbook:
        values = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        if values.start is None:
            return
        left = sheet.left = values.start[1]
        formats, merged = sheet.formats, _MergedCells(sheet.extras, left)
        for index, row in enumerate(values.iter_rows()):
            cells = [value if type(value) is str else _cell(value) for value in row]
            for position, digits in formats.padded.items():
                at = position - left
                if 0 <= at < len(row) and type(row[at]) is not str and cells[at].isdigit():
                    cells[at] = cells[at].zfill(digits)
            for position in formats.in_utc:
                at = position - left
                if 0 <= at < len(row) and isinstance(row[at], date):
                    # The library gives midnight as a date.
                    cells[at] += "Z" if isinstance(row[at], datetime) else "T00:00:00Z"
            for position, shown in sheet.extras.unusable.get(index, {}).items():
                if 0 <= position - left < len(row):
                    cells[position - left] = Unusable.showing(shown)
            if sheet.extras.merges:
                merged.fill(index, cells)
            yield cells


class _MergedCells:
    """A merged cell holds its value in its first row alone, though it stands for all of them."""

    def __init__(self, extras: Extras, left: int) -> None:
        self._starts: dict[int, list[tuple[int, int]]] = {}
        for (top, column), (bottom, _) in extras.merges:
            self._starts.setdefault(top, []).append((column - left, bottom))
        #: By position: the last row of the latest merged cell, and its value.
        self._open: dict[int, tuple[int, str]] = {}

    def fill(self, index: int, cells: list[str]) -> None:
        # A row with nothing of its own is no record, and stays empty.
        for at, (bottom, value) in self._open.items() if any(cells) else ():
            if index <= bottom:
                cells[at] = value
        self._open |= {at: (bottom, cells[at]) for at, bottom in self._starts.get(index, ()) if 0 <= at < len(cells)}


def _cell(value: Any) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case int() | float():
            return number_cell(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _damaged(name: str, error: BaseException) -> InvalidArgumentError:
    return InvalidArgumentError(f"{name} cannot be read as a workbook: {str(error)[:200]}. Save it again as XLSX.")
