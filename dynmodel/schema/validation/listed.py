"""A list of attribute names, wherever an entity has one."""

from collections.abc import Callable, Iterator, Sequence

from dynmodel.schema.document import Attribute, Entity, Path
from dynmodel.schema.findings import Finding
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.types import OPAQUE_TYPES


def has_order(attribute: Attribute) -> bool:
    return attribute.type not in OPAQUE_TYPES


def check_listed(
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
