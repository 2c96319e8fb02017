"""An entity's `locked`, which keeps a record and its inline children as they are."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.errors import ProtectedRecordError
from dynmodel.records.access import Access
from dynmodel.records.names import record_names
from dynmodel.records.rules.lock_plans import Mode
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.tables import batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.formulas.tree import Read, Rollup, walk
from dynmodel.schema.names import humanise
from dynmodel.schema.scope import KEY_UID, reverse_name
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.formulas import Givens
from dynmodel.storage.state import ModelState


class RecordLockedError(ProtectedRecordError):
    pass


@dataclass(frozen=True)
class Lock:
    """The record for which `locked` holds."""

    entity_class: EntityClass
    key: int

    def explain(self, access: Access) -> str:
        """Names only what the user may see."""
        entity_class, key = self.entity_class, self.key
        if not (access.may("view", entity_class.entity) and access.seen_among(entity_class, [key])):
            return _("A record that you may not see is locked.")
        values = {"name": record_names(access, entity_class, [key])[key], "causes": ", ".join(self._causes(access))}
        return (
            _("“%(name)s” is locked because of its %(causes)s.") if values["causes"] else _("“%(name)s” is locked.")
        ) % values

    def refusal(self, access: Access) -> RecordLockedError:
        consequence = _("A locked record and its inline rows cannot be changed or deleted.")
        return RecordLockedError(f"{self.explain(access)} {consequence}")

    def _causes(self, access: Access) -> list[str]:
        entity_class, causes = self.entity_class, dict[str, None]()
        tree = entity_class.condition(str(entity_class.entity.locked), "locked").tree
        for node in reversed(list(walk(tree))):
            if not isinstance(node, Read | Rollup) or node.place.row:
                continue
            member = (*node.place.via, *((node.member,) if isinstance(node, Read) else node.hops))[0]
            if member.is_reverse:
                if access.may("view", member.owner):
                    causes[humanise(reverse_name(member.owner, member.attribute)).lower()] = None
            elif member.attribute.uid != KEY_UID and access.may_see(each := entity_class.fields[member.attribute.name]):
                causes[self._with_value(each)] = None
        return list(causes)

    def _with_value(self, field: AttributeField) -> str:
        label = str(capfirst(field.field.verbose_name))
        if field.attribute.type == "boolean":
            return _("setting “%(label)s”") % {"label": label}
        if field.attribute.type != "enum":
            return label
        value = self.entity_class.model.objects.filter(pk=self.key).values_list(field.name, flat=True).first()
        return label if value is None else f"{label} ({dict(field.field.flatchoices).get(value, value)})"


def parent_links(state: ModelState, entity_class: EntityClass) -> list[AttributeField]:
    """The inline references through which a record can come to be locked."""
    known = vars(entity_class)
    if "_parent_links" not in known:

        def can_lock(field: AttributeField, seen: set[EntityClass]) -> bool:
            parent = state.classes.get(str(field.attribute.to)) if field.attribute.inline else None
            if parent is None or parent in seen:
                return False
            seen.add(parent)
            return bool(parent.entity.locked) or any(can_lock(link, seen) for link in parent.fields.values())

        known["_parent_links"] = [each for each in entity_class.fields.values() if can_lock(each, set())]
    return known["_parent_links"]  # type: ignore[no-any-return]


def is_lockable(state: ModelState, entity_class: EntityClass) -> bool:
    return bool(entity_class.entity.locked or parent_links(state, entity_class))


def find_locks(
    state: ModelState,
    givens: Givens,
    entity_class: EntityClass,
    keys: Iterable[int],
    write: WriteTransaction | None = None,
) -> dict[int, Lock]:
    """For each of the records that is locked: its own lock, or that of a record of which it is an inline child.

    With `write`, whose caller holds the records' own row locks, the answer stays true until it ends.
    """
    found: dict[int, Lock] = {}
    if not is_lockable(state, entity_class) or (write and write.passes_locks):
        return found
    # By entity and id: the records to test, each with those of `keys` that it would lock.
    level: dict[EntityClass, dict[int, set[int]]] = {entity_class: {key: {key} for key in keys}}
    seen: dict[tuple[EntityClass, int], set[int]] = defaultdict(set)
    while level:
        above: dict[EntityClass, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for owner, records in level.items():
            untested = [key for key in records if not (write and (owner, key) in write.opened)]
            if write and (seen or owner is not entity_class):
                RowLocks(state, owner).lock(owner.entity.name, untested, Mode.SHARE)
            links = parent_links(state, owner)
            for key, is_locked, parents in _read(owner, untested, givens, links):
                below = records[key] - seen[owner, key]
                seen[owner, key] |= below
                if is_locked:
                    found.update({each: Lock(owner, key) for each in below if each not in found})
                elif below:
                    for link, parent in zip(links, parents, strict=True):
                        if parent is not None:
                            above[state.classes[str(link.attribute.to)]][parent] |= below
        level = above
    return found


def _read(
    entity_class: EntityClass, keys: Collection[int], givens: Givens, links: list[AttributeField]
) -> Iterable[tuple[int, bool, list[Any]]]:
    condition = entity_class.entity.locked
    tests = [entity_class.condition(condition, "locked").holds(givens)] if condition else []
    rows = entity_class.model.objects.values_list("pk", *(each.field.attname for each in links), *tests)
    for batch in batched(keys):
        for key, *values in rows.filter(pk__in=batch):
            yield key, bool(condition and values[-1]), values[: len(links)]


def lock_of(access: Access, entity_class: EntityClass, key: int) -> Lock | None:
    """For showing a record."""
    return find_locks(access.state, access.givens, entity_class, [key]).get(key)


def require_unlocked(write: WriteTransaction, entity_class: EntityClass, keys: Iterable[int]) -> None:
    """Raises RecordLockedError. The caller holds the records' row locks, and has not changed them yet."""
    for lock in find_locks(write.state, write.givens, entity_class, keys, write).values():
        raise lock.refusal(write.access)


def require_open_parents(
    write: WriteTransaction, entity_class: EntityClass, records: Collection[Mapping[str, Any]]
) -> None:
    """For records that are about to get these values, by attribute uid. Raises RecordLockedError."""
    for link in parent_links(write.state, entity_class):
        if keys := {key for values in records if (key := values.get(link.attribute.uid)) is not None}:
            parent = write.state.classes[str(link.attribute.to)]
            RowLocks(write.state, parent).lock(parent.entity.name, keys, Mode.SHARE)
            require_unlocked(write, parent, keys)
