"""Advice on what a new `accept` or another `unit` means for the values that are stored already."""

from collections.abc import Iterator

from dynmodel.schema import Attribute, Document, Entity, Finding, Severity
from dynmodel.schema.names import counted
from dynmodel.storage.physical import filled_values
from dynmodel.storage.state import ModelState


def check_presentation(document: Document, state: ModelState) -> Iterator[Finding]:
    live = {attribute.uid: attribute for _, attribute in state.document.attributes()}
    for entity, attribute in document.attributes():
        if (was := live.get(attribute.uid)) is None:
            continue
        title = f"{entity.name}.{attribute.name}"
        if attribute.accept and not was.accept and (count := _count_values(entity, attribute, state)):
            message = (
                f"{title} will accept only images. That is checked at each upload, so what is stored in "
                f"{counted(count, 'record')} stays as it is and can still be downloaded, even if it is no image."
            )
            yield Finding.about(
                [entity, attribute], "FILES_NOT_CHECKED", message, "accept", severity=Severity.ADVICE, rows=count
            )
        is_relabelled = was.unit and attribute.unit and was.unit != attribute.unit
        if is_relabelled and (count := _count_values(entity, attribute, state)):
            message = (
                f"{title} will be shown in {attribute.unit} instead of {was.unit}. A unit converts nothing, so the "
                f"number in {counted(count, 'record')} stays the same."
            )
            yield Finding.about(
                [entity, attribute], "UNIT_CHANGED", message, "unit", severity=Severity.ADVICE, rows=count
            )


def _count_values(entity: Entity, attribute: Attribute, state: ModelState) -> int:
    table = state.catalogue.tables.get(entity.uid)
    if table is None or attribute.formula or (stored := table.attributes.get(attribute.uid)) is None:
        return 0
    return filled_values(table.name, stored.column, 0)[0]
