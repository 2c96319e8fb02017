"""Findings on the real rows, each with its count and a few samples."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from dynmodel.schema import Entity, Finding, Severity
from dynmodel.schema.conversions import Fidelity, Shape
from dynmodel.schema.names import counted
from dynmodel.storage.catalogue import Catalogue, Table
from dynmodel.storage.cells import Cell, read_cells
from dynmodel.storage.migration import AttributeMigration, Migration
from dynmodel.storage.physical import field_name, physical_model
from dynmodel.storage.state import ModelState

MAX_SAMPLES = 5
MAX_SAMPLE_LENGTH = 200

_KEPT = "The original values are kept, and changing it back returns them."
_MESSAGES = {
    "REQUIRED_BUT_EMPTY": (
        Severity.ERROR,
        "{title} is required, but would be empty in {records}. Give it a default, or keep it optional until "
        "they have a value.",
    ),
    "DUPLICATE_VALUES": (
        Severity.ERROR,
        "{title} must be unique, but {records} would share a value. Correct them first, or drop `unique`.",
    ),
    "VALUES_OUT_OF_BOUNDS": (
        Severity.ERROR,
        "{title} would be outside its limits in {records}. Correct them first, or widen the limits.",
    ),
    "UNSUPPORTED_CONVERSION": (
        Severity.ERROR,
        "{title} has a value in {records}, and values cannot be converted to or from a reference. "
        "Add a new attribute instead.",
    ),
    "VALUES_NOT_CONVERTED": (
        Severity.CONFIRM,
        "{title} does not convert in {records}, where it becomes {fate}. " + _KEPT,
    ),
    "ENUM_VALUE_IN_USE": (
        Severity.CONFIRM,
        "{title} has a removed value in {records}, where it becomes {fate}. " + _KEPT,
    ),
    "LINKS_TO_DELETED_RECORDS": (
        Severity.CONFIRM,
        "{title} points to a deleted record in {records}, and becomes empty.",
    ),
    "VALUES_ALTERED": (Severity.CONFIRM, "{title} is cut or rounded in {records}, or loses a leading 0 or +. " + _KEPT),
}


@dataclass
class _Tally:
    rows: int = 0
    samples: list[Cell] = field(default_factory=list)

    def add(self, cell: Cell) -> None:
        self.rows += 1
        if len(self.samples) < MAX_SAMPLES:
            self.samples.append(cell)


def check_rows(migration: Migration, state: ModelState) -> Iterator[Finding]:
    for uid, step in migration.tables.items():
        if step.before is None:
            continue
        if not step.before.retired:
            yield from _check_removals(uid, step.before, step.after, state.catalogue)
        for change in step.attributes:
            if step.entity and change.needs_row_check:
                yield from _check_attribute(step.entity, step.before, change, migration.catalogue)


def _check_removals(uid: str, before: Table, after: Table, catalogue: Catalogue) -> Iterator[Finding]:
    records = physical_model(before.name, before.columns(), catalogue).objects.order_by("id")
    if after.retired and (count := records.count()):
        yield Finding(
            id=f"REMOVAL_HIDES_RECORDS:{uid}",
            code="REMOVAL_HIDES_RECORDS",
            severity=Severity.CONFIRM,
            message=f"Removing {before.entity} hides {counted(count, 'record')}. Nothing is deleted: an entity "
            f"with `uid: {uid}` brings the data back.",
            entity=before.entity,
            rows=count,
            samples=tuple(records.values("id")[:MAX_SAMPLES]),
        )
    for attribute_uid, stored in before.attributes.items():
        if stored.retired or not after.attributes[attribute_uid].retired:
            continue
        name = field_name(stored.column)
        filled = records.filter(**{f"{name}__isnull": False})
        if count := filled.count():
            yield Finding(
                id=f"REMOVAL_HIDES_VALUES:{attribute_uid}",
                code="REMOVAL_HIDES_VALUES",
                severity=Severity.CONFIRM,
                message=f"Removing {after.entity}.{stored.attribute} hides its value in {counted(count, 'record')}. "
                f"Nothing is deleted: an attribute with `uid: {attribute_uid}` brings the values back.",
                entity=after.entity,
                attribute=stored.attribute,
                rows=count,
                samples=tuple(
                    {"id": key, "value": _shown(value, stored.column.shape)}
                    for key, value in filled.values_list("id", name)[:MAX_SAMPLES]
                ),
                uid=uid,
            )


def _check_attribute(
    entity: Entity, table: Table, change: AttributeMigration, catalogue: Catalogue
) -> Iterator[Finding]:
    attribute, new = change.rules.attribute, change.after.column.shape
    sources = (*change.before.originals, change.before.column) if change.before else ()
    old = sources[-1].shape if sources else new
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    first_holders: dict[Any, Cell | None] = {}
    for cells in read_cells(table.name, sources, change, catalogue):
        for cell in cells:
            if cell.fidelity is not Fidelity.EXACT:
                tallies[_loss_code(old, new) if cell.fidelity is Fidelity.LOST else "VALUES_ALTERED"].add(cell)
            if cell.after is None:
                if attribute.required:
                    tallies["REQUIRED_BUT_EMPTY"].add(cell)
                continue
            try:
                change.rules.check(cell.after)
            except ValueError:
                tallies["VALUES_OUT_OF_BOUNDS"].add(cell)
            if attribute.unique and (first := first_holders.setdefault(cell.after, cell)) is not cell:
                for duplicate in filter(None, (first, cell)):
                    tallies["DUPLICATE_VALUES"].add(duplicate)
                first_holders[cell.after] = None
    fate = "its default" if change.fills else "empty"
    for code, tally in tallies.items():
        severity, message = _MESSAGES[code]
        yield Finding.about(
            [entity, attribute],
            code,
            message.format(title=f"{entity.name}.{attribute.name}", records=counted(tally.rows, "record"), fate=fate),
            severity=severity,
            rows=tally.rows,
            samples=tuple(
                {"id": cell.id, "value": _shown(cell.before, old), "becomes": _shown(cell.after, new)}
                for cell in tally.samples
            ),
        )


def _loss_code(old: Shape, new: Shape) -> str:
    same_target = old.target is not None and old.target == new.target
    if "reference" in (old.type, new.type):
        return "LINKS_TO_DELETED_RECORDS" if same_target else "UNSUPPORTED_CONVERSION"
    return "ENUM_VALUE_IN_USE" if same_target else "VALUES_NOT_CONVERTED"


def _shown(value: Any, shape: Shape) -> Any:
    plain = shape.dump(value)
    return f"{str(plain)[:MAX_SAMPLE_LENGTH]}…" if len(str(plain)) > MAX_SAMPLE_LENGTH else plain
