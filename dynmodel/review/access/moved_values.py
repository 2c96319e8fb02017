"""Findings on values that a reshape moves to where more users can see them."""

from collections.abc import Iterator

from dynmodel.review.access.comparison import Comparison
from dynmodel.review.access.policy import EVERYTHING, Groups, Policy
from dynmodel.review.access.widening import ACCESS_WIDENS
from dynmodel.schema import Attribute, Entity, Finding, Severity
from dynmodel.schema.document import group_of
from dynmodel.schema.formulas.tree import FIRST, Rollup, walk
from dynmodel.schema.names import in_words
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.creating.entity_fills import plan_fills
from dynmodel.storage.migration.creating.names import naming_attribute
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.physical import stored_rows

#: An entity, an attribute that gets values, the uids of those that they come from, and in how many records at most.
_Move = tuple[Entity, Attribute, set[str], int]


def check_moved_values(comparison: Comparison, cells: Cells) -> Iterator[Finding]:
    """It compares only whether a member sees none, some or all of the records. Two conditions count as alike."""
    live = {each.uid: (entity, each) for entity, each in comparison.migration.state.document.attributes()}
    found: dict[str, Finding] = {}
    for entity, attribute, uids, rows in _moves(comparison.migration, cells):
        gaining = {
            group
            for groups in (comparison.users if rows else ())
            for uid in uids & live.keys()
            if _sight(comparison.after, entity, attribute, groups) > _sight(comparison.before, *live[uid], groups)
            for group in groups.intersection(map(group_of, entity.permissions.granting("view")))
        }
        if gaining:
            message = (
                f"Members of {in_words(gaining)} would see values in {entity.name}.{attribute.name} that are hidden "
                "from them where they come from."
            )
            details = {"severity": Severity.CONFIRM, "rows": rows}
            found[attribute.uid] = Finding.about([entity, attribute], ACCESS_WIDENS, message, "fill", **details)
    yield from found.values()


def _sight(policy: Policy, entity: Entity, attribute: Attribute, groups: Groups) -> int:
    """0 for no record, 1 for some, and 2 for all."""
    if attribute.permissions.view is not None and groups.isdisjoint(attribute.permissions.view):
        return 0
    reach = policy.reach(entity.name, "view", groups)
    return bool(reach) + (reach >= EVERYTHING)


def _moves(migration: Migration, cells: Cells) -> Iterator[_Move]:
    receivers = cells.pending.changed()

    def into_list(link: Attribute, uids: set[str]) -> Iterator[_Move]:
        receiver = receivers.get(migration.layout.uid_of(str(link.to))) if link.create_missing else None
        if receiver and (name := naming_attribute(receiver.entity)):
            yield receiver.entity, name, uids, receiver.count - receiver.filled

    for plan in plan_fills(migration, cells.fills):
        for attribute in plan.entity.attributes if plan.entity.uid in receivers else ():
            if fill := plan.values.get(attribute.uid):
                yield plan.entity, attribute, fill.uids_read, receivers[plan.entity.uid].filled
                yield from into_list(attribute, fill.uids_read)
    for entity, change in ((step.entity, each) for step in migration.tables.values() for each in step.attributes):
        if entity is None or not change.fresh or cells.fill_problem(entity, change):
            continue
        attribute, fill = change.rules.attribute, cells.fill_of(entity, change)
        yield from into_list(attribute, {attribute.uid, *(fill.uids_read if fill else ())})
        if fill and any(isinstance(node, Rollup) and node.function == FIRST for node in walk(fill.program.tree)):
            yield entity, attribute, fill.uids_read, stored_rows(fill.table, ()).count()
