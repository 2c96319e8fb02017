"""The log as one user may see it: nothing that the records themselves would not show them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from uuid import UUID

from django.db.models import F, Q, QuerySet

from dynmodel.records.access import Access
from dynmodel.records.changelog.encoding import Values, decode
from dynmodel.records.changelog.horizon import settled_sequence
from dynmodel.records.changelog.shapes import ShapeReader, Shapes
from dynmodel.records.changelog.visibility import RowVisibility
from dynmodel.records.models import Change
from dynmodel.records.tables import StoredTable
from dynmodel.schema.conversions import Shape
from dynmodel.schema.types import TYPES
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass


def newest_first(*parts: QuerySet[Change]) -> QuerySet[Change]:
    """The changes of all the parts, each of which is found by its own index."""
    first, *others = (part.order_by().values("id") for part in parts)
    # No index has this order. For a short page, PostgreSQL would otherwise walk the whole log from its end.
    return Change.objects.filter(id__in=first.union(*others, all=True)).order_by((F("id") + 0).desc())


class ChangeReader:
    def __init__(self, access: Access) -> None:
        self.access = access
        self.shapes = ShapeReader(access.state)
        self._visibility = RowVisibility.of(access)
        self._fields: dict[str, dict[str, AttributeField]] = {}

    def fields(self, entity_class: EntityClass) -> dict[str, AttributeField]:
        """By uid: the stored attributes that the user may see."""
        uid = entity_class.entity.uid
        if uid not in self._fields:
            stored = StoredTable.of(entity_class).fields
            self._fields[uid] = {key: each for key, each in stored.items() if self.access.may_see(each)}
        return self._fields[uid]

    def changes(self, entity_class: EntityClass | None = None) -> QuerySet[Change]:
        """Those of one entity, or of all. An update of only hidden or retired attributes is left out."""
        classes = [entity_class] if entity_class else self.access.state.classes.values()
        whole, partly = [], []
        for each in (each for each in classes if self.access.may("view", each.entity)):
            if limits := self._visibility.of_known_record(each) & self._shows_something(each):
                partly.append(Q(entity=each.entity.uid) & limits)
            else:
                whole.append(each.entity.uid)
        return Change.objects.filter(Q(Q(entity__in=whole), *partly, _connector=Q.OR))

    def _shows_something(self, entity_class: EntityClass) -> Q:
        fields = self.fields(entity_class)
        partial = [each for each in fields.values() if each.is_many and self.access.hides_links(each)]
        plain = [uid for uid, each in fields.items() if each not in partial]
        if len(plain) == len(StoredTable.of(entity_class).shapes):
            return Q()
        ways = [~Q(action=Change.Action.UPDATE), *map(self._visibility.changes_known_links, partial)]
        return Q(*ways, *([Q(after__has_any_keys=plain)] if plain else []), _connector=Q.OR)

    def values(self, change: Change) -> tuple[Values, Values]:
        """Those before and after, without hidden attributes and without a `many`'s links to hidden records."""
        fields, then = self.fields(self.entity_class(change)), self.shapes[change.shape_set_id]
        before, after = ({uid: side[uid] for uid in fields if uid in side} for side in (change.before, change.after))
        for uid, target in self._hiding_targets(change, then) if change.has_values else ():
            for side in (side for side in (before, after) if side.get(uid)):
                side[uid] = sorted(self._visibility.known_among(target, side[uid])) or None
            if uid in fields and before.get(uid) == after.get(uid):
                before.pop(uid, None)
                after.pop(uid, None)
        return before, after

    def prefetch(self, changes: Iterable[Change]) -> None:
        """Finds out for a page at once which of the linked records are hidden."""
        linked: dict[EntityClass, set[int]] = defaultdict(set)
        for change in changes:
            for uid, target in self._hiding_targets(change, self.shapes[change.shape_set_id]):
                linked[target].update(change.before.get(uid) or (), change.after.get(uid) or ())
        for target, keys in linked.items():
            self._visibility.known_among(target, keys)

    def _hiding_targets(self, change: Change, then: Shapes) -> Iterator[tuple[str, EntityClass]]:
        for uid in (change.before | change.after).keys() & then.keys() if change.record_id is not None else ():
            target = self.access.state.class_with(str(then[uid].target)) if then[uid].type == "many" else None
            if target and self.access.row_limits(target.entity.name) is not None:
                yield uid, target

    def of_change_set(self, change_set: UUID) -> QuerySet[Change]:
        return self.changes().filter(change_set=change_set).order_by("id")

    def history(self, entity_class: EntityClass, key: int) -> QuerySet[Change]:
        """Newest first, with the bulk load that brought the record, if one did."""
        changes = self.changes(entity_class)
        own = changes.filter(record_id=key)
        loads = changes.filter(record_id=None, after__first__lte=key, after__last__gte=key)
        if (load := loads.values_list("id", flat=True).first()) and not own.filter(
            action=Change.Action.CREATE
        ).exists():
            return newest_first(own, loads.filter(id=load))
        return own.order_by("-id")

    def last_edit(self, entity_class: EntityClass, key: int, field: AttributeField | None = None) -> Change | None:
        """The newest change that gave the record a value, or gave it one for this attribute."""
        edits = self.history(entity_class, key).filter(action__in=[Change.Action.CREATE, Change.Action.UPDATE])
        return (edits.filter(after__has_any_keys=[field.attribute.uid]) if field else edits).first()

    def feed(self, after: int, entity_class: EntityClass | None = None) -> QuerySet[Change]:
        """Oldest first. It ends before the first change that may still be committed."""
        changes = self.changes(entity_class).filter(id__gt=after).order_by("id")
        settled = settled_sequence()
        return changes if settled is None else changes.filter(id__lte=settled)

    def entity_class(self, change: Change) -> EntityClass:
        """For a change that one of the queries above has given."""
        found = self.access.state.class_with(change.entity)
        assert found is not None
        return found

    def dump_all(self, changes: Sequence[Change]) -> list[dict[str, Any]]:
        self.prefetch(changes)
        return list(map(self.dump, changes))

    def dump(self, change: Change) -> dict[str, Any]:
        entity_class = self.entity_class(change)
        has_values = change.has_values and change.action != Change.Action.LOAD
        before, after = self.values(change) if has_values else ({}, {})
        return {
            "sequence": change.pk,
            "change_set": str(change.change_set),
            "occurred_at": TYPES["datetime"].dump(change.occurred_at),
            "actor": change.actor,
            "source": change.source,
            "entity": entity_class.entity.name,
            "id": change.record_id,
            "action": change.action,
            "before": self._dump(change, before),
            "after": self._dump(change, after),
        }

    def _dump(self, change: Change, values: Values) -> dict[str, Any]:
        if not values:
            return {}
        entity_class, then = self.entity_class(change), self.shapes[change.shape_set_id]
        now = StoredTable.of(entity_class).shapes
        return {
            each.attribute.name: _as_json(values[uid], then[uid], now[uid])
            for uid, each in self.fields(entity_class).items()
            if uid in values
        }


def _as_json(logged: Any, then: Shape, now: Shape) -> Any:
    """In the type that it had. An enum value that still exists has today's name."""
    if then.type == "enum" and then.family == now.family and logged in now.names_by_code:
        return now.names_by_code[logged]
    return [] if logged is None and then.type == "many" else then.dump(decode(logged, then))
