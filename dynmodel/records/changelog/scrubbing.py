"""Takes out of the log what a purge takes out of the tables. It runs under the purge's lock, before any drop."""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from dynmodel.records.automations.retention import purge_attribute, purge_entities
from dynmodel.records.changelog.converting import convert_logged
from dynmodel.records.changelog.encoding import is_same
from dynmodel.records.changelog.inline_originals import INLINE
from dynmodel.records.changelog.shapes import ShapeReader, Shapes, as_row, shape_sets
from dynmodel.records.changelog.storing import in_batches, store_values
from dynmodel.records.models import Change, ShapeSet
from dynmodel.signals import values_erased
from dynmodel.storage.catalogue import StoredAttribute, Table
from dynmodel.storage.migration.originals import originals_model
from dynmodel.storage.physical import stored_rows
from dynmodel.storage.state import ModelState


def of_entity(entity_uid: str) -> QuerySet[Change]:
    return Change.objects.filter(entity=entity_uid)


def in_trash(entity_uid: str) -> QuerySet[Change]:
    return of_entity(entity_uid).filter(action=Change.Action.DELETE, is_undone=False, has_values=True)


def of_attribute(entity_uid: str, uid: str, stored: StoredAttribute) -> QuerySet[Change]:
    """The changes with a value that a purge takes: any of a retired attribute, or else one from before a conversion."""
    changes = of_entity(entity_uid).filter(_names(uid), record_id__isnull=False, has_values=True)
    return changes if stored.retired else changes.filter(version__lt=stored.originals[-1].until)


def abandoned_originals(entity_uid: str, table: Table) -> QuerySet[Any]:
    """The rows in the table of originals whose records are neither live nor in the trash."""
    assert table.originals_table is not None
    live = stored_rows(table.name, ()).filter(id=OuterRef("record"))
    deleted = in_trash(entity_uid).filter(record_id=OuterRef("record"))
    rows: QuerySet[Any] = originals_model(table.originals_table).objects.filter(~Exists(live), ~Exists(deleted))
    return rows


def scrub_entities(uids: Collection[str], placeholder: str) -> None:
    """Logged links to them get `placeholder` as their target, so their ids are never taken for those of new records."""
    Change.objects.filter(entity__in=uids).delete()
    ShapeSet.objects.filter(entity__in=uids).delete()
    purge_entities(uids)
    for uid in uids:
        values_erased.send(None, entity=uid, keys=None)
    for row, shapes in shape_sets() if uids else ():
        cut = {
            uid: shape.model_copy(update={"target": placeholder})
            for uid, shape in shapes.items()
            if shape.is_link and shape.target in uids
        }
        if cut:
            _reshape(row, shapes | cut)


def scrub_attribute(entity_uid: str, uid: str) -> None:
    purge_attribute(uid)
    values_erased.send(None, entity=entity_uid, keys=None)
    for changes in in_batches(of_entity(entity_uid).filter(_names(uid) | _HAS_INLINE, record_id__isnull=False)):
        for change in changes:
            for values in (change.before, change.after, change.before.get(INLINE, {})):
                values.pop(uid, None)
        _store(changes)
    for row, shapes in shape_sets(entity=entity_uid):
        if shapes.pop(uid, None):
            _reshape(row, shapes)


def scrub_originals(state: ModelState, entity_uid: str, uid: str) -> None:
    """The attribute's values from before a conversion become what the conversions make of them."""
    stored, reader = state.catalogue.tables[entity_uid].attributes[uid], ShapeReader(state)
    changes = of_entity(entity_uid).filter(record_id__isnull=False, has_values=True)
    purge_attribute(uid, stored.originals[-1].until)
    values_erased.send(None, entity=entity_uid, keys=None)
    # A record that was deleted with no value here may be due one of its originals by now.
    is_due = Q(version__lt=stored.originals[-1].until) & (_names(uid) | Q(action=Change.Action.DELETE))
    for batch in in_batches(changes.filter(is_due | _HAS_INLINE)):
        before, after = (convert_logged(reader, uid, stored, batch, side) for side in ("before", "after"))
        for change in batch:
            _replace_values(change, uid, before[change.pk].value, after[change.pk].value)
        _store(batch)
    for row, shapes in shape_sets(entity=entity_uid):
        if uid in shapes:
            _reshape(row, shapes | {uid: stored.column.shape})


_HAS_INLINE = Q(action=Change.Action.DELETE, before__has_key=INLINE)


def _names(uid: str) -> Q:
    return Q(before__has_key=uid) | Q(after__has_key=uid)


def _replace_values(change: Change, uid: str, before: Any, after: Any) -> None:
    for values in (change.before, change.after, change.before.get(INLINE, {})):
        values.pop(uid, None)
    if change.action == Change.Action.UPDATE:
        if not is_same(before, after):
            change.before[uid], change.after[uid] = before, after
    elif change.action == Change.Action.DELETE:
        change.before |= {} if before is None else {uid: before}
    elif after is not None:
        change.after[uid] = after


def _store(changes: list[Change]) -> None:
    """An update that no longer changes anything goes."""
    empty = {change.pk for change in changes if change.action == Change.Action.UPDATE and not change.after}
    Change.objects.filter(id__in=empty).delete()
    store_values([change for change in changes if change.pk not in empty])


def _reshape(row: ShapeSet, shapes: Shapes) -> None:
    ShapeSet.objects.filter(id=row.pk).update(**as_row(shapes))
