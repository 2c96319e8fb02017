"""Holds a publish's new values in a temporary table, until all of them have been made from the rows as they were.

They then replace the old ones in their own columns. So a row never holds both, and a conversion adds no column.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections

from dynmodel.storage.catalogue import Column
from dynmodel.storage.migration.originals import as_text
from dynmodel.storage.migration.sql import execute, insert_rows, quote
from dynmodel.storage.physical import db_type, stored_field


@dataclass(frozen=True)
class StagedColumn:
    column: Column
    number: int
    #: For PostgreSQL: SQL on the old row, which gives the value of each record that has none staged.
    otherwise: str

    @property
    def db_type(self) -> str:
        return db_type(self.column.shape)


class Staging:
    """Must be used inside a transaction, whose rollback takes the temporary table with it."""

    def __init__(self) -> None:
        self._name = ""
        self._numbers = count()
        #: By the name of their table.
        self.columns: dict[str, list[StagedColumn]] = defaultdict(list)

    def add_column(self, table: str, column: Column, otherwise: str) -> StagedColumn:
        if not self._name:
            self._name = f"staging_{secrets.token_hex(8)}"
            # A column with no type keeps any of SQLite's values as it is.
            value = "value" if connection.vendor == "sqlite" else "value text"
            execute(f"CREATE TEMPORARY TABLE {self._name} (slot integer, id bigint, {value}, PRIMARY KEY (slot, id))")
        self.columns[table].append(StagedColumn(column, next(self._numbers), otherwise))
        return self.columns[table][-1]

    def add_values(self, staged: StagedColumn, values: Iterable[tuple[int, Any]]) -> None:
        """`values` has each record's id with its new value."""
        # Looked up once: the `connection` proxy is too slow to go through for every value.
        database, shape = connections[DEFAULT_DB_ALIAS], staged.column.shape
        if database.vendor == "sqlite":
            field = stored_field(shape)
            rows = [(staged.number, key, field.get_db_prep_save(value, database)) for key, value in values]
        else:
            rows = [(staged.number, key, as_text(value, shape)) for key, value in values]
        insert_rows(self._name, ("slot", "id", "value"), rows)

    def change_types(self, table: str) -> None:
        """For PostgreSQL. It writes the table anew, once, which is several times faster than an UPDATE."""
        changes = [
            f"ALTER COLUMN {quote(each.column.name)} TYPE {each.db_type} USING {each.otherwise}"
            for each in self.columns[table]
        ]
        if changes:
            execute(f"ALTER TABLE {quote(table)} {', '.join(changes)}")

    def apply(self, table: str, stand_in: str = "") -> None:
        """Writes the staged values of `table`, whose columns have their new types, or writes them to a copy of it."""
        columns, target = {quote(each.column.name): each for each in self.columns[table]}, quote(stand_in or table)
        if not columns:
            return
        if connection.vendor == "sqlite":
            assignments = (
                f"{name} = (SELECT value FROM {self._name} s WHERE s.slot = {each.number} AND s.id = {target}.id)"
                for name, each in columns.items()
            )
            execute(f"UPDATE {target} SET {', '.join(assignments)}")
            return
        # One statement for all columns, since each UPDATE leaves a dead copy of the row.
        assignments = (
            f"{name} = CASE WHEN s.cells ? '{each.number}' THEN (s.cells ->> '{each.number}')::{each.db_type} "
            f"ELSE {target}.{name} END"
            for name, each in columns.items()
        )
        numbers = ", ".join(str(each.number) for each in columns.values())
        execute(f"ANALYZE {self._name} (slot, id)")
        execute(
            f"UPDATE {target} SET {', '.join(assignments)} FROM (SELECT id, jsonb_object_agg(slot, value) cells "
            f"FROM {self._name} WHERE slot IN ({numbers}) GROUP BY id) s WHERE s.id = {target}.id"
        )

    def copy_rows(self, table: str, into: str, columns: Sequence[str]) -> None:
        """For PostgreSQL: inserts these columns of `table` into another one, and each staged column with its values."""
        values, join = {quote(name): quote(name) for name in columns}, ""
        for each in self.columns[table]:
            # No column of an entity has a space in its name.
            values[quote(each.column.name)] = (
                f"""CASE WHEN "new cells" ? '{each.number}' THEN ("new cells" ->> '{each.number}')::{each.db_type} """
                f"ELSE ({each.otherwise})::{each.db_type} END"
            )
        if numbers := ", ".join(str(each.number) for each in self.columns[table]):
            execute(f"ANALYZE {self._name} (slot, id)")
            join = (
                f'LEFT JOIN (SELECT id, jsonb_object_agg(slot, value) "new cells" FROM {self._name} '
                f"WHERE slot IN ({numbers}) GROUP BY id) staged USING (id)"
            )
        execute(
            f"INSERT INTO {quote(into)} ({', '.join(values)}) SELECT {', '.join(values.values())} "
            f"FROM {quote(table)} {join}"
        )

    def close(self) -> None:
        if self._name:
            execute(f"DROP TABLE {self._name}")
