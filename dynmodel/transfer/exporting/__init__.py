"""Records as CSV, XLSX or JSON, a piece at a time. Each holds what the REST API would show the same user."""

import csv
import io
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from django.db.models import QuerySet
from pydantic_core import to_json

from dynmodel.errors import InvalidArgumentError
from dynmodel.records.access import Access
from dynmodel.records.reading import RecordReader
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.types.definition import ExportFormat
from dynmodel.schema.types.numbers import INTEGER
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.transfer.cells import guarded
from dynmodel.transfer.exporting.readable import Readable
from dynmodel.transfer.exporting.workbook import write_workbook

CONTENT_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "json": "application/json",
}
_CHUNK = 900

Chunks = Iterable[list[dict[str, Any]]]


def is_readable(parameter: str | None) -> bool:
    """Reads `readable` in an address."""
    if parameter not in (None, "true", "false"):
        raise InvalidArgumentError.for_fields({"readable": ["Expected true or false."]})
    return parameter == "true"


def export(
    entity_class: EntityClass,
    access: Access,
    records: QuerySet[Any],
    file_format: str,
    *,
    readable: bool = False,
    columns: Sequence[str] | None = None,
) -> Generator[bytes, None, None]:
    """The caller has checked that the user may view the entity. Any refusal is raised with the first piece.

    `columns` chooses attributes and their order. The id always comes first, so that an import can update by it.
    """
    if file_format not in CONTENT_TYPES:
        problem = f"There is no format {quote(file_format)}.{suggest('', CONTENT_TYPES)}"
        raise InvalidArgumentError.for_fields({"format": [problem]})
    reader = RecordReader(entity_class, access, columns)
    fields = {name: reader.fields[name] for name in columns or reader.fields if name in reader.fields}
    formats = {"id": INTEGER.export_format}
    formats |= {name: each.attribute.definition.export_format for name, each in fields.items()}
    # One query, so that the rows are those of one moment.
    rows = reader.rows(records.prefetch_related(None)).iterator(chunk_size=_CHUNK)
    try:
        chunks: Chunks = map(reader.dump, iter(lambda: list(islice(rows, _CHUNK)), []))
        if columns:
            chunks = ([{name: record[name] for name in ("id", *fields)} for record in chunk] for chunk in chunks)
        if readable:
            words = Readable(entity_class, access, fields)
            formats, chunks = words.formats(formats), map(words.convert, chunks)
        if file_format == "xlsx":
            yield from write_workbook(entity_class.entity.name, formats, chunks, records.count())
        else:
            yield from _csv(formats, chunks) if file_format == "csv" else _json(chunks)
    finally:
        rows.close()  # type: ignore[attr-defined]


def _csv(formats: dict[str, ExportFormat], chunks: Chunks) -> Iterator[bytes]:
    # Without the byte order mark, Excel reads the file as Windows-1252.
    buffer = io.StringIO(newline="")
    buffer.write("\ufeff")
    writer = csv.writer(buffer)
    writer.writerow(formats)
    for chunk in chunks:
        writer.writerows([_csv_cell(record[name], each) for name, each in formats.items()] for record in chunk)
        yield buffer.getvalue().encode()
        buffer.seek(0)
        buffer.truncate()
    yield buffer.getvalue().encode()


def _csv_cell(value: Any, export_format: ExportFormat) -> Any:
    if value is None:
        return ""
    if export_format.csv:
        return export_format.csv(value)
    return guarded(value) if isinstance(value, str) else value


def _json(chunks: Chunks) -> Iterator[bytes]:
    before = b"[\n"
    for chunk in chunks:
        yield before + b",\n".join(to_json(record, inf_nan_mode="null") for record in chunk)
        before = b",\n"
    yield b"[]\n" if before == b"[\n" else b"\n]\n"
