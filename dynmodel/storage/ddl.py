"""Carries out a migration. It has no way to drop a table or a column."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dynmodel.schema.attribute_types import TYPES
from dynmodel.storage.catalogue import Catalogue, Column, Table
from dynmodel.storage.cells import read_cells, stored_default
from dynmodel.storage.migration import AttributeMigration, Migration, TableMigration
from dynmodel.storage.physical import field_name, physical_model


def run_migration(migration: Migration) -> None:
    """Must run inside `locks.changing_tables`, whose transaction undoes everything if this raises."""
    session = _Session(migration.catalogue)
    # New tables come first, since a changed table may gain a foreign key to one.
    for step in migration.tables.values():
        if step.before is None:
            session.editor.create_model(physical_model(step.after.name, step.after.columns(), session.catalogue))
    for step in migration.tables.values():
        if step.before is not None:
            with _keeping_next_id(step.before.name):
                _TableEditor(session, step.before).migrate(step)
    session.finish()


class _Session:
    """Opens the schema editor only when it is needed, and closes it only after success.

    Closing SQLite's checks every foreign key in the database. That is slow, and after a failure in mid-rebuild
    its complaint would hide the real cause.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._editor: BaseDatabaseSchemaEditor | None = None

    @property
    def editor(self) -> BaseDatabaseSchemaEditor:
        if self._editor is None:
            self._editor = connection.schema_editor(atomic=False).__enter__()
        return self._editor

    def finish(self) -> None:
        if self._editor is not None:
            self._editor.__exit__(None, None, None)


def _definition(column: Column) -> tuple[Any, ...]:
    """All that the database knows of a column."""
    shape = column.shape
    kind = "text" if TYPES[shape.type].is_text else shape.type
    return (
        column.name,
        kind,
        shape.digits,
        shape.places,
        column.required,
        column.unique,
        column.index,
        column.foreign_key,
    )


class _TableEditor:
    """Alters one table a column at a time, and always knows all its columns: SQLite's rebuild copies only those."""

    def __init__(self, session: _Session, table: Table) -> None:
        self.session = session
        self.table = table.name
        self.columns = table.columns()

    def migrate(self, step: TableMigration) -> None:
        assert step.before is not None
        changes = {change.rules.attribute.uid: change for change in step.attributes}
        for uid, after in step.after.attributes.items():
            before, change = step.before.attributes.get(uid), changes.get(uid)
            column = before.column if before else self._add(after.column.loosened())
            if change and change.converts:
                self._alter(self._alter(column, column.loosened()), after.originals[-1])
                column = self._add(after.column.loosened())
                self._convert(change, column)
            elif change and change.fills:
                # Widened first, since the default may fit only the new shape.
                column = self._alter(column, column.model_copy(update={"shape": after.column.shape}))
                name = field_name(column)
                self._model().objects.filter(**{f"{name}__isnull": True}).update(**{name: stored_default(change)})
            self._alter(column, after.column)

    def _model(self) -> Any:
        return physical_model(self.table, self.columns, self.session.catalogue)

    def _add(self, column: Column) -> Column:
        self.columns.append(column)
        model = self._model()
        self.session.editor.add_field(model, model._meta.get_field(field_name(column)))
        return column

    def _alter(self, old: Column, new: Column) -> Column:
        old_model = self._model() if _definition(old) != _definition(new) else None
        self.columns = [new if column.name == old.name else column for column in self.columns]
        if old_model:
            old_field = old_model._meta.get_field(field_name(old))
            self.session.editor.alter_field(old_model, old_field, self._model()._meta.get_field(field_name(new)))
        return new

    def _convert(self, change: AttributeMigration, column: Column) -> None:
        field = self._model()._meta.get_field(field_name(column))
        table, name, key = map(connection.ops.quote_name, (self.table, column.name, "id"))
        for cells in read_cells(self.table, change.after.originals, change, self.session.catalogue):
            values = [
                (field.get_db_prep_save(cell.after, connection), cell.id) for cell in cells if cell.after is not None
            ]
            with connection.cursor() as cursor:
                cursor.executemany(f"UPDATE {table} SET {name} = %s WHERE {key} = %s", values)


@contextmanager
def _keeping_next_id(table: str) -> Iterator[None]:
    """A rebuilt SQLite table would give out its deleted records' ids again, and old links would then point at them."""
    last_id = _last_id(table) if connection.vendor == "sqlite" else None
    yield
    if last_id and last_id != _last_id(table):
        with connection.cursor() as cursor:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last_id])


def _last_id(table: str) -> Any:
    with connection.cursor() as cursor:
        cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        return cursor.fetchone()[0]
