"""Carries out a migration. It has no way to drop a table or a column."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dynmodel.storage.catalogue import Catalogue, Column, Table
from dynmodel.storage.cells import Cells
from dynmodel.storage.migration import Migration, TableMigration
from dynmodel.storage.physical import LINK_META, field_name, link_columns, physical_model
from dynmodel.storage.progress import report


def run_migration(migration: Migration) -> None:
    """Must run inside `locks.changing_tables`, whose transaction undoes everything if this raises.

    Every value is written before any column is renamed or altered, so that all of them are made from the rows as
    they were.
    """
    session, cells = _Session(migration.catalogue), Cells(migration)
    editors = [_EntityEditor(session, uid, step) for uid, step in migration.tables.items()]
    for editor in editors:
        editor.create_tables()
    for editor in editors:
        editor.write_values(cells)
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
        self._editor: BaseDatabaseSchemaEditor | None = None

    @property
    def editor(self) -> BaseDatabaseSchemaEditor:
        if self._editor is None:
            self._editor = connection.schema_editor(atomic=False).__enter__()
        return self._editor

    def finish(self) -> None:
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

    def write_values(self, cells: Cells) -> None:
        for change in self.step.attributes:
            column = change.fresh or (None if change.before else change.after.column.loosened())
            if column and not column.is_table:
                self.table.add(column)
            if change.fresh and self.step.entity:
                marks = self.table.add(change.after.originals[-1].marks_column).name if change.sets_aside else ""
                cells.write(self.step.entity, change, self.table.name, change.fresh, marks)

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
                for was, now in zip(link_columns(self.uid, old), link_columns(self.uid, links), strict=True):
                    editor.alter(was, now)
        self._add_uniques(kept)

    def _alter_columns(self, before: Table) -> None:
        fresh = {change.rules.attribute.uid: change.fresh for change in self.step.attributes}
        for uid, after in self.step.after.attributes.items():
            old = before.attributes[uid].column if uid in before.attributes else None
            # An index is named after its column, so it goes before a rename and comes after one.
            if old and fresh.get(uid) and not old.is_table:
                self.table.alter(self.table.alter(old, old.loosened()), after.originals[-1].column)
            if after.column.is_table:
                continue
            column = old or after.column.loosened()
            if written := fresh.get(uid):
                column = self.table.alter(written, after.column.loosened())
            self.table.alter(column, after.column)

    def _add_uniques(self, existing: Sequence[str]) -> None:
        for index in self.step.uniques:
            if index.name not in existing:
                self.session.editor.add_constraint(self.table.model(), index.constraint())

    def _link_table(self, links: Column) -> "_TableEditor":
        return _TableEditor(self.session, links.name, link_columns(self.uid, links), **LINK_META)


class _TableEditor:
    """Alters one table a column at a time, and always knows all its columns: SQLite's rebuild copies only those."""

    def __init__(self, session: _Session, name: str, columns: Sequence[Column], **meta: Any) -> None:
        self.session, self.name, self.columns, self.meta = session, name, list(columns), meta

    def model(self) -> Any:
        return physical_model(self.name, self.columns, self.session.catalogue, **self.meta)

    def create(self) -> None:
        self.session.editor.create_model(self.model())

    def add(self, column: Column) -> Column:
        self.columns.append(column)
        model = self.model()
        self.session.editor.add_field(model, model._meta.get_field(field_name(column)))
        return column

    def alter(self, old: Column, new: Column) -> Column:
        old_model = self.model() if old.definition != new.definition else None
        self.columns = [new if column.name == old.name else column for column in self.columns]
        if old_model:
            old_field = old_model._meta.get_field(field_name(old))
            self.session.editor.alter_field(old_model, old_field, self.model()._meta.get_field(field_name(new)))
        return new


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
