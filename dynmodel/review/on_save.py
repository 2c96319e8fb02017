"""Findings on what a new `on_save` means for the records that exist."""

from collections.abc import Iterator

from dynmodel.review.samples import MAX_SAMPLES, shown
from dynmodel.schema import Attribute, Entity, Finding, Severity
from dynmodel.schema.names import counted
from dynmodel.schema.renames import as_renamed, old_names
from dynmodel.schema.scope import Scope
from dynmodel.storage.catalogue import Table
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.physical import filled_values, stored_rows


def check_on_save(migration: Migration) -> Iterator[Finding]:
    live, document = migration.state, migration.layout.scope.document
    for entity in document.entities:
        table, before = live.catalogue.tables.get(entity.uid), live.class_with(entity.uid)
        if not (table and before and any(each.on_save for each in entity.attributes)):
            continue
        renamed = as_renamed(before.entity, entity, Scope(document, old_names(live.document, document)))
        earlier = {each.uid: each for each in renamed.attributes}
        for attribute in entity.attributes:
            was = earlier.get(attribute.uid)
            if attribute.on_save and attribute.on_save != (was and was.on_save):
                yield from _check(entity, attribute, was, table)


def _check(entity: Entity, attribute: Attribute, was: Attribute | None, table: Table) -> Iterator[Finding]:
    title, stored = f"{entity.name}.{attribute.name}", table.attributes.get(attribute.uid)
    if was and stored and not (was.on_save or was.formula):
        count, samples = filled_values(table.name, stored.column, MAX_SAMPLES)
        if count:
            message = (
                f"{title} will be worked out on every save, and can no longer be typed. Its value in "
                f"{counted(count, 'record')} stays for now, and is replaced when the record next changes."
            )
            values = tuple({"id": key, "value": shown(value, stored.column.shape)} for key, value in samples)
            details = {"severity": Severity.CONFIRM, "rows": count, "samples": values}
            yield Finding.about([entity, attribute], "ON_SAVE_REPLACES_VALUES", message, "on_save", **details)
            return
    if not attribute.fill and (count := stored_rows(table.name, ()).count()):
        message = (
            f"The `on_save` of {title} runs when a record next changes, so this publish does not apply it to "
            f"{counted(count, 'existing record')}. A `fill` gives a value to those that have none."
        )
        yield Finding.about(
            [entity, attribute], "ON_SAVE_WAITS", message, "on_save", severity=Severity.ADVICE, rows=count
        )
