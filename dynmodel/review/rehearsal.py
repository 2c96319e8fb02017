"""Temporary tables that hold some values as they will be after a migration, so that SQL can be run on that future.

Only this connection sees them, and making them takes no lock on the real tables.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError, connection

from dynmodel.schema import Entity
from dynmodel.schema.formulas.tree import Node, members_read
from dynmodel.schema.scope import KEY_UID, Scope
from dynmodel.storage.catalogue import SOURCE, TARGET, Column, Table
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.creating.writing import delete_withdrawn, write_records
from dynmodel.storage.migration.planning import Migration, TableMigration
from dynmodel.storage.migration.sql import execute
from dynmodel.storage.physical import link_columns, stored_rows


def rewritten_attributes(migration: Migration) -> set[str]:
    """The uids of those whose values afterwards are not the live ones."""
    receiving = (migration.catalogue.tables[uid] for uid in migration.receiving)
    return {uid for table in receiving for uid in table.attributes} | {
        each.rules.attribute.uid
        for step in migration.tables.values()
        for each in step.attributes
        if each.fresh or each.before is None or each.before.retired
    }


def attributes_read(entity: Entity, tree: Node, scope: Scope) -> Iterator[tuple[str, str]]:
    """What a rehearsal needs for one of the entity's formulas."""
    yield entity.uid, KEY_UID
    for member in members_read(tree):
        yield member.owner.uid, member.attribute.uid
        if member.leads_to and (target := scope.entity(member.leads_to)):
            yield target.uid, KEY_UID


@contextmanager
def rehearsal(migration: Migration, cells: Cells, needed: Iterable[tuple[str, str]]) -> Iterator[Layout]:
    """A layout in which the attributes in `needed`, each a uid after its entity's, have their future values."""
    by_entity = defaultdict(set)
    for entity_uid, attribute_uid in needed:
        by_entity[entity_uid].add(attribute_uid)
    stage = _Stage(cells)
    try:
        tables = dict(migration.catalogue.tables)
        for uid, attributes in by_entity.items():
            if uid in cells.ready:
                tables[uid] = cells.ready[uid]
            elif uid in migration.tables:
                tables[uid] = stage.table(migration.tables[uid], attributes)
            elif receiver := cells.pending.changed().get(uid):
                tables[uid] = stage.table(TableMigration(receiver.entity, receiver.table, receiver.table), attributes)
        yield Layout(migration.layout.scope, migration.catalogue.model_copy(update={"tables": tables}))
    finally:
        for name in stage.created:
            # A transaction that has failed takes the tables with it.
            with suppress(DatabaseError):
                execute(f"DROP TABLE {name}")


class _Stage:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.created: list[str] = []

    def table(self, step: TableMigration, uids: set[str]) -> Table:
        quote, attributes = connection.ops.quote_name, dict(step.after.attributes)
        wanted = {uid: stored.column for uid, stored in attributes.items() if uid in uids}
        changes = {each.rules.attribute.uid: each for each in step.attributes if each.fresh}
        existing = {uid for uid in wanted if step.before and uid in step.before.attributes and uid not in changes}
        name = self._create([column for column in wanted.values() if not column.is_table], key=True)
        if step.before:
            copied = ", ".join(["id", *(quote(wanted[uid].name) for uid in existing if not wanted[uid].is_table)])
            execute(f"INSERT INTO {name} ({copied}) SELECT {copied} FROM {quote(step.before.name)}")
        receiver = self.cells.pending.changed().get(step.entity.uid) if step.entity else None
        links = {uid: column for uid, column in wanted.items() if column.is_table and (receiver or uid not in existing)}
        for uid, column in links.items():
            wanted[uid] = column.named(self._create(link_columns("", column), key=False))
            attributes[uid] = attributes[uid].model_copy(update={"column": wanted[uid]})
            if uid in existing:
                execute(f"INSERT INTO {wanted[uid].name} SELECT {SOURCE}, {TARGET} FROM {quote(column.name)}")
        for uid, column in wanted.items():
            if uid in changes and step.entity:
                self.cells.write(step.entity, changes[uid], name, column)
        if receiver:
            delete_withdrawn(self.cells.pending, receiver, name, [wanted[uid] for uid in links])
            write_records(self.cells.pending, receiver, name, wanted)
        for uid, column in wanted.items():
            if uid in links:
                self._index(column.name, SOURCE, TARGET)
            elif column.shape.type == "reference":
                self._index(name, column.name)
        return step.after.model_copy(update={"name": name, "attributes": attributes})

    def _create(self, columns: Iterable[Column], *, key: bool) -> str:
        name, quote = f"rehearsal_{secrets.token_hex(8)}", connection.ops.quote_name
        fields = [each for each in stored_rows(name, columns).model._meta.fields if not each.primary_key]
        definitions = ["id bigint PRIMARY KEY"] * key + [
            f"{quote(each.column)} {each.db_type(connection)}" for each in fields
        ]
        execute(f"CREATE TEMPORARY TABLE {name} ({', '.join(definitions)})")
        self.created.append(name)
        return name

    def _index(self, table: str, *columns: str) -> None:
        for column in columns:
            execute(f"CREATE INDEX rehearsal_{secrets.token_hex(8)} ON {table} ({connection.ops.quote_name(column)})")
