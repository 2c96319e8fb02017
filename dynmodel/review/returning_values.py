"""An attribute that was moved up returns with its own values. This tells where the child's differ by now."""

from collections.abc import Iterator
from contextlib import suppress

from dynmodel.review.samples import shown
from dynmodel.schema import Entity, Finding, Severity
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import FIRST, Rollup, walk
from dynmodel.schema.names import counted
from dynmodel.storage.migration.cells import Cell, Cells
from dynmodel.storage.migration.creating.collecting import Remarks
from dynmodel.storage.migration.creating.entity_fills import retiring
from dynmodel.storage.migration.fills import Fill
from dynmodel.storage.migration.generations import read_generations
from dynmodel.storage.migration.planning import AttributeMigration, Migration


def check_returning_values(migration: Migration, cells: Cells) -> Iterator[Finding]:
    for entity, change in ((step.entity, each) for step in migration.tables.values() for each in step.attributes):
        if entity is None or (fill := _moving_fill(entity, change, migration, cells)) is None:
            continue
        attribute, differing = change.rules.attribute, _differing(change, fill, cells)
        if differing.rows:
            message = (
                f"{entity.name}.{attribute.name} comes back with the values that it had, and in "
                f"{counted(differing.rows, 'record')} they differ from what it was filled from. The record keeps its "
                "own value, and the other is hidden until a restore."
            )
            samples = tuple(
                {"id": it.id, "value": shown(it.source, it.source_shape), "becomes": shown(it.value, it.source_shape)}
                for it in differing.samples
            )
            details = {"severity": Severity.CONFIRM, "rows": differing.rows, "samples": samples}
            yield Finding.about([entity, attribute], "FILL_DIFFERS", message, "fill", **details)


def _moving_fill(entity: Entity, change: AttributeMigration, migration: Migration, cells: Cells) -> Fill | None:
    attribute, before = change.rules.attribute, change.before
    is_as_it_was = before and before.retired and before.column.shape == change.after.column.shape
    if is_as_it_was and attribute.fill and migration.state.class_with(entity.uid):
        with suppress(FormulaError):
            fill = cells.fills.of_text(entity, attribute, attribute.fill)
            moves_up = any(isinstance(node, Rollup) and node.function == FIRST for node in walk(fill.program.tree))
            return fill if moves_up and fill.uids_read & retiring(migration) else None
    return None


def _differing(change: AttributeMigration, fill: Fill, cells: Cells) -> Remarks:
    before, found = change.before, Remarks()
    assert before is not None
    for rows in read_generations(fill.table, before, ""):
        own = {key: values[-1] for key, values, _ in rows if key <= before.last_id}
        for cell in cells.filled(fill, change.rules.attribute, list(own)) if own else ():
            if cell.value is not None and cell.value != own[cell.id]:
                found.add(Cell(cell.id, cell.value, before.column.shape, own[cell.id]))
    return found
