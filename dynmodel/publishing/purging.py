"""Drops retired data, from the tables and from the change log."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from django.db import DatabaseError
from pydantic import BaseModel, ConfigDict

from dynmodel.errors import NotFoundError
from dynmodel.publishing.consent import Consent, accepted_rows, unconfirmed
from dynmodel.publishing.publisher import ConfirmationRequiredError, database_refusal
from dynmodel.records.admin_log import admin_entries
from dynmodel.records.changelog import scrubbing
from dynmodel.records.files import delete_on_commit, folders_in_use
from dynmodel.records.idempotency.keys import forget_values
from dynmodel.schema import Finding, Severity
from dynmodel.schema.names import counted, quote
from dynmodel.storage.catalogue import Catalogue, Column, StoredAttribute, Table
from dynmodel.storage.files import uploads_folder
from dynmodel.storage.locks import changing_tables
from dynmodel.storage.migration.creating import provenance
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.dropping import drop_column, drop_table
from dynmodel.storage.migration.originals import count_originals, delete_slots
from dynmodel.storage.models import ActiveModel
from dynmodel.storage.physical import filled_values, stored_rows
from dynmodel.storage.state import ModelState, read_consistently

_FILES = "files"
#: The target of a link whose entity is purged. Its ids must never be taken for those of new records.
_GONE = "!purged"


class RetiredData(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    #: `originals` are the values that a live attribute had before it was converted or filled.
    kind: Literal["entity", "attribute", "originals", "files"]
    entity: str | None = None
    attribute: str | None = None
    #: How many records, values or files there are.
    rows: int
    #: How many changes in the records' history go with it, or lose a value.
    changes: int = 0
    message: str


@dataclass(frozen=True)
class _Item:
    shown: RetiredData
    table_uid: str = ""
    attribute_uid: str = ""


def list_retired() -> list[RetiredData]:
    return read_consistently(lambda state: [item.shown for item in _items(state.catalogue)])


def purge(confirm: Consent = False) -> list[RetiredData]:
    """Drops the items whose ids are in `confirm`, or all of them for True, and returns those. It cannot be undone.

    With nothing confirmed it raises ConfirmationRequiredError, whose findings list what there is. It does so too,
    and drops nothing, if an item has outgrown its Confirmation.
    """
    try:
        with changing_tables() as state:
            items = {item.shown.id: item for item in _items(state.catalogue)}
            if items and not confirm:
                raise PurgeConfirmationError([_as_finding(item.shown) for item in items.values()])
            wanted = list(items if confirm is True else accepted_rows(confirm))
            if unknown := [key for key in wanted if key not in items]:
                raise NotFoundError(f"Nothing retired has the id {quote(unknown[0])}, so nothing was purged.")
            if grown := unconfirmed((_as_finding(items[key].shown) for key in wanted), confirm):
                raise PurgeConfirmationError(grown)
            if wanted:
                _drop([items[key] for key in wanted], state)
            return [items[key].shown for key in wanted]
    except DatabaseError as error:
        raise database_refusal(error) from error


class PurgeConfirmationError(ConfirmationRequiredError):
    preamble = "A purge cannot be undone, so it must be confirmed."


def _as_finding(data: RetiredData) -> Finding:
    return Finding(code="RETIRED_DATA", severity=Severity.CONFIRM, **data.model_dump(exclude={"kind", "changes"}))


def _items(catalogue: Catalogue) -> Iterator[_Item]:
    database = Database(catalogue)
    for table_uid, table in catalogue.tables.items():
        is_sound = database.is_sound(table)
        if table.retired:
            yield _entity_item(table_uid, table, is_sound)
            continue
        for uid, stored in table.attributes.items():
            if stored.retired or stored.originals:
                yield _attribute_item(table_uid, table, uid, is_sound)
        if is_sound and table.originals_table:
            yield from _abandoned_originals(table_uid, table)
    if unused := _unused_folders(catalogue):
        message = f"{counted(len(unused), 'uploaded file')} that no record has any more, even in its history."
        yield _Item(RetiredData(id=_FILES, kind="files", rows=len(unused), message=message))


def _entity_item(table_uid: str, table: Table, is_sound: bool) -> _Item:
    rows = stored_rows(table.name, ()).count() if is_sound else 0
    message = f"The removed entity {table.entity}, with {counted(rows, 'record')}."
    if changes := scrubbing.of_entity(table_uid).count():
        deleted = scrubbing.in_trash(table_uid).count()
        trash = f", and so does its trash of {counted(deleted, 'record')}" if deleted else ""
        message += f" Its history of {counted(changes, 'change')} goes too{trash}."
    shown = RetiredData(
        id=f"entity:{table_uid}", kind="entity", entity=table.entity, rows=rows, changes=changes, message=message
    )
    return _Item(shown, table_uid)


def _attribute_item(table_uid: str, table: Table, uid: str, is_sound: bool) -> _Item:
    stored = table.attributes[uid]
    rows = _count_values(table, stored) if is_sound else 0
    what = "The retired attribute" if stored.retired else "What was set aside when a publish rewrote"
    message = f"{what} {table.entity}.{stored.attribute}, with {counted(rows, 'value')}."
    if changes := scrubbing.of_attribute(table_uid, uid, stored).count():
        fate = "go too" if stored.retired else "are converted for good"
        message += f" Its values in {counted(changes, 'change')} in the history and the trash {fate}."
    kind: Literal["attribute", "originals"] = "attribute" if stored.retired else "originals"
    shown = RetiredData(
        # An id that was listed before more was set aside must not confirm that too.
        id=f"{kind}:{table_uid}:{uid}:{len(stored.originals) + stored.retired}",
        kind=kind,
        entity=table.entity,
        attribute=stored.attribute,
        rows=rows,
        changes=changes,
        message=message,
    )
    return _Item(shown, table_uid, uid)


def _abandoned_originals(table_uid: str, table: Table) -> Iterator[_Item]:
    if rows := scrubbing.abandoned_originals(table_uid, table).filter(value__isnull=False).count():
        message = (
            f"What was set aside for deleted records of {table.entity} that are no longer in the trash, "
            f"with {counted(rows, 'value')}."
        )
        shown = RetiredData(
            id=f"deleted:{table_uid}", kind="originals", entity=table.entity, rows=rows, message=message
        )
        yield _Item(shown, table_uid)


def _count_values(table: Table, stored: StoredAttribute) -> int:
    return count_originals(table, stored) + (filled_values(table.name, stored.column, 0)[0] if stored.retired else 0)


def _unused_folders(catalogue: Catalogue) -> set[str]:
    """An upload holds the writers' lock, so under the purge's own none can be on its way into a record."""
    folders = {each.name for each in uploads_folder().glob("[0-9a-f]" * 32)}
    in_use = folders_in_use(catalogue) if folders else None
    return set() if in_use is None else folders - in_use


def _scrub(items: list[_Item], state: ModelState) -> None:
    """Conversions come first, since they may read names and originals that the other items take."""
    tables = state.catalogue.tables
    for item in items:
        if item.shown.kind == "originals" and item.attribute_uid:
            scrubbing.scrub_originals(state, item.table_uid, item.attribute_uid)
    for item in items:
        if item.shown.kind == "attribute":
            scrubbing.scrub_attribute(item.table_uid, item.attribute_uid)
        elif item.shown.kind == "originals" and not item.attribute_uid:
            scrubbing.abandoned_originals(item.table_uid, tables[item.table_uid]).delete()
        elif item.shown.kind == "entity":
            for entries in admin_entries(tables[item.table_uid].name):
                entries.delete()
    scrubbing.scrub_entities({item.table_uid for item in items if item.shown.kind == "entity"}, _GONE)


def _drop(items: list[_Item], state: ModelState) -> None:
    tables, purged, database = dict(state.catalogue.tables), dict(state.catalogue.purged), Database(state.catalogue)
    doomed = _unused_folders(state.catalogue)
    _scrub(items, state)
    forget_values()
    for item in items:
        if item.shown.kind in ("entity", "attribute"):
            provenance.forget_digests(item.table_uid)
        if item.shown.kind == "entity":
            provenance.forget_entity(item.table_uid)
            table = tables.pop(item.table_uid)
            for name in reversed(table.table_names()):
                drop_table(name)
            purged |= dict.fromkeys((item.table_uid, *table.attributes), state.number)
        elif item.attribute_uid:
            table = tables[item.table_uid]
            attributes = dict(table.attributes)
            stored = attributes.pop(item.attribute_uid)
            _drop_values(table, stored, database)
            if not stored.retired:
                attributes[item.attribute_uid] = StoredAttribute(attribute=stored.attribute, column=stored.column)
            purged[item.attribute_uid] = state.number if stored.retired else stored.originals[-1].until
            tables[item.table_uid] = table.model_copy(update={"attributes": attributes})
            if table.originals_table and not tables[item.table_uid].originals_table:
                drop_table(table.originals_table)
    gone = state.catalogue.tables.keys() - tables.keys()
    catalogue = state.catalogue.model_copy(
        update={"tables": {uid: _without_targets(table, gone) for uid, table in tables.items()}, "purged": purged}
    )
    ActiveModel.objects.update(catalogue=catalogue.as_json(), stamp=uuid.uuid4())
    # Files that only the dropped data had go with it.
    folders = _unused_folders(catalogue) - (set() if any(item.shown.id == _FILES for item in items) else doomed)
    delete_on_commit(folders)


def _drop_values(table: Table, stored: StoredAttribute, database: Database) -> None:
    """The attribute's originals, and its last values too if it is retired."""
    if table.originals_table in database.table_names:
        delete_slots(stored.originals)
    for column in stored.storage():
        if column is stored.column and not stored.retired:
            continue
        if column.is_table:
            drop_table(column.name)
        elif column.name in database.column_names(table.name):
            drop_column(table.name, column.name)


def _without_targets(table: Table, gone: set[str]) -> Table:
    def cut(column: Column) -> Column:
        if column.shape.target not in gone:
            return column
        return column.model_copy(update={"shape": column.shape.model_copy(update={"target": _GONE})})

    attributes = {
        uid: stored.model_copy(
            update={
                "column": cut(stored.column),
                "originals": tuple(each.model_copy(update={"column": cut(each.column)}) for each in stored.originals),
            }
        )
        for uid, stored in table.attributes.items()
    }
    return table.model_copy(update={"attributes": attributes})
