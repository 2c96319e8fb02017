"""Reads each kind of file into tables of cells."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import quote, suggest
from dynmodel.transfer.cells import showable
from dynmodel.transfer.options import Layout, Options
from dynmodel.transfer.sources.delimited import read_delimited
from dynmodel.transfer.sources.encoding import TextFile
from dynmodel.transfer.sources.json_files import read_json
from dynmodel.transfer.sources.sqlite import read_sqlite
from dynmodel.transfer.sources.table import Contents, Table
from dynmodel.transfer.sources.workbook import read_workbook

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class SourceFile(NamedTuple):
    #: As the user knows it.
    name: str
    path: Path


def read_files(files: Iterable[SourceFile], options: Options) -> Contents:
    """The same files always give the same tables in the same order."""
    every = Contents()
    for name, path in files:
        contents = _read(name, path, options)
        every.tables += contents.tables
        every.omissions += map(showable, contents.omissions)
        every.lost_tables += map(showable, contents.lost_tables)
    for table in every.tables:
        table.sheet = table.sheet and showable(table.sheet)
        table.headers, table.notes = list(map(showable, table.headers)), list(map(showable, table.notes))
    _enter_types(every.tables, options)
    return every


def _enter_types(tables: Sequence[Table], options: Options) -> None:
    """An option that names no source or column is refused, since it would otherwise be ignored in silence."""
    titles = [name for table in tables for name in (table.title, table.file)]
    if unknown := next((name for name in options.sources if name not in titles), None):
        raise InvalidArgumentError.for_fields({"sources": [f"There is no {quote(unknown)}.{suggest(unknown, titles)}"]})
    choices = [(tables, options.types)]
    choices += [
        ([each for each in tables if name in (each.title, each.file)], own.types)
        for name, own in options.sources.items()
    ]
    for chosen, types in choices:
        for column, type_name in types.items():
            places = [(table, at) for table in chosen for at in _positions(table, column)]
            if not places:
                hint = suggest(column, [header for table in chosen for header in table.headers])
                raise InvalidArgumentError.for_fields({"types": [f"There is no column {quote(column)}.{hint}"]})
            for table, at in places:
                table.types[at] = type_name


def _positions(table: Table, column: str) -> list[int]:
    numbered = [at for at in range(len(table.headers)) if column == f"#{at + 1}"]
    return numbered or [at for at, header in enumerate(table.headers) if header == column]


def _text(name: str, path: Path, options: Options) -> TextFile:
    own = options.sources.get(name, Layout()).encoding
    return TextFile(name, path, own) if own else TextFile.at(name, path, options.encoding)


def _read(name: str, path: Path, options: Options) -> Contents:
    with path.open("rb") as stream:
        start = stream.read(16)
    suffix = PurePath(name).suffix.lower()
    if not start:
        raise InvalidArgumentError(f"{name} is empty.")
    if start == b"SQLite format 3\0":
        return read_sqlite(name, path)
    if start.startswith(b"PK\3\4"):
        return read_workbook(name, path, options)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidArgumentError(f"{name} is an old XLS workbook, or has a password. Save it as XLSX without one.")
    if suffix in (".sql", ".ddl"):
        from dynmodel.transfer.sources.ddl import read_ddl

        return read_ddl(_text(name, path, options))
    if suffix in _JSON_SUFFIXES:
        return read_json(_text(name, path, options))
    if suffix in _TABLE_SUFFIXES:
        return read_delimited(_text(name, path, options), options.layout_of(name))
    raise InvalidArgumentError(
        f"{name} is none of the kinds that can be imported: .csv, .tsv, .json, .jsonl, .sql, an XLSX workbook or a "
        "SQLite database."
    )
