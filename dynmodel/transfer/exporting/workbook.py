"""XLSX. A value that a cell's own type would change is written as text."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dynmodel.errors import TooLargeError
from dynmodel.schema.types.definition import ExportFormat

MAX_RECORDS = 2**20 - 1
MAX_CHARACTERS = 32_767


def write_workbook(
    entity: str, formats: dict[str, ExportFormat], chunks: Iterable[list[dict[str, Any]]], count: int
) -> Iterator[bytes]:
    """A workbook is an archive, so it is built in a temporary folder and then sent."""
    import xlsxwriter

    if count > MAX_RECORDS:
        raise TooLargeError(f"A sheet holds {MAX_RECORDS:,} records, and these are {count:,}. Filter them, or use CSV.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.xlsx"
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as workbook:
            sheet = workbook.add_worksheet(entity[:31])
            codes = dict.fromkeys(each.xlsx_number_format for each in formats.values())
            styles = {code: workbook.add_format({"num_format": code}) for code in codes if code}
            sheet.freeze_panes(1, 0)
            sheet.set_column(1, len(formats), 24)
            sheet.set_row(0, None, workbook.add_format({"bold": True}))
            for column, header in enumerate(formats):
                _write_text(sheet, 0, column, header, "a label")
            id_header = next(iter(formats))
            for row, record in enumerate((record for chunk in chunks for record in chunk), start=1):
                for column, (name, each) in enumerate(formats.items()):
                    value = None if record[name] is None else each.xlsx(record[name])
                    if isinstance(value, str):
                        _write_text(sheet, row, column, value, f"{entity}.{name} of record {record[id_header]}")
                    elif value is not None:
                        sheet.write(row, column, value, styles.get(each.xlsx_number_format or ""))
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
