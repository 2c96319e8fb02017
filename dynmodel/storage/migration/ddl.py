"""Carries out a migration. It drops a column or a link table only after its values have been set aside."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dynmodel.storage.catalogue import Catalogue, Column, Table
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.compaction import compact, needs_compaction
from dynmodel.storage.migration.dropping import drop_column, drop_table
from dynmodel.storage.migration.generations import move_inline_originals
from dynmodel.storage.migration.originals import originals_model
from dynmodel.storage.migration.planning import Migration, TableMigration
from dynmodel.storage.migration.progress import report
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.migration.staging import Staging
from dynmodel.storage.physical import LINK_META, db_type, field_name, link_columns, physical_model

_PRIMARY_KEY = (
    "SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint "
    "WHERE conrelid = %s::regclass AND contype = 'p'"
)


def run_migration(migration: Migration) -> None:
    """Must run inside `locks.changing_tables`, whose transaction undoes everything if this raises.

    Every new value is staged before any column is altered, so that all of them are made from the rows as they were.
    """
    session, cells = _Session(migration.catalogue), Cells(migration)
    editors = [_EntityEditor(session, uid, step) for uid, step in migration.tables.items()]
    for editor in editors:
        editor.create_tables()
    for editor in editors:
        editor.stage_values(cells)
    for editor in editors:
        editor.put_in_place()
    session.finish()


class _Session:
    """Opens the schema editor only when it is needed, and closes it only after success.

    Closing SQLite's checks every foreign key in the database. That is slow, and after a failure in mid-rebuild
    its complaint would hide the real cause.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.staging = Staging()
        self._editor: BaseDatabaseSchemaEditor | None = None

    @property
    def editor(self) -> BaseDatabaseSchemaEditor:
        if self._editor is None:
            self._editor = connection.schema_editor(atomic=False).__enter__()
        return self._editor

    def finish(self) -> None:
        self.staging.close()
        if self._editor is not None:
            self._editor.__exit__(None, None, None)


class _EntityEditor:
    """One entity's table and link tables."""

    def __init__(self, session: _Session, uid: str, step: TableMigration) -> None:
        self.session, self.uid, self.step = session, uid, step
        self.table = _TableEditor(session, step.after.name, (step.before or step.after).columns())
        self.old_links = {each.name: each for each in step.before.link_tables()} if step.before else {}

    def create_tables(self) -> None:
        if self.step.before is None:
            self.table.create()
        for links in self.step.after.link_tables():
            if links.name not in self.old_links:
                self._link_table(links).create()

    def stage_values(self, cells: Cells) -> None:
        before, entity = self.step.before, self.step.entity
        if before is None or entity is None:
            return
        with self._creating_table(None if before.originals_table else self.step.after.originals_table):
            for change in self.step.attributes:
                if change.fresh:
                    cells.stage(entity, change, self.session.staging)
            for uid, stored in before.attributes.items():
                move_inline_originals(before.name, stored, self.step.after.attributes[uid])

    @contextmanager
    def _creating_table(self, originals: str | None) -> Iterator[None]:
        """PostgreSQL builds the key of a full table much faster than it keeps one up row by row."""
        keys = []
        if originals:
            self.session.editor.create_model(originals_model(originals))
        if originals and connection.vendor == "postgresql":
            keys = execute(_PRIMARY_KEY, [quote(originals)])
        for table, name, _ in keys:
            execute(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
        yield
        for table, name, definition in keys:
            execute(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")

    def put_in_place(self) -> None:
        before = self.step.before
        if before is None:
            self._add_uniques(())
            return
        report("altering", self.step.after.entity)
        # An index would follow a column that is set aside, and SQLite loses it whenever it rebuilds the table.
        kept = [name for name in before.uniques if name in self.step.after.uniques and not self.step.alters_columns]
        for name in sorted(set(before.uniques) - set(kept)):
            self.session.editor.execute(f"DROP INDEX IF EXISTS {connection.ops.quote_name(name)}")
        with _keeping_next_id(before.name):
            self._alter_columns(before)
        for links in self.step.after.link_tables():
            if old := self.old_links.get(links.name):
                editor = self._link_table(old)
                for column in link_columns(self.uid, links):
                    editor.alter(column)
        self._add_uniques(kept)

    def _alter_columns(self, before: Table) -> None:
        compacts, staging = needs_compaction(self.step), self.session.staging
        self._drop_what_is_set_aside()
        added = [column.loosened() for column in self.step.added_columns]
        for staged in staging.columns[before.name]:
            if old := self.table.columns.get(staged.column.name):
                self.table.alter(old.loosened())
        if compacts:
            self.table.rebuild(added, staging)
        else:
            for column in added:
                self.table.add(column)
            self.table.change_types(staging)
        staging.apply(before.name)
        for column in self.step.after.columns():
            self.table.alter(column)

    def _drop_what_is_set_aside(self) -> None:
        # Inline originals have no constraints and go first, so that SQLite rebuilds a narrow table for the others.
        for column in sorted(self.step.dropped_storage, key=lambda each: each != each.loosened()):
            if column.is_table:
                drop_table(column.name)
            else:
                self.table.drop(column)

    def _add_uniques(self, existing: Sequence[str]) -> None:
        for index in self.step.uniques:
            if index.name not in existing:
                self.session.editor.add_constraint(self.table.model(), index.constraint())

    def _link_table(self, links: Column) -> "_TableEditor":
        return _TableEditor(self.session, links.name, link_columns(self.uid, links), **LINK_META)


class _TableEditor:
    """Alters one table a column at a time, and always knows all its columns: SQLite's rebuild copies only those."""

    def __init__(self, session: _Session, name: str, columns: Sequence[Column], **meta: Any) -> None:
        self.session, self.name, self.columns, self.meta = session, name, {each.name: each for each in columns}, meta

    def model(self) -> Any:
        return physical_model(self.name, self.columns.values(), self.session.catalogue, **self.meta)

    def create(self) -> None:
        self.session.editor.create_model(self.model())

    def add(self, column: Column) -> None:
        self.columns[column.name] = column
        model = self.model()
        self.session.editor.add_field(model, model._meta.get_field(field_name(column)))

    def alter(self, new: Column) -> None:
        """Makes the column of that name match `new`."""
        old_model = self.model() if self.columns[new.name].definition != new.definition else None
        self.columns[new.name] = new
        if old_model:
            old_field, new_field = (each._meta.get_field(field_name(new)) for each in (old_model, self.model()))
            self.session.editor.alter_field(old_model, old_field, new_field)

    def drop(self, column: Column) -> None:
        # SQLite drops no column that has an index or a constraint.
        self.alter(column.loosened())
        drop_column(self.name, self.columns.pop(column.name).name)

    def change_types(self, staging: Staging) -> None:
        """Makes each staged column, which must have no constraint, ready for its new values."""
        for staged in staging.columns[self.name]:
            old, new = self.columns[staged.column.name], staged.column
            if connection.vendor == "sqlite" and old.definition != new.definition:
                self.drop(old)
                self.add(new)
            self.columns[new.name] = new
        if connection.vendor == "postgresql":
            staging.change_types(self.name)

    def rebuild(self, added: Sequence[Column], staging: Staging) -> None:
        """For PostgreSQL: does the work of `add` and `change_types` in a new table."""
        staged = staging.columns[self.name]
        changes = {each.name: (db_type(each.shape), "NULL") for each in added}
        compact(self.name, changes | {each.column.name: (each.db_type, each.otherwise) for each in staged})
        self.columns |= {each.name: each for each in (*added, *(each.column for each in staged))}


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
