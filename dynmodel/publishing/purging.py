"""Drops retired data. It is the only thing in the product that deletes a value which no user has deleted."""

import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from django.db import DatabaseError, transaction
from pydantic import BaseModel, ConfigDict

from dynmodel.errors import NotFoundError
from dynmodel.publishing.consent import Consent, accepted_rows, unconfirmed
from dynmodel.publishing.publisher import ConfirmationRequiredError, database_refusal
from dynmodel.schema import Finding, Severity
from dynmodel.schema.names import counted, quote
from dynmodel.storage.catalogue import Catalogue, Column, StoredAttribute, Table
from dynmodel.storage.files import uploads_folder
from dynmodel.storage.locks import changing_tables
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.dropping import drop_column, drop_table
from dynmodel.storage.migration.originals import count_originals, delete_slots, file_paths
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
    return Finding(code="RETIRED_DATA", severity=Severity.CONFIRM, **data.model_dump(exclude={"kind"}))


def _items(catalogue: Catalogue) -> Iterator[_Item]:
    database = Database(catalogue)
    for table_uid, table in catalogue.tables.items():
        is_sound = database.is_sound(table)
        if table.retired:
            rows = stored_rows(table.name, ()).count() if is_sound else 0
            message = f"The removed entity {table.entity}, with {counted(rows, 'record')}."
            shown = RetiredData(
                id=f"entity:{table_uid}", kind="entity", entity=table.entity, rows=rows, message=message
            )
            yield _Item(shown, table_uid)
            continue
        for uid, stored in table.attributes.items():
            columns = stored.generations if stored.retired else stored.generations[:-1]
            if not columns:
                continue
            rows = _count_values(table, stored) if is_sound else 0
            what = "The retired attribute" if stored.retired else "What was set aside when a publish rewrote"
            kind: Literal["attribute", "originals"] = "attribute" if stored.retired else "originals"
            shown = RetiredData(
                # An id that was listed before more was set aside must not confirm that too.
                id=f"{kind}:{table_uid}:{uid}:{len(columns)}",
                kind=kind,
                entity=table.entity,
                attribute=stored.attribute,
                rows=rows,
                message=f"{what} {table.entity}.{stored.attribute}, with {counted(rows, 'value')}.",
            )
            yield _Item(shown, table_uid, uid)
    if unused := _unused_folders(catalogue):
        message = f"{counted(len(unused), 'uploaded file')} that no record has any more."
        yield _Item(RetiredData(id=_FILES, kind="files", rows=len(unused), message=message))


def _count_values(table: Table, stored: StoredAttribute) -> int:
    return count_originals(table, stored) + (filled_values(table.name, stored.column, 0)[0] if stored.retired else 0)


def _unused_folders(catalogue: Catalogue) -> set[str]:
    """An upload holds the writers' lock, so under the purge's own none can be on its way into a record."""
    folder, database = uploads_folder(), Database(catalogue)
    unused = {each.name for each in folder.glob("[0-9a-f]" * 32)}
    for table in catalogue.tables.values():
        columns = (column for stored in table.attributes.values() for column in stored.generations)
        if unused and any(column.shape.type == "file" for column in columns):
            if not database.is_sound(table):
                return set()
            unused -= {path.partition("/")[0] for path in file_paths(table)}
    return unused


def _drop(items: list[_Item], state: ModelState) -> None:
    tables, purged, database = dict(state.catalogue.tables), dict(state.catalogue.purged), Database(state.catalogue)
    doomed = _unused_folders(state.catalogue)
    for item in items:
        if item.shown.kind == "entity":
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
    for name in folders:
        transaction.on_commit(partial(shutil.rmtree, uploads_folder() / name, ignore_errors=True))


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
