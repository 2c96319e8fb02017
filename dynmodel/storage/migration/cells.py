"""What each row's value becomes under a migration. Review reports these cells, and a publish writes the same ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from django.db.models import Max, Min

from dynmodel.schema.conversions import Fidelity, Shape, convert
from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.types import TYPES
from dynmodel.storage.catalogue import Column, StoredAttribute
from dynmodel.storage.classes.fields import check_storable
from dynmodel.storage.formulas.numbering import numbered_formula
from dynmodel.storage.migration.directory import RecordDirectory
from dynmodel.storage.migration.fills import Fill, Fills
from dynmodel.storage.migration.generations import read_generations, write_generation
from dynmodel.storage.migration.marks import last_written, lineage, make_mark
from dynmodel.storage.migration.numbered_fills import NumberedFill
from dynmodel.storage.migration.originals import History, blank_deleted_records, write_originals
from dynmodel.storage.migration.plain_rows import PlainRows, plain_rows
from dynmodel.storage.migration.planning import AttributeMigration, Migration, fill_text
from dynmodel.storage.migration.progress import Stage, report
from dynmodel.storage.migration.sql import BATCH_SIZE
from dynmodel.storage.migration.staging import Staging
from dynmodel.storage.physical import linked_records, stored_rows


class Outcome(Enum):
    SAME = auto()
    ALTERED = auto()
    LOST = auto()
    #: Its enum value is removed.
    REMOVED = auto()
    #: It links to a deleted record.
    UNLINKED = auto()
    MERGED = auto()
    #: It goes back to an original.
    RETURNED = auto()
    FILLED = auto()
    #: The result of the fill does not fit.
    FILL_LOST = auto()


_OUTCOMES = {Fidelity.EXACT: Outcome.SAME, Fidelity.ALTERED: Outcome.ALTERED, Fidelity.LOST: Outcome.LOST}


@dataclass(slots=True)
class Cell:
    id: int
    #: What the new value is made from.
    source: Any
    source_shape: Shape
    value: Any
    outcome: Outcome = Outcome.SAME
    #: The generation of `source`. None if it is computed.
    origin: int | None = None
    #: All that is stored for it. Only a publish needs that.
    history: History | None = None


class Cells:
    """All reading is from the tables as the live catalogue describes them."""

    def __init__(self, migration: Migration) -> None:
        self._migration = migration
        self._directory = RecordDirectory(migration)
        self._fills = Fills(migration)

    def fill_problem(self, entity: Entity, change: AttributeMigration) -> FormulaError | None:
        """Why the attribute's fill is due and cannot run."""
        try:
            self._fill(entity, change)
        except FormulaError as error:
            return error
        return None

    def read(self, entity: Entity, change: AttributeMigration) -> Iterator[list[Cell]]:
        """In batches, by id. Cells that simply keep their value, within all its limits, may be left out."""
        plain = None if change.after.column.unique else plain_rows(change, _default(change))
        return self._read(entity, change, "checking", plain)

    def write(self, entity: Entity, change: AttributeMigration, stand_in: str, into: Column) -> None:
        """Writes the values to a table that has the same ids as the entity's own, or to a link table of that one."""
        for cells in self._read(entity, change, "checking", None):
            write_generation(cells, stand_in, into)

    def stage(self, entity: Entity, change: AttributeMigration, staging: Staging, *, rehearsing: bool = False) -> None:
        """Sets the old values aside, unless `rehearsing`, and makes the new ones ready. It only reads the live table.

        A column's values go to `staging`, and links straight to their new table.
        """
        table, into, before = self._table(entity), change.fresh, None if rehearsing else change.before
        assert into is not None
        stage: Stage = "checking" if rehearsing else "writing"
        plain = plain_rows(change, _default(change))
        staged = None if into.is_table else staging.add_column(table, into, plain.value_or_null if plain else "NULL")
        if before and (slot := change.after.originals[-1].slot):
            blank_deleted_records(table, change.after)
            if plain:
                report(stage, _title(entity, change))
                plain.write_originals(table, before.column, into, slot)
        for cells in self._read(entity, change, stage, plain):
            if before:
                write_originals(change.after, len(before.originals), _with_new_marks(cells, before))
            if staged:
                staging.add_values(staged, ((cell.id, cell.value) for cell in cells))
            else:
                write_generation(cells, table, into)

    def _table(self, entity: Entity) -> str:
        return self._migration.state.catalogue.tables[entity.uid].name

    def _read(
        self, entity: Entity, change: AttributeMigration, stage: Stage, plain: PlainRows | None
    ) -> Iterator[list[Cell]]:
        """The cells of all rows but the `plain` ones."""
        attribute, target = change.rules.attribute, change.after.column.shape
        fill: Fill | NumberedFill | None = None if self.fill_problem(entity, change) else self._fill(entity, change)
        if isinstance(fill, Fill) and (numbered := numbered_formula(fill.program)):
            fill = NumberedFill(fill.table, numbered, fill.shape, change)
        formula = None if change.computed_after is None else self._fills.of_dropped_formula(entity, attribute)
        default, table = _default(change), self._table(entity)
        # Equal shapes become one object, which is much quicker to compare for every row.
        shapes = [target if each.shape == target else each.shape for each in getattr(change.before, "generations", ())]
        ids = stored_rows(table, ()).aggregate(first=Min("id"), last=Max("id"))
        report(stage, _title(entity, change))
        for rows in read_generations(table, change.before, plain.rows(table, plain=False) if plain else ""):
            done = (rows[0][0] - (ids["first"] or 0)) / max((ids["last"] or 0) - (ids["first"] or 0), 1)
            report(stage, _title(entity, change), min(max(done, 0), 1))
            cells = [self._carry_over(change, shapes, *row) for row in rows]
            if stage == "writing":
                for cell, row in zip(cells, rows, strict=True):
                    cell.history = row
            if formula:
                self._compute(formula, [cell for cell in cells if cell.id > (change.computed_after or 0)], change)
            if target.is_link and change.fresh:
                self._drop_dangling_links(cells, target)
            if fill:
                self._apply_fill(fill, [each for each in cells if each.id > (change.fills_after or 0)], target)
            for cell in cells:
                if cell.value is None and default is not None:
                    cell.value = default
                    cell.origin = None if cell.source is None else cell.origin
                    if change.before and cell.outcome is Outcome.SAME:
                        cell.outcome = Outcome.FILLED
            yield cells
        if isinstance(fill, NumberedFill) and stage == "writing":
            fill.store()

    def _fill(self, entity: Entity, change: AttributeMigration) -> Fill | None:
        attribute = change.rules.attribute
        text = fill_text(attribute) if change.fresh and change.fills_after is not None else None
        return self._fills.of_text(entity, attribute, text) if text else None

    def _carry_over(
        self, change: AttributeMigration, shapes: list[Shape], key: int, values: list[Any], marks: list[str | None]
    ) -> Cell:
        target = change.after.column.shape
        if change.before is None:
            return Cell(key, None, target, None)
        latest = len(values) - 1
        if not change.fresh:
            return Cell(key, values[latest], target, values[latest])
        if change.generation is not None:
            start = last_written(values, marks, change.generation)
        elif not latest:
            start = latest
        else:
            # Changing a type back gives a row its exact original, unless it has been written since.
            fitting = (at for at in lineage(values, marks)[:0:-1] if self._fits(values[at], shapes[at], target))
            start = next(fitting, latest)
        cell = Cell(
            key, values[start], shapes[start], *self._convert(values[start], shapes[start], target), origin=start
        )
        if (
            start != latest
            and cell.outcome is Outcome.SAME
            and (cell.value, Outcome.SAME) != self._convert(values[latest], shapes[latest], target)
        ):
            cell.source, cell.source_shape, cell.outcome = values[latest], shapes[latest], Outcome.RETURNED
        return cell

    def _fits(self, value: Any, source: Shape, target: Shape) -> bool:
        return source.family == target.family and self._convert(value, source, target)[1] is Outcome.SAME

    def _convert(self, value: Any, source: Shape, target: Shape) -> tuple[Any, Outcome]:
        if target.type != "decimal" and (source is target or (source.type == target.type and source == target)):
            return value, Outcome.SAME
        converted, fidelity = convert(value, source, target, self._directory)
        try:
            check_storable(converted)
        except ValueError:
            return None, Outcome.LOST
        if source.type == "enum" and source.family == target.family and converted != value:
            return converted, Outcome.REMOVED if converted is None else Outcome.MERGED
        return converted, _OUTCOMES[fidelity]

    def _compute(self, formula: Fill, cells: Sequence[Cell], change: AttributeMigration) -> None:
        results = formula.values([cell.id for cell in cells]) if cells else {}
        for cell in cells:
            value = results.get(cell.id)
            if value is not None and formula.shape.type in ("integer", "float"):
                value = formula.shape.definition.parse(value)
            cell.source, cell.source_shape, cell.origin = value, formula.shape, None
            # The formula's results were never held to its length, so they are converted even to the same shape.
            source = formula.shape.model_copy(update={"length": None})
            cell.value, cell.outcome = self._convert(value, source, change.after.column.shape)

    def _apply_fill(self, fill: Fill | NumberedFill, cells: Sequence[Cell], target: Shape) -> None:
        empty = [cell for cell in cells if cell.value is None]
        results = fill.values([cell.id for cell in empty]) if empty else {}
        filled = []
        for cell in empty:
            result, source = results.get(cell.id), fill.shape
            if isinstance(result, Decimal):
                result = Decimal(f"{result:f}".rstrip("0") if "." in f"{result:f}" else result)
                if target.is_link and result == int(result):
                    result, source = int(result), Shape(type="integer")
            if result is None or (isinstance(result, str) and not result.strip()):
                continue
            cell.value, outcome = self._convert(result, source, target)
            # As in a formula attribute, a number is simply rounded and a moment gives its day.
            is_rounded = outcome is Outcome.ALTERED and source.type in ("decimal", "datetime")
            if cell.outcome is Outcome.SAME and (is_rounded or outcome in (Outcome.SAME, Outcome.MERGED)):
                cell.outcome, cell.origin, cell.source = Outcome.FILLED, None, None
            elif cell.outcome is Outcome.SAME:
                cell.outcome, cell.origin, cell.source, cell.source_shape = Outcome.FILL_LOST, None, result, source
            filled.append(cell)
        if target.is_link:
            self._drop_dangling_links(filled, target)

    def _drop_dangling_links(self, cells: Sequence[Cell], target: Shape) -> None:
        keys = {
            cell.id: cell.value if target.type == "many" else (cell.value,) for cell in cells if cell.value is not None
        }
        wanted = sorted({key for each in keys.values() for key in each})
        records, existing = linked_records(target, self._migration.state.catalogue), set()
        for start in range(0, len(wanted) if records is not None else 0, BATCH_SIZE):
            existing.update(records.filter(pk__in=wanted[start : start + BATCH_SIZE]))
        for cell in cells:
            kept = tuple(key for key in keys.get(cell.id, ()) if key in existing)
            if len(kept) < len(keys.get(cell.id, ())):
                was_link = cell.source_shape.is_link or cell.outcome is Outcome.RETURNED
                cell.outcome = Outcome.UNLINKED if was_link else Outcome.LOST
                cell.value = kept or None


def _with_new_marks(cells: Sequence[Cell], before: StoredAttribute) -> list[History]:
    # A record that was added while the attribute was retired has no earlier value to go back to.
    last_id = before.last_id if before.retired else math.inf
    return [
        (
            cell.id,
            cell.history[1],
            [*cell.history[2], make_mark(cell.value, cell.origin) if cell.id <= last_id else None],
        )
        for cell in cells
        if cell.history
    ]


def _title(entity: Entity, change: AttributeMigration) -> str:
    return f"{entity.name}.{change.rules.attribute.name}"


def _default(change: AttributeMigration) -> Any:
    """What an empty record gets, as it is stored."""
    default, shape = change.rules.attribute.default, change.after.column.shape
    if default is None or not change.takes_default:
        return None
    return shape.code_for(str(default)) if shape.type == "enum" else TYPES[shape.type].parse(default)
