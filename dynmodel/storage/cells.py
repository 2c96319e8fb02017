"""What each row's value becomes under a migration. Review reports these cells, and a publish writes the same ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dynmodel.schema.attribute_types import TYPES
from dynmodel.schema.conversions import Fidelity, Shape, convert
from dynmodel.storage.catalogue import Catalogue, Column
from dynmodel.storage.fields import check_storable
from dynmodel.storage.migration import AttributeMigration
from dynmodel.storage.physical import field_name, physical_model

BATCH_SIZE = 500


@dataclass(slots=True)
class Cell:
    id: int
    before: Any
    after: Any
    fidelity: Fidelity = Fidelity.EXACT


def stored_default(change: AttributeMigration) -> Any:
    return _stored(change.rules.attribute.default, change.after.column.shape)


def read_cells(
    table: str, sources: Sequence[Column], change: AttributeMigration, catalogue: Catalogue
) -> Iterator[list[Cell]]:
    """The table's rows in batches. `sources` are the attribute's columns so far, oldest first."""
    rows = physical_model(table, sources, catalogue).objects.order_by("id")
    rows = rows.values_list("id", *map(field_name, sources))
    target, converts = change.after.column.shape, change.converts
    default = stored_default(change) if change.fills else None
    batch = list(rows[:BATCH_SIZE])
    while batch:
        cells = []
        for key, *values in batch:
            before = values[-1] if values else None
            cell = Cell(key, before, *_convert(values, sources, target)) if converts else Cell(key, before, before)
            if cell.after is None:
                cell.after = default
            cells.append(cell)
        if converts and target.type == "reference":
            _drop_dangling_links(cells, catalogue.tables[str(target.target)].name, catalogue)
        yield cells
        batch = list(rows.filter(id__gt=batch[-1][0])[:BATCH_SIZE])


def _convert(values: Sequence[Any], sources: Sequence[Column], target: Shape) -> tuple[Any, Fidelity]:
    """Changing a type back gives a row its exact original, unless the row has been written since."""
    start = position = len(sources) - 1
    while position and _came_from(values[position], sources[position], values[position - 1], sources[position - 1]):
        position -= 1
        if target.holds(sources[position].shape):
            start = position
    return _convert_one(values[start], sources[start].shape, target)


def _came_from(value: Any, column: Column, original: Any, original_column: Column) -> bool:
    converted, _ = _convert_one(original, original_column.shape, column.shape)
    if converted is None and original is not None and value == _stored(column.stand_in, column.shape):
        return True
    return bool(converted == value)


def _convert_one(value: Any, source: Shape, target: Shape) -> tuple[Any, Fidelity]:
    converted, fidelity = convert(value, source, target)
    try:
        check_storable(converted)
    except ValueError:
        return None, Fidelity.LOST
    return converted, fidelity


def _stored(default: Any, shape: Shape) -> Any:
    if default is None:
        return None
    return shape.code_for(str(default)) if shape.type == "enum" else TYPES[shape.type].parse(default)


def _drop_dangling_links(cells: list[Cell], target_table: str, catalogue: Catalogue) -> None:
    linked = [cell for cell in cells if cell.after is not None]
    targets = physical_model(target_table, (), catalogue).objects.filter(id__in={cell.after for cell in linked})
    existing = set(targets.values_list("id", flat=True))
    for cell in linked:
        if cell.after not in existing:
            cell.after, cell.fidelity = None, Fidelity.LOST
