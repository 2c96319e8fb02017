"""XLSX. A value that a cell's own type would change is written as text."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from dynmodel.errors import TooLargeError
from dynmodel.schema.values import significant_digits

MAX_RECORDS = 2**20 - 1
MAX_CHARACTERS = 32_767
_FORMATS = {"date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss"}


def write_workbook(
    entity: str, types: dict[str, Any], chunks: Iterable[list[dict[str, Any]]], count: int
) -> Iterator[bytes]:
    """A workbook is an archive, so it is built in a temporary folder and then sent."""
    import xlsxwriter

    if count > MAX_RECORDS:
        raise TooLargeError(f"A sheet holds {MAX_RECORDS:,} records, and these are {count:,}. Filter them, or use CSV.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.xlsx"
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as workbook:
            sheet = workbook.add_worksheet(entity[:31])
            formats = {kind: workbook.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
            sheet.freeze_panes(1, 0)
            sheet.set_column(1, len(types), 20)
            sheet.write_row(0, 0, list(types), workbook.add_format({"bold": True}))
            for row, record in enumerate((record for chunk in chunks for record in chunk), start=1):
                for column, (name, kind) in enumerate(types.items()):
                    value = _native(record[name], kind)
                    if isinstance(value, str):
                        _write_text(sheet, row, column, value, f"{entity}.{name} of record {record['id']}")
                    elif value is not None:
                        sheet.write(row, column, value, formats.get(kind))
        with path.open("rb") as stream:
            yield from iter(lambda: stream.read(2**18), b"")


def _write_text(sheet: Any, row: int, column: int, text: str, title: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise TooLargeError(f"A cell holds {MAX_CHARACTERS:,} characters, and {title} has more. Use CSV or JSON.")
    if text.startswith("<r>") and text.endswith("</r>"):
        # The library would take this for markup of its own, and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _native(value: Any, kind: str) -> Any:
    if value is None or (kind == "many" and not value):
        return None
    match kind:
        case "json" | "many":
            return json.dumps(value, ensure_ascii=False, default=str)
        case "integer" | "decimal" | "float":
            number = Decimal(str(value))
            is_exact = len(significant_digits(number)) <= 15 and (kind == "float" or abs(number) < 10**15)
            return float(number) if is_exact else str(value)
        case "date" | "datetime":
            # Excel has no earlier dates, takes 1900 for a leap year, and keeps no microseconds.
            if value < "1901" or "." in value:
                return value
            return date.fromisoformat(value) if kind == "date" else datetime.fromisoformat(value.removesuffix("Z"))
        case "time":
            return value if "." in value else time.fromisoformat(value)
    return value if isinstance(value, bool) else str(value)
