"""What each row's value becomes under a migration. Review reports these cells, and a publish writes the same ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from django.db.models import Max, Min

from dynmodel.schema.conversions import Fidelity, Shape, convert
from dynmodel.schema.document import Attribute, Entity
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.notation.formats import ColumnNotation
from dynmodel.schema.notation.stored_texts import settled_by
from dynmodel.schema.types import TYPES
from dynmodel.storage.catalogue import Column, StoredAttribute, Table
from dynmodel.storage.classes.fields import check_storable
from dynmodel.storage.formulas.numbering import numbered_formula
from dynmodel.storage.migration.creating import provenance
from dynmodel.storage.migration.creating.names import Names
from dynmodel.storage.migration.creating.pending import NewKey, PendingRecords
from dynmodel.storage.migration.directory import RecordDirectory
from dynmodel.storage.migration.fills import Fill, Fills
from dynmodel.storage.migration.generations import read_generations, write_generation
from dynmodel.storage.migration.marks import last_written, lineage, make_mark
from dynmodel.storage.migration.notations import stated_notation
from dynmodel.storage.migration.numbered_fills import NumberedFill
from dynmodel.storage.migration.originals import History, blank_deleted_records, write_originals
from dynmodel.storage.migration.plain_rows import PlainRows, plain_rows
from dynmodel.storage.migration.planning import AttributeMigration, Migration, fill_text
from dynmodel.storage.migration.progress import Stage, report
from dynmodel.storage.migration.sources import Subset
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


_OPEN = ColumnNotation()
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
        #: The records that the migration creates. `creating.collecting` works them out.
        self.pending = PendingRecords(migration)
        self._directory = RecordDirectory(migration)
        self.names = Names(migration, self.pending, self._directory)
        #: By the table's name: the only rows that have cells or make records. Their formulas still reach all others.
        self.subsets: dict[str, Subset] = {}
        self.fills = Fills(migration, self.subsets)
        #: By the entity's uid: tables that have all their future rows already, so that a review need not rehearse them.
        self.ready: dict[str, Table] = {}
        #: By attribute uid: the first cell with each currency or percent sign, of all that a review has read.
        self.units: dict[str, dict[str, Cell]] = {}

    @property
    def migration(self) -> Migration:
        return self._migration

    def without_pending(self) -> "Cells":
        """The same cells, for working out records that are not to be written."""
        twin = copy(self)
        twin.pending = PendingRecords(self._migration)
        twin.names = Names(self._migration, twin.pending, self._directory)
        return twin

    def fill_problem(self, entity: Entity, change: AttributeMigration) -> FormulaError | None:
        """Why the attribute's fill is due and cannot run."""
        try:
            self.fill_of(entity, change)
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
            subset = self._subset(entity)
            blank_deleted_records(table, change.after, subset.condition if subset else "true")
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

    def filled(self, fill: Fill | NumberedFill, attribute: Attribute, keys: Sequence[int]) -> list[Cell]:
        """What a fill gives an attribute for some rows of the fill's table, which are in order."""
        target = self._migration.layout.shape(attribute)
        cells = [Cell(key, None, target, None) for key in keys]
        self._apply_fill(fill, cells, target, attribute)
        return cells

    def _subset(self, entity: Entity) -> Subset | None:
        return self.subsets.get(self._migration.state.catalogue.tables[entity.uid].name)

    def _table(self, entity: Entity) -> str:
        subset = self._subset(entity)
        return subset.table if subset else self._migration.state.catalogue.tables[entity.uid].name

    def _read(
        self, entity: Entity, change: AttributeMigration, stage: Stage, plain: PlainRows | None
    ) -> Iterator[list[Cell]]:
        """The cells of all rows but the `plain` ones."""
        attribute, target = change.rules.attribute, change.after.column.shape
        fill: Fill | NumberedFill | None = None if self.fill_problem(entity, change) else self.fill_of(entity, change)
        if isinstance(fill, Fill) and (numbered := numbered_formula(fill.program)):
            fill = NumberedFill(fill.table, numbered, fill.shape, change)
        formula = None if change.computed_after is None else self.fills.of_dropped_formula(entity, attribute)
        default, table = _default(change), self._table(entity)
        # Equal shapes become one object, which is much quicker to compare for every row.
        shapes = [target if each.shape == target else each.shape for each in getattr(change.before, "generations", ())]
        ids = stored_rows(table, ()).aggregate(first=Min("id"), last=Max("id"))
        report(stage, _title(entity, change))
        for rows in read_generations(table, change.before, plain.rows(table, plain=False) if plain else ""):
            done = (rows[0][0] - (ids["first"] or 0)) / max((ids["last"] or 0) - (ids["first"] or 0), 1)
            report(stage, _title(entity, change), min(max(done, 0), 1))
            if withdrawn := set(self.pending.withdrawn(entity.uid, rows[0][0], rows[-1][0])):
                rows = [row for row in rows if row[0] not in withdrawn]
            cells = [self._carry_over(change, shapes, *row) for row in rows]
            if stage == "writing":
                for cell, row in zip(cells, rows, strict=True):
                    cell.history = row
            if formula:
                self._compute(formula, [cell for cell in cells if cell.id > (change.computed_after or 0)], change)
            if target.is_link and change.fresh:
                self._drop_dangling_links(cells, target)
            if fill:
                self._apply_fill(
                    fill, [each for each in cells if each.id > (change.fills_after or 0)], target, attribute
                )
            for cell in cells:
                if cell.value is None and default is not None:
                    cell.value = default
                    cell.origin = None if cell.source is None else cell.origin
                    if change.before and cell.outcome is Outcome.SAME:
                        cell.outcome = Outcome.FILLED
            yield cells
        if isinstance(fill, NumberedFill) and stage == "writing":
            fill.store()

    def fill_of(self, entity: Entity, change: AttributeMigration) -> Fill | None:
        attribute = change.rules.attribute
        text = fill_text(attribute) if change.fresh and change.fills_after is not None else None
        return self.fills.of_text(entity, attribute, text) if text else None

    def _carry_over(
        self, change: AttributeMigration, shapes: list[Shape], key: int, values: list[Any], marks: list[str | None]
    ) -> Cell:
        target, notation = change.after.column.shape, change.notation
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
        creates = change.rules.attribute.create_missing
        if creates and values[start] is None and not shapes[latest].is_link:
            # A record that was in the trash at the time has a text that never got its chance.
            start = latest
        converted = self._convert(values[start], shapes[start], target, notation, creates)
        cell = Cell(key, values[start], shapes[start], *converted, origin=start)
        if (
            start != latest
            and cell.outcome is Outcome.SAME
            and (cell.value, Outcome.SAME) != self._convert(values[latest], shapes[latest], target, notation)
        ):
            cell.source, cell.source_shape, cell.outcome = values[latest], shapes[latest], Outcome.RETURNED
        return cell

    def _fits(self, value: Any, source: Shape, target: Shape) -> bool:
        return source.family == target.family and self._convert(value, source, target, _OPEN)[1] is Outcome.SAME

    def _convert(
        self, value: Any, source: Shape, target: Shape, notation: ColumnNotation, creates: bool = False
    ) -> tuple[Any, Outcome]:
        if target.type != "decimal" and (source is target or (source.type == target.type and source == target)):
            return value, Outcome.SAME
        if creates and source.type == "enum":
            # A record is named as people saw the value.
            labels = next((each.labels for each in source.choices if each.code == value), ())
            value, source = labels[0] if len(labels) == 1 else source.dump(value), Shape(type="text")
        converted, fidelity = convert(value, source, target, self.names.creating if creates else self.names, notation)
        try:
            check_storable(converted)
        except ValueError:
            return None, Outcome.LOST
        if source.type == "enum" and source.family == target.family and converted != value:
            return converted, Outcome.REMOVED if converted is None else Outcome.MERGED
        return converted, _OUTCOMES[fidelity]

    def _result_converter(self, attribute: Attribute, target: Shape) -> Callable[[Any, Shape], tuple[Any, Outcome]]:
        """A formula's results are not among the texts from which a format is chosen, so each is read on its own."""
        stated = stated_notation(attribute)
        return lambda value, source: self._convert(
            value, source, target, settled_by(stated, target.definition, value), attribute.create_missing
        )

    def _compute(self, formula: Fill, cells: Sequence[Cell], change: AttributeMigration) -> None:
        convert_result = self._result_converter(change.rules.attribute, change.after.column.shape)
        results = formula.values([cell.id for cell in cells]) if cells else {}
        for cell in cells:
            value = results.get(cell.id)
            if value is not None and formula.shape.type in ("integer", "float"):
                value = formula.shape.definition.parse(value)
            cell.source, cell.source_shape, cell.origin = value, formula.shape, None
            # The formula's results were never held to its length, so they are converted even to the same shape.
            source = formula.shape.model_copy(update={"length": None})
            cell.value, cell.outcome = convert_result(value, source)

    def _apply_fill(
        self, fill: Fill | NumberedFill, cells: Sequence[Cell], target: Shape, attribute: Attribute
    ) -> None:
        convert_result = self._result_converter(attribute, target)
        empty = [cell for cell in cells if cell.value is None]
        results = fill.values([cell.id for cell in empty]) if empty else {}
        filled, shape = [], fill.shape
        if isinstance(fill, Fill) and fill.leads_to:
            results, shape = self._made_from(*fill.leads_to, results), target.model_copy(update={"type": "reference"})
        for cell in empty:
            result, source = results.get(cell.id), shape
            if isinstance(result, Decimal):
                result = Decimal(f"{result:f}".rstrip("0") if "." in f"{result:f}" else result)
                if target.is_link and result == int(result):
                    result, source = int(result), Shape(type="integer")
            if result is None or (isinstance(result, str) and not result.strip()):
                continue
            cell.value, outcome = convert_result(result, source)
            # As in a formula attribute, a number is simply rounded and a moment gives its day.
            is_rounded = outcome is Outcome.ALTERED and source.type in ("decimal", "datetime")
            if cell.outcome is Outcome.SAME and (is_rounded or outcome in (Outcome.SAME, Outcome.MERGED)):
                cell.outcome, cell.origin, cell.source = Outcome.FILLED, None, None
            elif cell.outcome is Outcome.SAME:
                cell.outcome, cell.origin, cell.source, cell.source_shape = Outcome.FILL_LOST, None, result, source
            filled.append(cell)
        if target.is_link:
            self._drop_dangling_links(filled, target)

    def _made_from(self, entity_uid: str, prefix: str, records: dict[int, Any]) -> dict[int, Any]:
        """In place of each record's id, that of the one which an entity's fill makes or once made from it."""
        sources = {key: f"{prefix}{record}" for key, record in records.items() if record is not None}
        earlier = {
            source: each.record_id for source, each in provenance.made_from(entity_uid, {*sources.values()}).items()
        }
        return {key: self.pending.made_from(entity_uid, each) or earlier.get(each) for key, each in sources.items()}

    def _drop_dangling_links(self, cells: Sequence[Cell], target: Shape) -> None:
        keys = {
            cell.id: cell.value if target.type == "many" else (cell.value,) for cell in cells if cell.value is not None
        }
        wanted = sorted({key for each in keys.values() for key in each if not isinstance(key, NewKey)})
        records, existing = linked_records(target, self._migration.state.catalogue), set()
        for start in range(0, len(wanted) if records is not None else 0, BATCH_SIZE):
            existing.update(records.filter(pk__in=wanted[start : start + BATCH_SIZE]))
        for cell in cells:
            kept = tuple(key for key in keys.get(cell.id, ()) if key in existing or isinstance(key, NewKey))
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
    return stored_default(change.rules.attribute, change.after.column.shape) if change.takes_default else None


def stored_default(attribute: Attribute, shape: Shape) -> Any:
    """What an empty record gets, as it is stored."""
    if attribute.default is None:
        return None
    return (
        shape.code_for(str(attribute.default)) if shape.type == "enum" else TYPES[shape.type].parse(attribute.default)
    )
