"""Which of a plan's steps hide or change stored values, and in how many records."""

from collections.abc import Iterator, Sequence

from agent.builder.service_types import StepImpact
from dynmodel.schema import Document, Finding, Operation, Severity
from dynmodel.schema import operations as ops
from dynmodel.schema.document import named

#: The keys of an attribute whose change can cost a value.
_SHAPE_KEYS = frozenset({"type", "to", "enumeration", "length", "digits", "places", "formula"})
_REMOVALS = (ops.RemoveEntity, ops.RemoveAttribute, ops.RemoveEnumValue)


def step_impacts(document: Document, operations: Sequence[Operation], findings: Sequence[Finding]) -> list[StepImpact]:
    """`findings` are those that the whole plan gives rise to. A removal is destructive even with no rows."""
    losses = [each for each in findings if each.severity is Severity.CONFIRM and each.rows]
    impacts = []
    for operation in operations:
        uids = set(_uids_at_stake(document, operation))
        rows = sum(_rows(each, operation) for each in losses if each.id.partition(":")[2] in uids)
        removes = isinstance(operation, _REMOVALS) and not getattr(operation, "merge_into", None)
        impacts.append(StepImpact(destructive=True, rows=rows) if rows or removes else StepImpact())
        document = operation.apply(document)
    return impacts


def _uids_at_stake(document: Document, operation: Operation) -> Iterator[str]:
    if isinstance(operation, ops.RemoveEnumValue):
        yield from (each.uid for _, each in document.attributes() if each.enumeration == operation.enumeration)
    elif (entity := named(document.entities, getattr(operation, "entity", None))) is None:
        return
    elif isinstance(operation, ops.RemoveEntity):
        yield entity.uid
    elif isinstance(operation, ops.UpdateEntity):
        if entity.host_link and (operation.extends or "extends" in operation.clear):
            yield entity.host_link.uid
    elif isinstance(operation, ops.RemoveAttribute) or (
        isinstance(operation, ops.UpdateAttribute) and _SHAPE_KEYS & {*operation.changes.as_json(), *operation.clear}
    ):
        yield from (each.uid for each in entity.attributes if each.name == operation.attribute)


def _rows(finding: Finding, operation: Operation) -> int:
    if not isinstance(operation, ops.RemoveEnumValue):
        return finding.rows or 0
    if finding.code != "ENUM_VALUE_IN_USE" or operation.merge_into:
        return 0
    return sum(int(each["rows"]) for each in finding.unmatched or () if each["text"] == operation.value)
