"""A SQLite database. Only its ordinary tables are read, so no view, trigger or extension of the file ever runs."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from dynmodel.errors import InvalidArgumentError
from dynmodel.transfer.cells import Number, Verbatim, number_cell
from dynmodel.transfer.limits import check_width
from dynmodel.transfer.sources.sql_types import attribute_keys
from dynmodel.transfer.sources.table import Batch, Contents, Declaration, DeclaredColumn, ForeignKey, Table, batch_rows

_CLAUSES = {r"CHECK\s*\(": "CHECK constraints", r"COLLATE\b": "collations", r"ON\s+CONFLICT\b": "ON CONFLICT clauses"}
_VIRTUAL_COLUMN, _STORED_COLUMN = 2, 3


def read_sqlite(name: str, path: Path) -> Contents:
    if (log := path.with_name(f"{path.name}-wal")).exists() and log.stat().st_size:
        raise InvalidArgumentError(f"{name} has changes that are still in {log.name}. Close the program that uses it.")
    contents = Contents()
    with _opened(name, path) as database:
        query = "SELECT type, name, rootpage, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
        entries = database.execute(query).fetchall()
        virtual = tuple(f"{title}_" for kind, title, page, _ in entries if kind == "table" and not page)
        for kind, title, page, sql in entries:
            is_shadow = title.startswith(virtual) and sql.startswith("CREATE TABLE '")
            if kind == "table" and page and not is_shadow:
                contents.tables.append(_table(name, path, database, title, contents.omissions))
                found = (what for pattern, what in _CLAUSES.items() if re.search(rf"\b{pattern}", sql, re.IGNORECASE))
                contents.omissions += [f"The {what} of {title} are not carried over." for what in found]
            elif kind != "index" and not is_shadow:
                contents.omissions.append(f"The {kind.replace('table', 'virtual table')} {title} has no equivalent.")
    if not contents.tables:
        raise InvalidArgumentError(f"{name} has no tables.")
    return contents


@contextmanager
def _opened(name: str, path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            database.execute("PRAGMA trusted_schema=OFF")
            # Bytes that are not UTF-8 then make a bad row, and not a file that cannot be read.
            database.text_factory = lambda raw: raw.decode(errors="surrogateescape")
            yield database
    except (sqlite3.Error, UnicodeError) as error:
        raise InvalidArgumentError(f"{name} cannot be read as a SQLite database: {error}.") from None


def _quoted(identifier: str) -> str:
    return '"{}"'.format(identifier.replace('"', '""'))


def _table(name: str, path: Path, database: sqlite3.Connection, title: str, omissions: list[str]) -> Table:
    declaration, headers, key = Declaration(), [], {}
    columns = database.execute("SELECT * FROM pragma_table_xinfo(?)", [title]).fetchall()
    check_width(title, len(columns))
    for _, column, sql_type, required, default, key_part, hidden in columns:
        keys = attribute_keys(sql_type)
        binary = f"SELECT 1 FROM {_quoted(title)} WHERE typeof({_quoted(column)}) = 'blob' LIMIT 1"
        if key_part:
            key[key_part] = column
        if hidden == _VIRTUAL_COLUMN:
            omissions.append(f"{title}.{column} is computed, and is left out. Add it as a formula.")
        elif database.execute(binary).fetchone():
            omissions.append(f"{title}.{column} holds binary data, and is left out.")
        else:
            if hidden == _STORED_COLUMN:
                omissions.append(f"{title}.{column} is computed. Its values are kept, but not its expression.")
            headers.append(column)
            declaration.columns.append(DeclaredColumn({} if keys == {"type": "file"} else keys, required, default))
    declaration.primary_key = tuple(key[part] for part in sorted(key))
    _read_indexes(database, title, declaration, omissions)
    links = database.execute("SELECT * FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq", [title]).fetchall()
    for _, group in groupby(links, key=lambda link: link[0]):
        _, _, targets, own, theirs, _, actions, _ = zip(*group, strict=True)
        declaration.foreign_keys.append(ForeignKey(own, targets[0], theirs if all(theirs) else (), actions[0]))
    order = f" ORDER BY {', '.join(map(_quoted, declaration.primary_key))}" if key else ""
    query = f"SELECT {', '.join(map(_quoted, headers)) or 'NULL'} FROM {_quoted(title)}{order}"
    batches = partial(_batches, name, path, query, len(headers))
    return Table(file=name, sheet=title, headers=headers, batches=batches, declaration=declaration)


def _read_indexes(database: sqlite3.Connection, title: str, declaration: Declaration, omissions: list[str]) -> None:
    indexes = database.execute("SELECT * FROM pragma_index_list(?)", [title]).fetchall()
    for _, index, is_unique, origin, is_partial in indexes:
        columns = tuple(row[0] for row in database.execute("SELECT name FROM pragma_index_info(?)", [index]))
        if is_partial or None in columns or (len(columns) > 1 and not is_unique):
            omissions.append(f"The index {index} of {title} is not carried over.")
        elif not is_unique:
            declaration.indexed += columns
        elif origin != "pk":
            declaration.uniques.append(columns)


def _batches(name: str, path: Path, query: str, width: int) -> Iterator[Batch]:
    with _opened(name, path) as database:
        cursor, done = database.execute(query), 0
        while rows := cursor.fetchmany(batch_rows(width)):
            columns = [list(map(_cell, column)) for column in zip(*rows, strict=True)]
            yield Batch(range(done + 1, done + len(rows) + 1), columns[:width])
            done += len(rows)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return Verbatim(value) if value.strip() else ""
    return "" if value is None else Number(value) if isinstance(value, int) else number_cell(value)
