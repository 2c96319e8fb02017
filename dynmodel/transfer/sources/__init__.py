"""Reads each kind of file into tables of cells."""

from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from dynmodel.errors import InvalidArgumentError
from dynmodel.transfer.cells import showable
from dynmodel.transfer.sources.delimited import read_delimited
from dynmodel.transfer.sources.encoding import TextFile
from dynmodel.transfer.sources.json_files import read_json
from dynmodel.transfer.sources.sqlite import read_sqlite
from dynmodel.transfer.sources.table import Contents
from dynmodel.transfer.sources.workbook import read_workbook

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class SourceFile(NamedTuple):
    #: As the user knows it.
    name: str
    path: Path


def read_files(files: Iterable[SourceFile], encoding: str | None) -> Contents:
    """The same files always give the same tables in the same order."""
    every = Contents()
    for name, path in files:
        contents = _read(name, path, encoding)
        every.tables += contents.tables
        every.omissions += map(showable, contents.omissions)
    for table in every.tables:
        table.sheet = table.sheet and showable(table.sheet)
        table.headers, table.notes = list(map(showable, table.headers)), list(map(showable, table.notes))
    return every


def _read(name: str, path: Path, encoding: str | None) -> Contents:
    with path.open("rb") as stream:
        start = stream.read(16)
    suffix = PurePath(name).suffix.lower()
    if not start:
        raise InvalidArgumentError(f"{name} is empty.")
    if start == b"SQLite format 3\0":
        return read_sqlite(name, path)
    if start.startswith(b"PK\3\4"):
        return read_workbook(name, path)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidArgumentError(f"{name} is an old XLS workbook, or has a password. Save it as XLSX without one.")
    if suffix in (".sql", ".ddl"):
        from dynmodel.transfer.sources.ddl import read_ddl

        return read_ddl(TextFile.at(name, path, encoding))
    if suffix in (*_TABLE_SUFFIXES, *_JSON_SUFFIXES):
        return (read_json if suffix in _JSON_SUFFIXES else read_delimited)(TextFile.at(name, path, encoding))
    raise InvalidArgumentError(
        f"{name} is none of the kinds that can be imported: .csv, .tsv, .json, .jsonl, .sql, an XLSX workbook or a "
        "SQLite database."
    )
