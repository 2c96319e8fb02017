"""Whether a well-formed document makes sense. Needs no rows; `dynmodel.review` adds what does."""

from collections.abc import Iterator, Sequence
from itertools import islice

from dynmodel.schema.document import Document, Element, Enumeration
from dynmodel.schema.findings import MAX_FINDINGS, Finding
from dynmodel.schema.names import loose_key, quote
from dynmodel.schema.scope import Scope
from dynmodel.schema.validation.attributes import check_attribute
from dynmodel.schema.validation.automations import check_automations
from dynmodel.schema.validation.entities import check_entity
from dynmodel.schema.validation.formulas import check_formulas
from dynmodel.schema.validation.identities import check_names, check_reverse_names, check_uids
from dynmodel.schema.validation.reports import check_reports

MAX_ENTITIES = 2000
MAX_ATTRIBUTES = 500
MAX_ENUM_VALUES = 1000
#: Rules, and unique constraints, of one entity.
MAX_CONSTRAINTS = 100


def validate(document: Document) -> list[Finding]:
    """The document's errors, up to the first hundred. With none, it can be built into tables and classes."""
    return list(islice(_check_limits(document), MAX_FINDINGS)) or list(islice(_check(document), MAX_FINDINGS))


def _check_limits(document: Document) -> Iterator[Finding]:
    lists: list[tuple[Sequence[Element], int, str]] = [
        (document.entities, MAX_ENTITIES, "entities in a model"),
        (document.enumerations, MAX_ENTITIES, "enumerations in a model"),
        *((entity.attributes, MAX_ATTRIBUTES, f"attributes in {entity.name}") for entity in document.entities),
        *((each.values, MAX_ENUM_VALUES, f"values in {each.name}") for each in document.enumerations),
    ]
    for entity in document.entities:
        for key, parts in (("rules", entity.rules), ("unique", entity.unique)):
            if len(parts) > MAX_CONSTRAINTS:
                message = f"There may be at most {MAX_CONSTRAINTS} entries under `{key}` in {entity.name}."
                yield Finding.about([entity], "LIMIT_EXCEEDED", message, key)
    for elements, limit, what in lists:
        if len(elements) > limit:
            message = f"There may be at most {limit:,} {what}, and there are {len(elements):,}."
            yield Finding.about([elements[limit]], "LIMIT_EXCEEDED", message)


def _check(document: Document) -> Iterator[Finding]:
    scope = Scope(document)
    yield from check_uids(document)
    yield from check_names([], document.enumerations, "enumeration")
    yield from check_names([], document.entities, "entity")
    for enumeration in document.enumerations:
        yield from _check_enumeration(enumeration)
    has_sound_attributes = True
    for entity in document.entities:
        yield from check_entity(entity)
        faults = [finding for each in entity.attributes for finding in check_attribute(entity, each, scope)]
        yield from faults or check_formulas(entity, scope)
        has_sound_attributes = has_sound_attributes and not faults
    if has_sound_attributes:
        yield from check_automations(scope)
        yield from check_reports(scope)
    yield from check_reverse_names(document)


def _check_enumeration(enumeration: Enumeration) -> Iterator[Finding]:
    if not enumeration.values:
        message = f"The enumeration {enumeration.name} has no values. List at least one under `values`."
        yield Finding.about([enumeration], "EMPTY_ENUMERATION", message)
    yield from check_names([enumeration], enumeration.values, "value")
    owners = {loose_key(value.name): value for value in enumeration.values}
    for value in enumeration.values:
        for text in value.replaces:
            if (owner := owners.setdefault(loose_key(text), value)) is not value:
                message = (
                    f"{enumeration.name}.{value.name} replaces {quote(text)}, which also stands for {owner.name}. "
                    "Remove one of the two."
                )
                yield Finding.about([enumeration, value], "INVALID_VALUE", message, "replaces")
