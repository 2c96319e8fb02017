"""Findings on what each attribute's values become, with counts and a few samples."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing

from dynmodel.review.duplicates import Duplicates
from dynmodel.review.formats import FormatCheck
from dynmodel.review.samples import Tally, shown
from dynmodel.schema import Entity, Finding, Severity
from dynmodel.schema.names import counted
from dynmodel.storage.migration.cells import Cell, Cells, Outcome
from dynmodel.storage.migration.planning import AttributeMigration, Migration, fill_text

MAX_UNMATCHED = 50

_KEPT = "The original values are kept, and changing it back returns them."
_MESSAGES = {
    "REQUIRED_BUT_EMPTY": (
        Severity.ERROR,
        "{title} is required, but would be empty in {records}. Give it a `default` or a `fill`, or keep it optional "
        "until they have a value.",
    ),
    "DUPLICATE_VALUES": (
        Severity.ERROR,
        "{title} must be unique, but {records} would share a value. Correct them first, or drop `unique`.",
    ),
    "VALUES_OUT_OF_BOUNDS": (
        Severity.ERROR,
        "{title} would be outside its limits or its pattern in {records}. Correct them first, or allow more.",
    ),
    "VALUES_NOT_CONVERTED": (
        Severity.CONFIRM,
        "{title} does not convert in {records}, where it becomes {fate}. {hint}" + _KEPT,
    ),
    "ENUM_VALUE_IN_USE": (
        Severity.CONFIRM,
        "{title} has a removed value in {records}, where it becomes {fate}. {hint}" + _KEPT,
    ),
    "LINKS_TO_DELETED_RECORDS": (
        Severity.CONFIRM,
        "{title} links to a deleted record in {records}. Those links are left out.",
    ),
    "VALUES_ALTERED": (
        Severity.CONFIRM,
        "{title} is cut or rounded in {records}, or loses a part, such as a leading 0 or a link. " + _KEPT,
    ),
    "FILL_DOES_NOT_FIT": (
        Severity.CONFIRM,
        "The fill of {title} does not fit in {records}, where it is cut or left out.",
    ),
    "VALUES_FILLED": (Severity.ADVICE, "{title} is filled in {records}."),
    "VALUES_MERGED": (Severity.ADVICE, "{title} has a replaced value in {records}, where it becomes the new one."),
    "VALUES_RETURNED": (Severity.ADVICE, "{title} gets its earlier value back in {records}."),
}
_CODES = {
    Outcome.ALTERED: "VALUES_ALTERED",
    Outcome.LOST: "VALUES_NOT_CONVERTED",
    Outcome.REMOVED: "ENUM_VALUE_IN_USE",
    Outcome.UNLINKED: "LINKS_TO_DELETED_RECORDS",
    Outcome.MERGED: "VALUES_MERGED",
    Outcome.RETURNED: "VALUES_RETURNED",
    Outcome.FILLED: "VALUES_FILLED",
    Outcome.FILL_LOST: "FILL_DOES_NOT_FIT",
}
_HINTS = {
    "enum": "To keep them, add the values, or list them under another value's `replaces`. ",
    "reference": "A text must be the display value of exactly one record. ",
    "many": "Each text must be the display value of exactly one record. ",
}


def check_values(migration: Migration, cells: Cells) -> Iterator[Finding]:
    for step in migration.tables.values():
        for change in step.attributes:
            if step.entity and change.needs_row_check:
                yield from _check_attribute(step.entity, change, migration, cells)


def _check_attribute(
    entity: Entity, change: AttributeMigration, migration: Migration, cells: Cells
) -> Iterator[Finding]:
    attribute, shape = change.rules.attribute, change.after.column.shape
    formats = FormatCheck(change, cells.units.setdefault(attribute.uid, {}))
    tallies, empty = _tally(entity, change, cells, formats)
    yield from formats.findings(entity)
    title = f"{entity.name}.{attribute.name}"
    if problem := cells.fill_problem(entity, change):
        # A fill stays in the document after its publish, when what it read may be gone. Such a one is passed over.
        live = migration.state.class_with(entity.uid)
        fills = {each.attribute.uid: each.attribute.fill for each in live.fields.values()} if live else {}
        is_new = change.before is None or (not change.before.retired and fills.get(attribute.uid) != attribute.fill)
        severity = Severity.ERROR if is_new and empty.rows and not migration.restores else Severity.ADVICE
        message = f"The fill of {title} cannot run on the rows as they are before this publish. {problem}"
        yield Finding.about([entity, attribute], "INVALID_FILL", message, "fill", severity=severity)
    stand_ins = ["its fill"] * bool(change.fills_after is not None and fill_text(attribute) and not problem)
    fate = ", or else ".join(
        [*stand_ins, "its default" if change.takes_default and attribute.default is not None else "empty"]
    )
    for code, tally in tallies.items():
        severity, message = _MESSAGES[code]
        if code == "REQUIRED_BUT_EMPTY" and "LINKS_TO_DELETED_RECORDS" in tallies:
            message += " Or restore the deleted records that it links to from the trash."
        unmatched = tuple({"text": text, "rows": rows} for text, rows in tally.unmatched.most_common(MAX_UNMATCHED))
        yield Finding.about(
            [entity, attribute],
            code,
            message.format(
                title=title, records=counted(tally.rows, "record"), fate=fate, hint=_HINTS.get(shape.type, "")
            ),
            severity=severity,
            rows=tally.rows,
            samples=tuple(
                {"id": cell.id, "value": shown(cell.source, cell.source_shape), "becomes": shown(cell.value, shape)}
                for cell in tally.samples
            ),
            unmatched=unmatched or None,
        )


def _tally(
    entity: Entity, change: AttributeMigration, cells: Cells, formats: FormatCheck
) -> tuple[dict[str, Tally], Tally]:
    """By code, and the records that a fill would have been asked about."""
    attribute = change.rules.attribute
    tallies: dict[str, Tally] = defaultdict(Tally)
    empty = Tally()
    batches = cells.read(entity, change)
    for batch in _noting_duplicates(batches, tallies) if attribute.unique else batches:
        for cell in batch:
            formats.add(cell)
            if code := _CODES.get(cell.outcome):
                tallies[code].add(cell)
                if attribute.type in _HINTS and cell.outcome in (Outcome.LOST, Outcome.REMOVED, Outcome.FILL_LOST):
                    tallies[code].unmatched[str(shown(cell.source, cell.source_shape)).strip()] += 1
            if cell.source is None or cell.value is None:
                empty.add(cell)
            if cell.value is None:
                if attribute.required:
                    tallies["REQUIRED_BUT_EMPTY"].add(cell)
                continue
            try:
                change.rules.check(cell.value)
            except ValueError:
                tallies["VALUES_OUT_OF_BOUNDS"].add(cell)
    return tallies, empty


def _noting_duplicates(batches: Iterable[list[Cell]], tallies: dict[str, Tally]) -> Iterator[list[Cell]]:
    with closing(Duplicates()) as duplicates:
        for batch in batches:
            duplicates.add(batch)
            yield batch
        if (found := duplicates.tally()).rows:
            tallies["DUPLICATE_VALUES"] = found
