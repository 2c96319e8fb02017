"""The parts of an entity that name its attributes, and its permissions."""

from collections.abc import Iterator

from dynmodel.schema.document import Entity
from dynmodel.schema.findings import Finding
from dynmodel.schema.groups import groups_named
from dynmodel.schema.hosts import host_models
from dynmodel.schema.names import name_problem, quote
from dynmodel.schema.types import OPAQUE_TYPES
from dynmodel.schema.validation.attributes import unknown_host
from dynmodel.schema.validation.identities import check_names
from dynmodel.schema.validation.listed import check_listed, has_order
from dynmodel.schema.validation.views import check_views

MAX_GROUP_NAME_LENGTH = 150
#: PostgreSQL allows 32 columns in an index.
MAX_UNIQUE_ATTRIBUTES = 16


def check_entity(entity: Entity) -> Iterator[Finding]:
    yield from check_names([entity], entity.attributes, "attribute")
    yield from _check_extension(entity)
    if entity.display is not None:
        unusable = ("reference", *OPAQUE_TYPES)
        names = [entity.display]
        yield from check_listed(entity, "INVALID_DISPLAY", ("display",), names, lambda each: each.type not in unusable)
    if any(not group.strip() or len(group) > MAX_GROUP_NAME_LENGTH for group in groups_named([entity])):
        message = f"Each group that {entity.name} names needs 1 to {MAX_GROUP_NAME_LENGTH} characters."
        yield Finding.about([entity], "INVALID_GROUP", message, "permissions")
    yield from _check_unique(entity)
    yield from _check_rule_names(entity)
    yield from check_views(entity)


def _check_extension(entity: Entity) -> Iterator[Finding]:
    if (link := entity.host_link) is None:
        return
    if link.to not in host_models():
        yield unknown_host([entity], str(link.to), "extends")
    for attribute in entity.attributes:
        if attribute.name.lower() == link.name:
            message = f"{entity.name} extends {link.to}, so it already has `{link.name}`. Remove or rename this one."
            yield Finding.about([entity, attribute], "DUPLICATE_NAME", message, "name")


def _check_unique(entity: Entity) -> Iterator[Finding]:
    for position, unique in enumerate(entity.unique):
        key = "unique", position
        if not 1 <= len(unique.attributes) <= MAX_UNIQUE_ATTRIBUTES:
            message = f"Each `unique` of {entity.name} needs 1 to {MAX_UNIQUE_ATTRIBUTES} attributes."
            yield Finding.about([entity], "INVALID_UNIQUE", message, *key)
        yield from check_listed(
            entity, "INVALID_UNIQUE", key, unique.attributes, lambda each: has_order(each) and not each.formula
        )


def _check_rule_names(entity: Entity) -> Iterator[Finding]:
    seen = set()
    for position, rule in enumerate(entity.rules):
        if problem := "is used twice" if rule.name.lower() in seen else name_problem(rule.name):
            message = f"The rule name {quote(rule.name)} in {entity.name} {problem}."
            yield Finding.about([entity], "INVALID_NAME", message, "rules", position)
        seen.add(rule.name.lower())
