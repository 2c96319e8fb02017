"""Whether a well-formed document makes sense. Needs no rows; `dynmodel.review` adds what does."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from dynmodel.schema.attribute_types import TYPE_OPTIONS
from dynmodel.schema.document import Attribute, Document, Element, Entity, Enumeration, named
from dynmodel.schema.findings import Finding
from dynmodel.schema.names import name_problem, quote, suggest
from dynmodel.schema.values import ValueRules
from dynmodel.schema.yaml_reader import MAX_FINDINGS

MAX_ENTITIES = 2000
MAX_ATTRIBUTES = 500
MAX_ENUM_VALUES = 1000
MAX_GROUP_NAME_LENGTH = 150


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
    for elements, limit, what in lists:
        if len(elements) > limit:
            message = f"There may be at most {limit:,} {what}, and there are {len(elements):,}."
            yield Finding.about([elements[limit]], "LIMIT_EXCEEDED", message)


def _check(document: Document) -> Iterator[Finding]:
    yield from _check_uids(document)
    yield from _check_names([], document.enumerations, "enumeration")
    yield from _check_names([], document.entities, "entity")
    for enumeration in document.enumerations:
        yield from _check_enumeration(enumeration)
    for entity in document.entities:
        yield from _check_entity(entity)
        for attribute in entity.attributes:
            # Each of these checks relies on those before it having passed.
            for check in (_check_options, _check_target, _check_values):
                if findings := list(check(entity, attribute, document)):
                    yield from findings
                    break
    yield from _check_reverse_names(document)


def _check_uids(document: Document) -> Iterator[Finding]:
    seen: dict[str, Element] = {}
    for _, element in document.elements():
        if not re.fullmatch(r"[A-Za-z0-9_.-]{0,64}", element.uid):
            message = f"The uid of {element.name} may hold up to 64 letters, digits, dots, dashes and underscores."
            yield Finding.about([element], "INVALID_UID", message, "uid")
        elif element.uid in seen:
            message = (
                f"{element.name} has the same uid as {seen[element.uid].name}. "
                "If it is a copy, delete its uid and it will get a new one."
            )
            yield Finding.about([element], "DUPLICATE_UID", message, "uid")
        elif element.uid:
            seen[element.uid] = element


def _check_names(parent: Sequence[Element], elements: Sequence[Element], kind: str) -> Iterator[Finding]:
    place = f" in {parent[0].name}" if parent else ""
    seen: dict[str, str] = {}
    for element in elements:
        name = element.name
        if problem := name_problem(name):
            message = f"The {kind} name {quote(name)}{place} {problem}. Other text belongs in its `label`."
            yield Finding.about([*parent, element], "INVALID_NAME", message, "name")
        elif kind == "attribute" and name.lower() == "id":
            message = f"Every record{place} already has an `id`. Remove this attribute, or call it `source_id`."
            yield Finding.about([*parent, element], "INVALID_NAME", message, "name")
        elif name.lower() in seen:
            clash = "is used twice" if seen[name.lower()] == name else f"differs only in case from {seen[name.lower()]}"
            message = f"The {kind} name {quote(name)}{place} {clash}. Rename or remove one of them."
            yield Finding.about([*parent, element], "DUPLICATE_NAME", message, "name")
        seen[name.lower()] = name


def _check_enumeration(enumeration: Enumeration) -> Iterator[Finding]:
    if not enumeration.values:
        message = f"The enumeration {enumeration.name} has no values. List at least one under `values`."
        yield Finding.about([enumeration], "EMPTY_ENUMERATION", message)
    yield from _check_names([enumeration], enumeration.values, "value")


def _check_entity(entity: Entity) -> Iterator[Finding]:
    yield from _check_names([entity], entity.attributes, "attribute")
    usable = [attribute.name for attribute in entity.attributes if attribute.type not in ("reference", "json")]
    if entity.display is not None and entity.display not in usable:
        cause = "a reference or JSON" if named(entity.attributes, entity.display) else "not one of its attributes"
        way_out = suggest(entity.display, usable) or " Remove `display`."
        message = f"The display attribute of {entity.name}, {quote(entity.display)}, is {cause}.{way_out}"
        yield Finding.about([entity], "INVALID_DISPLAY", message, "display")
    if any(not group.strip() or len(group) > MAX_GROUP_NAME_LENGTH for group in entity.permissions.groups()):
        message = f"Each group in the permissions of {entity.name} needs 1 to {MAX_GROUP_NAME_LENGTH} characters."
        yield Finding.about([entity], "INVALID_GROUP", message, "permissions")


def _check_options(entity: Entity, attribute: Attribute, document: Document) -> Iterator[Finding]:
    subject, title = [entity, attribute], f"{entity.name}.{attribute.name}"
    for key in sorted(TYPE_OPTIONS - attribute.definition.options):
        if getattr(attribute, key) != Attribute.model_fields[key].default:
            message = f"{title} is of type {attribute.type}, which takes no `{key}`. Remove it, or change the type."
            yield Finding.about(subject, "INVALID_OPTION", message, key)
    digits, places = attribute.precision
    if attribute.type == "decimal" and places > digits:
        message = f"{title} has {places} decimal places but {digits} digits in all. Raise `digits` or lower `places`."
        yield Finding.about(subject, "INVALID_OPTION", message, "places")
    if attribute.required and attribute.on_delete == "set_null":
        message = f"{title} is required, so `on_delete: set_null` cannot empty it. Use protect or cascade."
        yield Finding.about(subject, "INVALID_OPTION", message, "on_delete")


def _check_target(entity: Entity, attribute: Attribute, document: Document) -> Iterator[Finding]:
    targets: Sequence[Element]
    if attribute.type == "reference":
        key, kind, targets = "to", "entity", document.entities
    elif attribute.type == "enum":
        key, kind, targets = "enumeration", "enumeration", document.enumerations
    else:
        return
    subject, title, wanted = [entity, attribute], f"{entity.name}.{attribute.name}", getattr(attribute, key)
    if named(targets, wanted):
        return
    choices = suggest(wanted or "", [target.name for target in targets])
    if wanted is None:
        yield Finding.about(subject, "MISSING_KEY", f"{title} needs `{key}`, the name of its {kind}.{choices}", key)
    else:
        message = f"{title} needs the {kind} {quote(wanted)}, which the model does not have. Add it, or change `{key}`."
        yield Finding.about(subject, f"UNKNOWN_{kind.upper()}", message + choices, key)


def _check_values(entity: Entity, attribute: Attribute, document: Document) -> Iterator[Finding]:
    rules = ValueRules.of(attribute, document)
    subject, title = [entity, attribute], f"{entity.name}.{attribute.name}"
    for key, read in (("min", rules.parse), ("max", rules.parse), ("default", rules.clean)):
        try:
            read(getattr(attribute, key))
        except ValueError as error:
            message = f"The `{key}` of {title}, {quote(getattr(attribute, key))}, is not valid. {error}"
            yield Finding.about(subject, "INVALID_VALUE", message, key)
            return
    if rules.minimum is not None and rules.maximum is not None and rules.minimum > rules.maximum:
        yield Finding.about(subject, "INVALID_VALUE", f"The `min` of {title} is above its `max`. Swap them.", "min")


def _check_reverse_names(document: Document) -> Iterator[Finding]:
    taken = {(entity.name, attribute.name.lower()) for entity, attribute in document.attributes()}
    for entity, attribute in document.attributes():
        if attribute.reverse is None or attribute.to is None:
            continue
        place = attribute.to, attribute.reverse.lower()
        problem = name_problem(attribute.reverse)
        if place in taken or place[1] == "id":
            problem = f"is already a name in {attribute.to}"
        if problem:
            title = f"{entity.name}.{attribute.name}"
            message = f"The reverse name {quote(attribute.reverse)} of {title} {problem}. Choose another."
            yield Finding.about([entity, attribute], "INVALID_NAME", message, "reverse")
        taken.add(place)
