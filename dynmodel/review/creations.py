"""Findings on the records that a publish creates, with counts and samples."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, Window

from dynmodel.review.rehearsal import attributes_read, rehearsal
from dynmodel.review.samples import MAX_SAMPLES, shown
from dynmodel.schema import Attribute, Entity, Finding, Severity
from dynmodel.schema.conversions import Shape
from dynmodel.schema.formulas.checking import check_formula
from dynmodel.schema.formulas.tree import members_read
from dynmodel.schema.names import counted
from dynmodel.schema.values import ValueRules
from dynmodel.storage.formulas import Program
from dynmodel.storage.migration.cells import Cell, Cells
from dynmodel.storage.migration.creating.collecting import Collector, Remarks
from dynmodel.storage.migration.creating.entity_fills import FillPlan
from dynmodel.storage.migration.creating.names import naming_attribute
from dynmodel.storage.migration.creating.pending import Receiver
from dynmodel.storage.migration.fills import Fill
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.physical import field_name, stored_rows

MAX_LISTED_NAMES = 50
#: The codes of the findings that only say what is created.
CREATED = ("RECORDS_CREATED", "MISSING_RECORDS_CREATED")

_TEXT = Shape(type="text")
_MESSAGES = {
    "REQUIRED_BUT_EMPTY": (
        Severity.ERROR,
        "{title} is required, but would be empty in {records} that this publish creates. Give it a `default`, or keep "
        "it optional. A `fill` can also give it a value under `with`, or leave those out with `where`.",
    ),
    "VALUES_OUT_OF_BOUNDS": (
        Severity.ERROR,
        "{title} would be outside its limits or its pattern in {records} that this publish creates. Correct what they "
        "are made from, or allow more.",
    ),
    "DUPLICATE_VALUES": (
        Severity.ERROR,
        "{title} must be unique, but with those that this publish creates, {records} would share a value. Correct "
        "what they are made from, or drop `unique`.",
    ),
    "FILL_DOES_NOT_FIT": (
        Severity.CONFIRM,
        "The value for {title} does not fit in {records} that this publish creates, where it is cut or left out.",
    ),
    "EDITED_ON_BOTH_SIDES": (
        Severity.CONFIRM,
        "{title} was edited in {records}, and so was what it is filled from. The record keeps its own value, and the "
        "other is hidden until a restore.",
    ),
}


def plan_creations(migration: Migration, cells: Cells) -> list[Finding]:
    """Leaves the records in `cells.pending`, so it must come before any other check reads the cells."""
    collector = Collector(migration, cells)
    collector.run()
    findings = [*_idle_fills(migration), *_nameless_targets(migration)]
    findings += [finding for plan in collector.plans for finding in _problems(plan, migration)]
    receivers = cells.pending.changed().values()
    for receiver in receivers:
        _compute_defaults(receiver, collector, migration, cells)
    for receiver in receivers:
        findings += [*_summary(receiver, cells), *_check_values(receiver, migration, cells)]
        findings += _check_unique(receiver, migration, cells)
    for code, remarks in (("FILL_DOES_NOT_FIT", collector.misfits), ("EDITED_ON_BOTH_SIDES", collector.conflicts)):
        for receiver in cells.pending.receivers.values():
            attributes = (each for each in receiver.attributes if each.uid in remarks)
            findings += [_finding(code, receiver, each, remarks[each.uid]) for each in attributes]
    return findings


def _idle_fills(migration: Migration) -> Iterator[Finding]:
    for entity in migration.layout.scope.document.entities:
        live = migration.state.class_with(entity.uid) if entity.fill and not migration.restores else None
        if live and not live.entity.fill:
            message = (
                f"The `fill` of {entity.name} creates no records, since it runs only in the publish that adds the "
                "entity. Put it on a new entity."
            )
            yield Finding.about([entity], "FILL_DOES_NOT_RUN", message, "fill", severity=Severity.ADVICE)


def _nameless_targets(migration: Migration) -> Iterator[Finding]:
    for entity, attribute in migration.creating_attributes:
        if not migration.restores and not naming_attribute(migration.layout.scope.entity(str(attribute.to))):
            message = (
                f"{entity.name}.{attribute.name} cannot create missing records, since {attribute.to} has no stored "
                "display attribute to take their names. Give it one, such as a `name` of type string."
            )
            yield Finding.about([entity, attribute], "INVALID_OPTION", message, "create_missing")


def _problems(plan: FillPlan, migration: Migration) -> Iterator[Finding]:
    """A fill stays in the document when what it read is gone, so it is an error only where it would miss rows."""
    if not plan.problems:
        return
    assert plan.entity.fill is not None
    if plan.returns or migration.restores:
        severity = Severity.ADVICE
    elif _misses_rows(plan.entity, migration):
        severity = Severity.ERROR
    else:
        return
    for path, problem in plan.problems:
        message = f"The fill of {plan.entity.name} cannot run on the rows as they are before this publish. {problem}"
        yield Finding.about([plan.entity], "INVALID_FILL", message, "fill", *path, severity=severity)


def _misses_rows(entity: Entity, migration: Migration) -> bool:
    assert entity.fill is not None
    name, state = entity.fill.source[0], migration.state
    future = migration.layout.scope.entity(name)
    live = (future and state.class_with(future.uid)) or state.classes.get(name)
    if future and future is not entity and not live and future.uid not in migration.receiving:
        return False
    classes = [live] if live else state.classes.values()
    return any(stored_rows(state.catalogue.tables[each.entity.uid].name, ()).exists() for each in classes)


def _compute_defaults(receiver: Receiver, collector: Collector, migration: Migration, cells: Cells) -> None:
    """Each `default_formula` and `on_save`, with nobody acting. One that reads another goes after it."""
    entity, scope, waiting = receiver.entity, migration.layout.scope, {}
    for each in receiver.attributes if receiver.count else ():
        if text := each.on_save or each.default_formula:
            key = "on_save" if each.on_save else "default_formula"
            waiting[each.uid] = each, check_formula(scope, entity, text, each, key=key).tree
    while waiting:
        uid = min(waiting, key=lambda it: any(read.attribute.uid in waiting for read in members_read(waiting[it][1])))
        attribute, tree = waiting.pop(uid)
        with rehearsal(migration, cells, [(entity.uid, uid), *attributes_read(entity, tree, scope)]) as layout:
            fill = Fill.of(layout.table(entity.name)[0], Program(tree, layout), reads_future=True)
            for keys in receiver.batches():
                due = collector.due_a_default(receiver, attribute, keys)
                collector.give(receiver, attribute, fill, {key: key for key in due})


def _summary(receiver: Receiver, cells: Cells) -> Iterator[Finding]:
    entity, advice = receiver.entity, Severity.ADVICE
    if receiver.filled and entity.fill:
        keys = range(receiver.base + 1, receiver.base + min(receiver.filled, MAX_SAMPLES) + 1)
        message = f"The fill of {entity.name} creates {counted(receiver.filled, 'record')} from {entity.fill.from_}."
        details = {"rows": receiver.filled, "samples": _records(receiver, cells, keys)}
        yield Finding.about([entity], "RECORDS_CREATED", message, "fill", severity=advice, **details)
    if count := receiver.count - receiver.filled:
        cut = f" The review lists the {MAX_LISTED_NAMES} commonest." * (count > MAX_LISTED_NAMES)
        message = (
            f"{entity.name} gets {counted(count, 'new record')}, for the texts that match none. Spellings that differ "
            f"only in case or spaces become one.{cut}"
        )
        samples = tuple(
            {"id": key, "value": shown(name, _TEXT), "rows": uses, "spellings": [shown(it, _TEXT) for it in others]}
            for key, uses, (name, *others) in cells.names.most_used(receiver, MAX_LISTED_NAMES)
        )
        yield Finding.about([entity], "MISSING_RECORDS_CREATED", message, severity=advice, rows=count, samples=samples)
    if receiver.refreshed:
        message = (
            f"What {entity.name} is filled from was edited while it was removed, which carries over to "
            f"{counted(receiver.refreshed, 'record')}."
        )
        yield Finding.about([entity], "RECORDS_REFRESHED", message, "fill", severity=advice, rows=receiver.refreshed)
    if receiver.withdrawn:
        message = (
            f"{entity.name} comes back without {counted(receiver.withdrawn, 'record')} that its fill once made and "
            "nobody has edited, since what they were made from is gone."
        )
        first = zip(range(MAX_SAMPLES), cells.pending.withdrawn(entity.uid), strict=False)
        details = {"rows": receiver.withdrawn, "samples": tuple({"id": key} for _, key in first)}
        yield Finding.about([entity], "RECORDS_WITHDRAWN", message, "fill", severity=Severity.CONFIRM, **details)


def _records(receiver: Receiver, cells: Cells, keys: range) -> tuple[dict[str, Any], ...]:
    records: dict[int, dict[str, Any]] = {key: {} for key in keys}
    for attribute in receiver.attributes:
        for key, value in cells.pending.get(receiver, attribute.uid, keys).items():
            shape = _shape(receiver, attribute)
            if shape.is_link:
                targets = value[:MAX_SAMPLES] if shape.type == "many" else [value]
                names = [shown(cells.names.sample_name(shape, each), _TEXT) for each in targets]
                records[key][attribute.name] = names if shape.type == "many" else names[0]
            else:
                records[key][attribute.name] = shown(value, shape)
    return tuple({"id": key, "value": values} for key, values in records.items())


def _check_values(receiver: Receiver, migration: Migration, cells: Cells) -> Iterator[Finding]:
    for attribute in receiver.attributes:
        rules, shape = ValueRules.of(attribute, migration.layout.scope.document), _shape(receiver, attribute)
        empty, outside = Remarks(), Remarks()
        for batch in cells.pending.sources(receiver):
            keys = [key for key, _, _ in batch]
            values = {key: None for key in keys if key > receiver.base} | cells.pending.get(
                receiver, attribute.uid, keys
            )
            for key, value in values.items():
                if value is None and attribute.required:
                    empty.add(Cell(key, None, shape, None))
                elif value is not None and not _passes(rules, value):
                    outside.add(Cell(key, None, shape, value))
        for code, remarks in (("REQUIRED_BUT_EMPTY", empty), ("VALUES_OUT_OF_BOUNDS", outside)):
            if remarks.rows:
                yield _finding(code, receiver, attribute, remarks)


def _passes(rules: ValueRules, value: Any) -> bool:
    try:
        rules.check(value)
    except ValueError:
        return False
    return True


def _check_unique(receiver: Receiver, migration: Migration, cells: Cells) -> Iterator[Finding]:
    attributes = [each for each in receiver.attributes if each.unique]
    with rehearsal(migration, cells, [(receiver.entity.uid, each.uid) for each in attributes]) as layout:
        table = layout.catalogue.tables[receiver.entity.uid]
        for attribute in attributes:
            column = table.attributes[attribute.uid].column
            name = field_name(column)
            rows = stored_rows(table.name, [column]).filter(**{f"{name}__isnull": False})
            twins = rows.annotate(twins=Window(Count("id"), partition_by=[name])).filter(twins__gt=1)
            if count := twins.count():
                first = twins.order_by(name, "id").values_list("id", name)[:MAX_SAMPLES]
                samples = [Cell(key, None, column.shape, value) for key, value in first]
                yield _finding("DUPLICATE_VALUES", receiver, attribute, Remarks(count, samples))


def _finding(code: str, receiver: Receiver, attribute: Attribute, remarks: Remarks) -> Finding:
    severity, message = _MESSAGES[code]
    shape, title = _shape(receiver, attribute), f"{receiver.entity.name}.{attribute.name}"
    finding = Finding.about(
        [receiver.entity, attribute],
        code,
        message.format(title=title, records=counted(remarks.rows, "record")),
        severity=severity,
        rows=remarks.rows,
        samples=tuple(
            {"id": cell.id, "value": shown(cell.source, cell.source_shape), "becomes": shown(cell.value, shape)}
            for cell in remarks.samples
        ),
    )
    # The attribute may have a finding of the same code on its stored records.
    return finding.model_copy(update={"id": f"{finding.id}:created"})


def _shape(receiver: Receiver, attribute: Attribute) -> Shape:
    return receiver.table.attributes[attribute.uid].column.shape
