"""Which related records a write must lock, so that what its formulas read stays true until it commits.

A record that a condition reaches along links is share-locked: it cannot change, and other writers may still read it.
A list of the records that point at one has no row to lock, so that record stands for the list. It is locked
exclusively where another writer could be changing the list while reading this write's records in turn.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

from dynmodel.records.automations.programs import EntityAutomations
from dynmodel.schema.document import Grant
from dynmodel.schema.formulas.tree import Node, Read, Rollup, walk
from dynmodel.schema.scope import Member
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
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
    # An automation judges the parent around a write to its rows. Two that began with a shared lock would deadlock.
    for link, _parent in EntityAutomations.of(state, entity_class).parent_links:
        lock((Member(link.entity, link.attribute),), Mode.EXCLUSIVE)
    return plan


def _paths(state: ModelState, entity_class: EntityClass) -> set[Path]:
    paths = {path for text, key in _conditions(entity_class) for path in _followed_by(entity_class, text, key)}
    for each in entity_class.fields.values():
        parent = state.classes.get(str(each.attribute.to))
        if each.attribute.inline and parent and (locked := parent.entity.locked):
            link = Member(each.entity, each.attribute)
            paths |= {(link, *path) for path in ((), *_followed_by(parent, locked, "locked"))}
    for each in entity_class.fields.values():
        if each.attribute.default_formula or each.attribute.on_save:
            paths |= lists_read_by(each)
    return paths - {()}


def lists_read_by(field: AttributeField) -> set[Path]:
    """The paths by which a computed value reads a linked record's list, as `max(order.lines.position) + 1` does.

    Two writers would each miss the other's record there. A value that is only copied from a linked record needs no
    lock: the result is that of this write having come first.
    """
    return {path for path in _followed_in(field.formula.tree) if any(hop.is_reverse for hop in path[1:])}


def computes_from_own_entity(entity_class: EntityClass) -> bool:
    """Whether a `default_formula` or an `on_save` can read other records of the same entity."""
    fields = (each for each in entity_class.fields.values() if each.attribute.default_formula or each.attribute.on_save)
    hops = (hop for each in fields for path in _followed_in(each.formula.tree) for hop in path)
    return any(hop.leads_to == entity_class.entity.name for hop in hops)


def reads_own_entity(state: ModelState, entity_class: EntityClass) -> bool:
    """Whether a write's checks or computed values can read other records of the same entity."""
    if computes_from_own_entity(entity_class):
        return True
    paths = _paths(state, entity_class)
    # A record is also locked with any record of which it is an inline child, however far up.
    children, seen = [entity_class], {entity_class}
    for link in (link for child in children for link in child.fields.values() if link.attribute.inline):
        if (parent := state.classes.get(str(link.attribute.to))) and parent not in seen:
            seen.add(parent)
            children.append(parent)
            paths.update(_followed_by(parent, parent.entity.locked, "locked") if parent.entity.locked else ())
        elif parent is entity_class and any(each.entity.locked for each in seen):
            return True
    return any(hop.leads_to == entity_class.entity.name for path in paths for hop in path)


def _conditions(entity_class: EntityClass) -> Iterator[tuple[str, str]]:
    entity = entity_class.entity
    yield from ((rule.check, "rules") for rule in entity.rules)
    if entity.locked:
        yield entity.locked, "locked"
    grants = (*entity.permissions.add, *entity.permissions.change, *entity.permissions.delete)
    yield from ((grant.where, "permissions") for grant in grants if isinstance(grant, Grant))


def _followed_by(entity_class: EntityClass, text: str, key: str) -> Iterator[Path]:
    return _followed_in(entity_class.condition(text, key).tree)


def _followed_in(tree: Node) -> Iterator[Path]:
    rows: dict[int, Path] = {0: ()}
    for node in walk(tree):
        if isinstance(node, Rollup):
            rows[node.row] = (*rows[node.place.row], *node.place.via, *node.hops)
            yield rows[node.row]
        elif isinstance(node, Read):
            yield *rows[node.place.row], *node.place.via
