"""Sample records as they are written, by name and as text, and how they follow later edits of the document."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from dynmodel.schema.document import Attribute, Document, E, Entity, named
from dynmodel.schema.parts import Part, Text

MAX_SAMPLE_RECORDS = 200
MAX_SAMPLE_CHARACTERS = 200_000
#: As a link: some record that exists already. For a link to a user, whoever publishes.
ANY = "any"


def _as_text(value: Any) -> Any:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


class SampleTable(Part):
    entity: Text
    records: tuple[dict[Text, Annotated[Text, BeforeValidator(_as_text)]], ...]


def count_records(tables: Sequence[SampleTable]) -> int:
    return sum(len(each.records) for each in tables)


def replacing(waiting: Sequence[SampleTable], new: Sequence[SampleTable]) -> tuple[SampleTable, ...]:
    """One table for each entity. An entity that `new` names has only the records from there."""
    joined: dict[str, tuple[dict[str, str], ...]] = {}
    for each in new:
        joined[each.entity] = joined.get(each.entity, ()) + each.records
    records = {each.entity: each.records for each in waiting} | joined
    return tuple(SampleTable(entity=name, records=each) for name, each in records.items() if each)


def uids_used(tables: Sequence[SampleTable], document: Document) -> dict[str, str]:
    """By a path such as `Order.status.paid`, the uid of each entity, attribute and enum value that they name."""
    return dict(_uids_used(tables, document))


def _uids_used(tables: Sequence[SampleTable], document: Document) -> Iterator[tuple[str, str]]:
    for table in tables:
        if entity := named(document.entities, table.entity):
            yield entity.name, entity.uid
            for name, text in {pair for record in table.records for pair in record.items()}:
                if attribute := named(entity.all_attributes, name):
                    yield f"{entity.name}.{name}", attribute.uid
                    enumeration = named(document.enumerations, attribute.enumeration)
                    if value := enumeration and named(enumeration.values, text):
                        yield f"{entity.name}.{name}.{text}", value.uid


def follow_edits(tables: Sequence[SampleTable], uids: Mapping[str, str], document: Document) -> tuple[SampleTable, ...]:
    """The tables in the document's present names, without whatever it no longer stores."""
    used = set(uids.values())

    def find(elements: Sequence[E], path: str, name: str) -> E | None:
        # An element that was typed anew, or planned on other edits, has its name and another uid.
        namesake = named((each for each in elements if each.uid not in used), name)
        return next((each for each in elements if each.uid == uids.get(path)), namesake)

    def value(attribute: Attribute, path: str, text: str) -> str:
        enumeration = named(document.enumerations, attribute.enumeration)
        if enumeration is None:
            return text
        found = find(enumeration.values, f"{path}.{text}", text)
        found = found or next((each for each in enumeration.values if text in each.replaces), None)
        return found.name if found else text

    def followed(table: SampleTable, entity: Entity) -> SampleTable:
        names = {name for record in table.records for name in record}
        typed = [each for each in entity.all_attributes if not (each.formula or each.on_save)]
        kept = {name: found for name in names if (found := find(typed, f"{table.entity}.{name}", name))}
        records = (
            {
                kept[name].name: value(kept[name], f"{table.entity}.{name}", text)
                for name, text in record.items()
                if name in kept
            }
            for record in table.records
        )
        return SampleTable(entity=entity.name, records=tuple(records))

    return tuple(
        followed(table, entity) for table in tables if (entity := find(document.entities, table.entity, table.entity))
    )
