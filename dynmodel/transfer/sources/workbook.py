"""XLSX."""

import re
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import IO, Any

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.schema.names import counted, quote
from dynmodel.transfer.cells import number_cell
from dynmodel.transfer.limits import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES
from dynmodel.transfer.sources.grid import read_grid
from dynmodel.transfer.sources.number_formats import Formats, column_position, read_formats
from dynmodel.transfer.sources.table import Contents

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")
_NO_VALUE = re.compile(rb"""\st=["']e["']|</f>(?:<v ?/>|<v></v>)?</c>""")


def read_workbook(name: str, path: Path) -> Contents:
    contents = Contents()
    valueless, formats = _inspect(name, path)
    if valueless:
        contents.omissions.append(
            f"{name} has {counted(valueless, 'cell')} with an error such as #N/A, or with a formula and no saved "
            "result. Those are read as empty."
        )
    with _opened(name, path) as workbook:
        sheets = [each.name for each in workbook.sheets_metadata if "WorkSheet" in str(each.typ)]
    for sheet in sheets:
        own = formats.get(sheet, Formats())
        if table := read_grid(name, sheet, partial(_rows, name, path, sheet, own), is_text=False):
            table.notes += _notes_on(own)
            contents.tables.append(table)
        else:
            contents.omissions.append(f"The sheet {quote(sheet)} of {name} is empty.")
    if not contents.tables:
        raise InvalidArgumentError(f"{name} is empty.")
    if len(contents.tables) == 1:
        contents.tables[0].sheet = None
    return contents


def _notes_on(formats: Formats) -> Iterator[str]:
    for position, signs in sorted(formats.signs.items()):
        if len(signs) > 1:
            yield f"Column {position + 1} mixes signs ({', '.join(sorted(signs))}), which are dropped."
        if "%" in signs:
            yield f"Column {position + 1} shows percentages. They are read as the sheet stores them, so 10% is 0.1."


def _inspect(name: str, path: Path) -> tuple[int, dict[str, Formats]]:
    """Refuses what would not fit in memory, before it is parsed. Counts the cells with no usable value."""
    try:
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise InvalidArgumentError(f"{name} is an archive, but no XLSX workbook. Save it as XLSX or CSV.")
            if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TooLargeError(f"{name} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV.")
            valueless = 0
            # Reading each part to its end also proves the size that it claims.
            for each in archive.infolist():
                with archive.open(each) as part:
                    valueless += _inspect_part(name, part)
            return valueless, read_formats(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, UnicodeError) as error:
        raise _damaged(name, error) from None


def _inspect_part(name: str, part: IO[bytes]) -> int:
    columns = rows = valueless = 0
    overlap = b""
    while chunk := part.read(2**20):
        valueless += len(_NO_VALUE.findall(chunk))
        if cells := _FILLED_CELL.findall(overlap + chunk):
            letters, numbers = map(set, zip(*cells, strict=True))
            columns = max(columns, *(column_position(each) + 1 for each in letters))
            rows = max(rows, *map(int, numbers))
        if columns * rows > MAX_SHEET_CELLS:
            raise TooLargeError(
                f"A sheet of {name} spans more than {MAX_SHEET_CELLS:,} cells. Clear the stray ones, or save it as CSV."
            )
        overlap = chunk[-500:]
    return valueless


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


def _rows(name: str, path: Path, sheet_name: str, formats: Formats) -> Generator[list[str], None, None]:
    with _opened(name, path) as workbook:
        sheet = workbook.get_sheet_by_name(sheet_name)
        if sheet.start is not None:
            for row in sheet.iter_rows():
                cells = [value if type(value) is str else _cell(value) for value in row]
                for position, digits in formats.padded.items():
                    at = position - sheet.start[1]
                    if 0 <= at < len(row) and type(row[at]) is not str and cells[at].isdigit():
                        cells[at] = cells[at].zfill(digits)
                for position in formats.in_utc:
                    at = position - sheet.start[1]
                    if 0 <= at < len(row) and isinstance(row[at], date):
                        # The library gives midnight as a date.
                        cells[at] += "Z" if isinstance(row[at], datetime) else "T00:00:00Z"
                yield cells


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
