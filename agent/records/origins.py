"""Names the records whose values an answer of `Records` may hold, for `agent.graph.privacy`.

`uid:7` is one record of an entity, `uid:*` is any of them, and `uid` is the entity with none of its records.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dynmodel.records.automations.origins import ALL_RECORDS
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.state import ModelState


def origin(entity_uid: str, key: object = ALL_RECORDS) -> str:
    return f"{entity_uid}:{key}"


def of_records(state: ModelState, entity_class: EntityClass, records: Iterable[Any]) -> Iterator[str]:
    """With those that are expanded in them, and the entities that their formulas read."""
    yield entity_class.entity.uid
    for record in records:
        if not isinstance(record, Mapping):
            continue
        yield origin(entity_class.entity.uid, record.get("id", ALL_RECORDS))
        for name, value in record.items():
            if (field := entity_class.fields.get(name)) is None:
                continue
            yield from _read_by(state, field)
            if target := state.classes.get(str(field.attribute.to)):
                yield from of_records(state, target, value if isinstance(value, list) else [value])


def within_reach(state: ModelState, entity_class: EntityClass) -> Iterator[str]:
    """For an answer that does not say where it is from: any record of any entity that links lead to, either way."""
    found = [entity_class]
    for each in found:
        yield origin(each.entity.uid)
        targets = (state.classes.get(str(field.attribute.to)) for field in each.fields.values())
        for other in (*targets, *(owner for owner, _ in state.links_to(each.entity.name))):
            if other and other not in found:
                found.append(other)


def _read_by(state: ModelState, field: AttributeField) -> Iterator[str]:
    for member in field.formula.uses if field.attribute.formula else ():
        owner, name = member.identity
        if target := state.classes.get(member.leads_to or ""):
            yield origin(target.entity.uid)
        if member.attribute.formula:
            yield from _read_by(state, state.classes[owner].fields[name])
