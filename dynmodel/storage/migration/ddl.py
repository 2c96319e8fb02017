"""Carries out a migration. It drops a column or a link table only after its values have been set aside."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from dynmodel.storage.catalogue import Catalogue, Column, Table
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.compaction import compact, needs_compaction
from dynmodel.storage.migration.creating.moved_counters import carry_counters
from dynmodel.storage.migration.creating.writing import delete_withdrawn, publish_records
from dynmodel.storage.migration.dropping import drop_column, drop_table
from dynmodel.storage.migration.generations import move_inline_originals
from dynmodel.storage.migration.originals import originals_model
from dynmodel.storage.migration.planning import Migration, TableMigration
from dynmodel.storage.migration.progress import report
from dynmodel.storage.migration.sort_indexes import add_sort_indexes, drop_sort_indexes
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.migration.staging import Staging
from dynmodel.storage.migration.view_indexes import add_view_indexes, drop_view_indexes
from dynmodel.storage.physical import LINK_META, db_type, field_name, link_columns, physical_model

_PRIMARY_KEY = (
    "SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint "
    "WHERE conrelid = %s::regclass AND contype = 'p'"
)


def run_migration(
    migration: Migration, cells: Cells, *, once_staged: Callable[[], None] | None = None, rehearsing: bool = False
) -> None:
    """Must run inside `locks.changing_tables`, whose transaction undoes everything if this raises.

    Every new value is staged before any column is altered, so that all of them are made from the rows as they were.
    `cells` are those of its review under the same lock, which has worked out the records to create.
    `once_staged` runs between the staging and the altering. `rehearsing` makes no foreign key and moves no counter.
    """
    receivers = cells.pending.changed()
    session = _Session(migration.catalogue, receivers.keys(), foreign_keys=not rehearsing)
    editors = [_EntityEditor(session, uid, step) for uid, step in migration.tables.items()]
    for editor in editors:
        editor.create_tables()
    for editor in editors:
        editor.stage_values(cells)
    if once_staged:
        once_staged()
    drop_view_indexes(migration)
    for uid, receiver in receivers.items():
        if before := migration.state.catalogue.tables.get(uid):
            delete_withdrawn(cells.pending, receiver, before.name, before.link_tables())
    for editor in editors:
        editor.put_in_place()
    if receivers:
        publish_records(cells.pending)
        for editor in editors:
            editor.add_foreign_keys()
    if not rehearsing:
        carry_counters(cells.migration, cells)
    session.finish()
    add_sort_indexes(migration.catalogue.tables.values())
    add_view_indexes(migration.layout)


def create_unlinked_tables(catalogue: Catalogue, steps: dict[str, TableMigration]) -> None:
    """Those of new entities, by uid, with no foreign key."""
    session = _Session(catalogue, (), foreign_keys=False)
    for uid, step in steps.items():
        editor = _EntityEditor(session, uid, step)
        editor.create_tables()
        editor.put_in_place()
    session.finish()


class _Session:
    """Opens the schema editor only when it is needed, and closes it only after success.

    Closing SQLite's checks every foreign key in the database. That is slow, and after a failure in mid-rebuild
    its complaint would hide the real cause.
    """

    def __init__(self, catalogue: Catalogue, receiving: Collection[str], *, foreign_keys: bool) -> None:
        self.catalogue, self.foreign_keys = catalogue, foreign_keys
        #: The uids of the entities that get records. PostgreSQL checks a foreign key as it is added, so those wait.
        self.awaited = receiving if connection.vendor == "postgresql" else ()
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
        drop_sort_indexes(self.step)
        with _keeping_next_id(before.name):
            self._alter_columns(before)
        for links in self.step.after.link_tables():
            if old := self.old_links.get(links.name):
                self._link_table(old).alter(*link_columns(self.uid, links))
        self._add_uniques(kept)

    def _alter_columns(self, before: Table) -> None:
        compacts, staging = needs_compaction(self.step), self.session.staging
        self._drop_what_is_set_aside()
        added = [column.loosened() for column in self.step.added_columns]
        rewritten = (self.table.columns.get(each.column.name) for each in staging.columns[before.name])
        self.table.alter(*(old.loosened() for old in rewritten if old))
        if compacts:
            self.table.rebuild(added, staging)
        else:
            for column in added:
                self.table.add(column)
            self.table.change_types(staging)
        staging.apply(before.name)
        self.table.alter(*map(self._without_awaited_key, self.step.after.columns()))

    def _without_awaited_key(self, column: Column) -> Column:
        waits = column.shape.target in self.session.awaited and not self.table.columns[column.name].foreign_key
        return column.model_copy(update={"foreign_key": False}) if waits else column

    def add_foreign_keys(self) -> None:
        """Those that had to wait for new records."""
        self.table.alter(*self.step.after.columns())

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
    """Alters one table, and always knows all its columns: SQLite's rebuild copies only those."""

    def __init__(self, session: _Session, name: str, columns: Sequence[Column], **meta: Any) -> None:
        self.session, self.name, self.columns, self.meta = session, name, {each.name: each for each in columns}, meta

    def model(self) -> Any:
        columns = list(self.columns.values())
        if not self.session.foreign_keys:
            columns = [each.model_copy(update={"foreign_key": False}) for each in columns]
        return physical_model(self.name, columns, self.session.catalogue, **self.meta)

    def create(self) -> None:
        self.session.editor.create_model(self.model())

    def add(self, column: Column) -> None:
        self.columns[column.name] = column
        model = self.model()
        self.session.editor.add_field(model, model._meta.get_field(field_name(column)))

    def alter(self, *columns: Column) -> None:
        """Makes the columns of those names match these."""
        changed = [field_name(new) for new in columns if self.columns[new.name].definition != new.definition]
        old_model = self.model() if changed else None
        self.columns |= {new.name: new for new in columns}
        if old_model is None:
            return
        model = self.model()
        for name in changed:
            old_field, new_field = (each._meta.get_field(name) for each in (old_model, model))
            if old_field.deconstruct() != new_field.deconstruct():
                self.session.editor.alter_field(model, old_field, new_field)
                if connection.vendor == "sqlite":
                    return  # It has rebuilt the table after `model`, which has all the changes.

    def drop(self, column: Column) -> None:
        # SQLite drops no column that has an index or a constraint.
        self.alter(column.loosened())
        drop_column(self.name, self.columns.pop(column.name).name)

    def change_types(self, staging: Staging) -> None:
        """Makes each staged column, which must have no constraint, ready for its new values."""
        columns = [each.column for each in staging.columns[self.name]]
        retyped = [new for new in columns if self.columns[new.name].definition != new.definition]
        if connection.vendor == "postgresql":
            staging.change_types(self.name)
        elif len(retyped) == 1:
            # Quicker than a rebuild, since the indexes stay. But each dropped column writes every row again.
            self.drop(self.columns[retyped[0].name])
            self.add(retyped[0])
        elif retyped:
            # The old values might not pass the new types' checks.
            execute(f"UPDATE {quote(self.name)} SET {', '.join(f'{quote(each.name)} = NULL' for each in retyped)}")
            self.alter(*retyped)
        self.columns |= {each.name: each for each in columns}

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
