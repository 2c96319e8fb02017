"""Drops from the log what each entity's `history.keep_days` no longer covers."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from dynmodel.records.automations.retention import prune_firings
from dynmodel.records.changelog.inline_originals import INLINE
from dynmodel.records.changelog.storing import store_values
from dynmodel.records.idempotency.keys import prune_keys
from dynmodel.records.models import Change, PrunedChangeSet
from dynmodel.records.tables import BATCH_SIZE
from dynmodel.schema.document import History
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.state import current_state

#: Takes an entity's changes after some id, and returns how many it has pruned and the id to go on from, if any.
_Step = Callable[[QuerySet[Change], History], tuple[int, int | None]]

#: A load has none of a record's values.
_WITH_VALUES = Q(has_values=True, record_id__isnull=False)


@dataclass(frozen=True)
class Pruned:
    deleted: int
    #: The changes that stay without their values.
    emptied: int


def prune_history() -> Pruned:
    """Each batch is a transaction, so writers and a publish wait for little, and a crash loses no progress.

    A removed entity keeps its changes until it is purged, as it does its records. Raises BusyError.
    """
    uids = [entity.uid for entity in current_state().document.entities]
    deleted = sum(_in_batches(uid, _delete_expired) for uid in uids)
    emptied = sum(_in_batches(uid, _drop_values) for uid in uids)
    PrunedChangeSet.objects.filter(~Exists(Change.objects.filter(change_set=OuterRef("pk")))).delete()
    prune_keys(current_state().document)
    for entity in current_state().document.entities:
        prune_firings(entity)
    return Pruned(deleted, emptied)


def count_newly_due(entity_uid: str, before: History | None, after: History) -> int:
    """How many changes pruning would delete or empty under `after`, and not under `before`."""
    changes = Change.objects.filter(_expired(after) | (Q() if after.keep_days else _WITH_VALUES), entity=entity_uid)
    if before and before.keep_days and after.keep_days > before.keep_days:
        return 0
    return (changes.exclude(_expired(before)) if before else changes).count()


def _expired(history: History) -> Q:
    return Q(occurred_at__lt=timezone.now() - timedelta(days=history.keep_days or History().keep_days))


def _in_batches(entity_uid: str, step: _Step) -> int:
    total = 0
    last: int | None = 0
    while last is not None:
        with writing_rows() as state:
            # Read again for each batch, since a publish may have asked for a longer history meanwhile.
            if (entity_class := state.class_with(entity_uid)) is None:
                break
            changes = Change.objects.filter(entity=entity_uid, id__gt=last).order_by("id")
            count, last = step(changes, entity_class.entity.history)
            total += count
    return total


def _delete_expired(changes: QuerySet[Change], history: History) -> tuple[int, int | None]:
    # Ids follow the clock, so a look at the oldest spares going through an entity's whole log.
    oldest = list(changes.values_list("id", flat=True)[:BATCH_SIZE])
    # An undo has locked what it takes back. That is left for the next time.
    expired = Change.objects.filter(_expired(history), id__in=oldest).select_for_update(skip_locked=True)
    if not (rows := list(expired.values_list("id", "change_set", "is_undone"))):
        return 0, None
    Change.objects.filter(id__in=[key for key, _, _ in rows]).delete()
    remaining = Change.objects.filter(change_set__in={change_set for _, change_set, is_undone in rows if not is_undone})
    incomplete = remaining.values_list("change_set", flat=True).distinct()
    PrunedChangeSet.objects.bulk_create([PrunedChangeSet(id=each) for each in incomplete], ignore_conflicts=True)
    return len(rows), oldest[-1]


def _drop_values(changes: QuerySet[Change], history: History) -> tuple[int, int | None]:
    if history.keep_days:
        return 0, None
    batch = list(changes.filter(_WITH_VALUES).select_for_update(skip_locked=True)[:BATCH_SIZE])
    for change in batch:
        change.before.pop(INLINE, None)
        change.before, change.after = dict.fromkeys(change.before), dict.fromkeys(change.after)
        change.has_values = False
    store_values(batch)
    return len(batch), batch[-1].pk if batch else None
