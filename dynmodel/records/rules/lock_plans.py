"""Which related records a write must lock, so that what its conditions read stays true until it commits.

A record that a condition reaches along links is share-locked: it cannot change, and other writers may still read it.
A list of the records that point at one has no row to lock, so that record stands for the list. It is locked
exclusively where another writer could be changing the list while reading this write's records in turn.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

from dynmodel.schema.document import Grant
from dynmodel.schema.formulas.tree import Read, Rollup, walk
from dynmodel.schema.scope import Member
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.state import ModelState

#: The links that lead from the written record to others.
Path = tuple[Member, ...]


class Mode(IntEnum):
    #: The records only lead on to others.
    NONE = 0
    SHARE = 1
    EXCLUSIVE = 2


def lock_plan(state: ModelState, entity_class: EntityClass) -> dict[Path, Mode]:
    """It has the beginnings of each of its paths too."""
    known = vars(entity_class)
    if "_lock_plan" not in known:
        known["_lock_plan"] = _plan(state, entity_class)
    return known["_lock_plan"]  # type: ignore[no-any-return]


def _plan(state: ModelState, entity_class: EntityClass) -> dict[Path, Mode]:
    name, paths, plan = entity_class.entity.name, _paths(state, entity_class), dict[Path, Mode]()

    def lock(path: Path, mode: Mode) -> None:
        for end in range(1, len(path)):
            plan.setdefault(path[:end], Mode.NONE)
        plan[path] = max(mode, plan.get(path, Mode.NONE))

    # A form writes the inline children together with their parent, under the parent's rules.
    rivals = {name} | {owner.entity.name for owner, each in state.links_to(name) if each.attribute.inline}
    reached = {str(hop.leads_to) for path in paths for hop in path}
    for other in (state.classes[each] for each in reached - {name} if each in state.classes):
        for hop in (hop for path in _paths(state, other) for hop in path if hop.leads_to == name):
            rivals.add(other.entity.name)
            if hop.is_reverse:
                # This write changes a list that the other entity's conditions read.
                lock((replace(hop, is_reverse=False),), Mode.SHARE)
    for path in paths:
        for at, hop in enumerate(path):
            if not any(each.is_reverse for each in path[: at + 1]):
                lock(path[: at + 1], Mode.SHARE)
            elif hop.is_reverse and at and not path[at - 1].is_reverse:
                is_contested = any(each.leads_to in rivals for each in path[at:])
                lock(path[:at], Mode.EXCLUSIVE if is_contested else Mode.SHARE)
    return plan


def _paths(state: ModelState, entity_class: EntityClass) -> set[Path]:
    paths = {path for text, key in _conditions(entity_class) for path in _followed_by(entity_class, text, key)}
    for each in entity_class.fields.values():
        parent = state.classes.get(str(each.attribute.to))
        if each.attribute.inline and parent and (locked := parent.entity.locked):
            link = Member(each.entity, each.attribute)
            paths |= {(link, *path) for path in ((), *_followed_by(parent, locked, "locked"))}
    return paths - {()}


def _conditions(entity_class: EntityClass) -> Iterator[tuple[str, str]]:
    entity = entity_class.entity
    yield from ((rule.check, "rules") for rule in entity.rules)
    if entity.locked:
        yield entity.locked, "locked"
    grants = (*entity.permissions.add, *entity.permissions.change, *entity.permissions.delete)
    yield from ((grant.where, "permissions") for grant in grants if isinstance(grant, Grant))


def _followed_by(entity_class: EntityClass, text: str, key: str) -> Iterator[Path]:
    rows: dict[int, Path] = {0: ()}
    for node in walk(entity_class.condition(text, key).tree):
        if isinstance(node, Rollup):
            rows[node.row] = (*rows[node.place.row], *node.place.via, *node.hops)
            yield rows[node.row]
        elif isinstance(node, Read):
            yield *rows[node.place.row], *node.place.via
