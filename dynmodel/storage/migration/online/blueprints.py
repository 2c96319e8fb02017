"""What a table looks like after a migration, learned by running that migration on an empty, temporary twin."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from django.db import transaction

from dynmodel.storage.catalogue import Table
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.compaction import column_definitions
from dynmodel.storage.migration.ddl import run_migration
from dynmodel.storage.migration.planning import Migration, TableMigration
from dynmodel.storage.migration.progress import unreported
from dynmodel.storage.migration.sql import execute, quote

_CONSTRAINTS = """
    SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE conrelid = %s::regclass AND contype IN ('p', 'u', 'x', 'c') ORDER BY oid
"""
_INDEXES = """
    SELECT relname, indisunique, substring(pg_get_indexdef(indexrelid) FROM ' USING .*')
    FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = %s::regclass AND indisvalid
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype != 'f') ORDER BY indexrelid
"""


@dataclass(frozen=True)
class Blueprint:
    """A table without its foreign keys, since making one would hold up the writers of the table at its other end."""

    #: The definition of each, by name.
    columns: dict[str, str]
    constraints: dict[str, str]
    #: With whether it is unique.
    indexes: dict[str, tuple[bool, str]]

    @classmethod
    def of(cls, relation: str) -> "Blueprint":
        """`relation` is SQL."""
        return cls(
            {name: f"{kind} {default}" for name, kind, default in column_definitions(relation)},
            dict(execute(_CONSTRAINTS, [relation])),
            {name: (is_unique, definition) for name, is_unique, definition in execute(_INDEXES, [relation])},
        )

    def create(self, table: str) -> None:
        columns = (f"{quote(name)} {definition}" for name, definition in self.columns.items())
        execute(f"CREATE TABLE {quote(table)} ({', '.join(columns)})")

    def key_statements(self, table: str, *, provisional: bool = False) -> list[str]:
        """Those that add the constraints and indexes. `provisional` names leave the real ones to the live table."""
        names = self._provisional_names(table) if provisional else {each: each for each in self._keys}
        return [
            f"ALTER TABLE {quote(table)} ADD CONSTRAINT {quote(names[name])} {definition}"
            for name, definition in self.constraints.items()
        ] + [
            f"CREATE {'UNIQUE ' * is_unique}INDEX {quote(names[name])} ON {quote(table)} {definition}"
            for name, (is_unique, definition) in self.indexes.items()
        ]

    def give_real_names(self, table: str, former_name: str) -> None:
        for name, provisional in self._provisional_names(former_name).items():
            what = f"TABLE {quote(table)} RENAME CONSTRAINT {provisional}"
            execute(f"ALTER {f'INDEX {provisional} RENAME' if name in self.indexes else what} TO {quote(name)}")

    @property
    def _keys(self) -> list[str]:
        return [*self.constraints, *self.indexes]

    def _provisional_names(self, table: str) -> dict[str, str]:
        return {name: f"{table}_{number}" for number, name in enumerate(self._keys)}


def future_blueprints(migration: Migration, steps: dict[str, TableMigration]) -> dict[str, Blueprint]:
    """By name, for all the tables of these steps' entities."""
    live = {name: qualified(name) for name in _names(step.before for step in steps.values())}
    with transaction.atomic(), unreported():
        # Puts the live tables out of reach, and makes every new table a temporary one.
        execute("SET LOCAL search_path = pg_temp")
        for name, relation in live.items():
            twin = Blueprint.of(relation)
            twin.create(name)
            for statement in twin.key_statements(name):
                execute(statement)
        part = replace(migration, tables=steps)
        run_migration(part, Cells(part), rehearsing=True)
        found = {name: Blueprint.of(quote(name)) for name in _names(step.after for step in steps.values())}
        transaction.set_rollback(True)
    return found


def qualified(table: str) -> str:
    """SQL that goes on naming this table while a temporary one has its name."""
    return str(
        execute("SELECT (pg_identify_object('pg_class'::regclass, %s::regclass, 0)).identity", [quote(table)])[0][0]
    )


def _names(tables: Iterable[Table | None]) -> list[str]:
    return [name for table in tables if table for name in table.table_names()]
