"""The parts of an entity that name its attributes, and its permissions."""

from collections.abc import Callable, Iterator, Sequence

from dynmodel.schema.document import Attribute, Entity, Path
from dynmodel.schema.findings import Finding
from dynmodel.schema.groups import groups_named
from dynmodel.schema.hosts import host_models
from dynmodel.schema.names import name_problem, quote, suggest
from dynmodel.schema.types import OPAQUE_TYPES
from dynmodel.schema.validation.attributes import unknown_host
from dynmodel.schema.validation.identities import check_names

MAX_GROUP_NAME_LENGTH = 150
#: PostgreSQL allows 32 columns in an index.
MAX_UNIQUE_ATTRIBUTES = 16


def check_entity(entity: Entity) -> Iterator[Finding]:
    yield from check_names([entity], entity.attributes, "attribute")
    yield from _check_extension(entity)
    if entity.display is not None:
        unusable = ("reference", *OPAQUE_TYPES)
        names = [entity.display]
        yield from _check_listed(entity, "INVALID_DISPLAY", ("display",), names, lambda each: each.type not in unusable)
    if any(not group.strip() or len(group) > MAX_GROUP_NAME_LENGTH for group in groups_named([entity])):
        message = f"Each group that {entity.name} names needs 1 to {MAX_GROUP_NAME_LENGTH} characters."
        yield Finding.about([entity], "INVALID_GROUP", message, "permissions")
    yield from _check_unique(entity)
    yield from _check_rule_names(entity)
    yield from _check_views(entity)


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
        yield from _check_listed(
            entity, "INVALID_UNIQUE", key, unique.attributes, lambda each: _has_order(each) and not each.formula
        )


def _check_rule_names(entity: Entity) -> Iterator[Finding]:
    seen = set()
    for position, rule in enumerate(entity.rules):
        if problem := "is used twice" if rule.name.lower() in seen else name_problem(rule.name):
            message = f"The rule name {quote(rule.name)} in {entity.name} {problem}."
            yield Finding.about([entity], "INVALID_NAME", message, "rules", position)
        seen.add(rule.name.lower())


def _has_order(attribute: Attribute) -> bool:
    return attribute.type not in OPAQUE_TYPES


def _check_views(entity: Entity) -> Iterator[Finding]:
    listing, form = entity.views.list, entity.views.form
    ordering = [term.removeprefix("-") for term in listing.ordering or ()]
    lists: list[tuple[Path, Sequence[str], Callable[[Attribute], bool]]] = [
        (("list", "columns"), [name for name in listing.columns or () if name != "id"], lambda each: True),
        (("list", "filters"), listing.filters or (), lambda each: each.type not in ("json", "file")),
        (("list", "search"), listing.search or (), lambda each: each.definition.is_text or each.type == "reference"),
        (("list", "ordering"), [name for name in ordering if name != "id"], _has_order),
        (("form", "sections"), [name for section in form.sections for name in section.attributes], lambda each: True),
        (("form", "read_only"), form.read_only, lambda each: True),
    ]
    for key, names, is_usable in lists:
        yield from _check_listed(entity, "INVALID_VIEW", ("views", *key), names, is_usable)


def _check_listed(
    entity: Entity, code: str, key: Path, names: Sequence[str], is_usable: Callable[[Attribute], bool]
) -> Iterator[Finding]:
    attributes = {each.name: each for each in entity.all_attributes} if names else {}
    seen = set()
    for name in names:
        if name not in attributes:
            problem = "is not one of its attributes"
        elif not is_usable(attribute := attributes[name]):
            problem = f"cannot be used there, as it is {'a formula ' * bool(attribute.formula)}of type {attribute.type}"
        elif name in seen:
            problem = "is already listed"
        else:
            seen.add(name)
            continue
        place = ".".join(step for step in key if isinstance(step, str))
        usable = [each.name for each in attributes.values() if is_usable(each) and each.name not in seen]
        message = f"The `{place}` of {entity.name} names {quote(name)}, which {problem}."
        yield Finding.about([entity], code, message + (suggest(name, usable) or " Remove it."), *key)
        return
