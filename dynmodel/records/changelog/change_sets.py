"""Change sets as one user may see them: the recent ones, and those that are in the trash."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Max, Min, Q, QuerySet

from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import AUTOMATION_SOURCE, Change
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.state import ModelState

IN_TRASH = Q(action=Change.Action.DELETE, is_undone=False, has_values=True)
#: How many changes one query looks at in the search for change sets.
_WINDOW = 1000
_BY_HAND = ~Q(source=AUTOMATION_SOURCE)


class Kind(NamedTuple):
    """What decides who may take a change back."""

    entity_class: EntityClass
    action: str
    is_side_effect: bool
    #: Whether automations have made all of them, so that they go with the write which set those off.
    is_automated: bool = False


@dataclass
class Part:
    """The changes of one kind in a change set."""

    kind: Kind
    records: int
    #: The id of one of the records. A bulk load has none.
    key: int | None
    is_undone: bool


@dataclass
class ChangeSet:
    id: UUID
    occurred_at: datetime
    actor: str | None
    source: str
    is_undo: bool
    #: The number of the model's version at the time.
    version: int
    #: What was asked for comes before its side effects.
    parts: list[Part] = field(default_factory=list)

    @property
    def pending(self) -> list[Kind]:
        return [part.kind for part in self.parts if not part.is_undone]


def newest_change_sets(changes: QuerySet[Change], before: int | None, size: int) -> tuple[list[UUID], int | None]:
    """A page of the change sets that have one of `changes`, and the `before` of the next page if there is one.

    Grouping would read the whole log for every page, so this walks back from `before` only as far as it must.
    """
    found: dict[UUID, int] = {}
    passed: set[UUID] = set()
    rows, position = changes.order_by("-id").values_list("change_set", "id"), before
    while len(found) <= size:
        older = rows if position is None else rows.filter(id__lt=position)
        window = list(older.exclude(change_set__in=[*found, *passed])[:_WINDOW])
        newest = dict(reversed(window))
        if before is not None:
            # Change sets may interleave. Each belongs to the page that has its newest change.
            shown = changes.filter(change_set__in=list(newest), id__gte=before)
            passed.update(shown.values_list("change_set", flat=True).distinct())
        found |= {key: newest[key] for key, _sequence in window if key not in passed}
        if len(window) < _WINDOW:
            break
        position = window[-1][1]
    page = list(found)[:size]
    return page, found[page[-1]] if len(found) > size else None


def summarise(reader: ChangeReader, ids: Collection[UUID], only: Q | None = None) -> list[ChangeSet]:
    """In the order of `ids`. One in which the user may see nothing is left out."""
    changes = reader.changes().filter(only or Q(), change_set__in=ids)
    groups = changes.values("change_set", "entity", "action", "is_side_effect").annotate(
        records=Count("record_id", distinct=True),
        key=Min("record_id"),
        pending=Count("id", filter=Q(is_undone=False)),
        undoing=Count("undoes"),
        newest=Max("id"),
        at=Max("occurred_at"),
        number=Min("version"),
        by=Max("actor"),
        through=Max("source", filter=_BY_HAND),
    )
    loaded: dict[tuple[UUID, str], int] = {}
    for key, entity, after in changes.filter(action=Change.Action.LOAD).values_list("change_set", "entity", "after"):
        loaded[key, entity] = loaded.get((key, entity), 0) + after["count"]
    found: dict[UUID, ChangeSet] = {}
    for row in sorted(groups, key=lambda row: (not row["through"], row["is_side_effect"], row["newest"])):
        key, entity_class = row["change_set"], reader.access.state.class_with(row["entity"])
        assert entity_class is not None
        source = row["through"] or AUTOMATION_SOURCE
        each = found.setdefault(key, ChangeSet(key, row["at"], row["by"], source, bool(row["undoing"]), row["number"]))
        records = loaded.get((key, row["entity"]), 0) if row["action"] == Change.Action.LOAD else row["records"]
        kind = Kind(entity_class, row["action"], row["is_side_effect"], not row["through"])
        each.parts.append(Part(kind, records, row["key"], is_undone=not row["pending"]))
    return [found[key] for key in ids if key in found]


def pending_kinds(state: ModelState, change_set: UUID, only: Q | None = None) -> list[Kind]:
    """What an undo would take back, whoever may see it. It is for deciding about rights, and not for showing."""
    changes = Change.objects.filter(only or Q(), change_set=change_set, is_undone=False)
    rows = changes.values_list("entity", "action", "is_side_effect").annotate(by_hand=Count("id", filter=_BY_HAND))
    return [
        Kind(found, action, is_side, not (by_hand or only))
        for uid, action, is_side, by_hand in sorted(rows)
        if (found := state.class_with(uid))
    ]


def fingerprints(change_set: UUID) -> list[str]:
    """Which records a change set has written and, for an update, which attributes. They are for comparing only."""
    changes = Change.objects.filter(change_set=change_set)
    updates = changes.filter(action=Change.Action.UPDATE).values_list("entity", "record_id", "after")
    others = changes.exclude(action=Change.Action.UPDATE).values_list("entity", "record_id", "action")
    return sorted([*(f"{uid}/{key}/{sorted(after)}" for uid, key, after in updates.iterator()), *map(str, others)])
