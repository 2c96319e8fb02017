"""A numbered attribute that moves takes its counters along, so the number of a deleted record is not given again."""

from collections.abc import Iterator

from dynmodel.schema.document import Attribute
from dynmodel.storage.counters import read_counters, store_counters
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.creating.entity_fills import plan_fills
from dynmodel.storage.migration.fills import Fill
from dynmodel.storage.migration.planning import Migration


def carry_counters(migration: Migration, cells: Cells) -> None:
    """From each attribute that a fill reads, if both have the same `default_formula`."""
    for attribute, fill in _fills(migration, cells):
        for _, source in migration.state.document.attributes():
            if source.default_formula == attribute.default_formula and source.uid in fill.uids_read:
                own, theirs = read_counters(attribute.uid), read_counters(source.uid)
                store_counters(attribute.uid, {key: last for key, last in theirs.items() if last > own.get(key, 0)})


def _fills(migration: Migration, cells: Cells) -> Iterator[tuple[Attribute, Fill]]:
    for plan in plan_fills(migration, cells.fills):
        given = (each for each in plan.entity.all_attributes if each.default_formula and each.uid in plan.values)
        yield from ((each, plan.values[each.uid]) for each in given)
    for entity, change in ((step.entity, each) for step in migration.tables.values() for each in step.attributes):
        attribute = change.rules.attribute
        is_due = attribute.default_formula and attribute.fill
        if entity and is_due and not cells.fill_problem(entity, change) and (fill := cells.fill_of(entity, change)):
            yield attribute, fill
