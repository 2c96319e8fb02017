"""Marks of a poor design that a name gives away. Only English names are recognised."""

import re
from collections.abc import Iterator

from dynmodel.schema import Attribute, Document, Entity
from dynmodel.schema.names import snake_case

_TEXT = ("string", "text")
_NUMBERS = ("integer", "float", "decimal")
#: A name, the types that are wrong for it, and why.
_MISFITS = (
    (r"(.*_)?(price|salary|wage|fee|cost|subtotal|revenue|budget)", (*_TEXT, "float"), "money needs an exact decimal"),
    (r"(.*_)?(date|birthday|deadline)|date_of_.*|(cre|upd)ated_(at|on)", (*_TEXT, *_NUMBERS), "it holds a date"),
    (r"(is|has)_.*", (*_TEXT, *_NUMBERS), "it holds yes or no"),
    (
        r"(.*_)?(phone|telephone|phone_number|zip|zip_code|postcode|postal_code|iban|isbn)",
        _NUMBERS,
        "it needs its zeros",
    ),
    (r"(.*_)?(e_?mail|email_address)", _NUMBERS, "it holds an address"),
)
_UNFIT_TO_DISPLAY = ("boolean", "enum", "float", "json", "file", "many")


def check_soundness(before: Document, after: Document) -> dict[str, list[str]]:
    """The problems of what is new or changed, under `types`, `references` and `display`."""
    old = {each.uid: (each.name, each.type) for _, each in before.attributes()}
    fresh = [(entity, each) for entity, each in after.attributes() if old.get(each.uid) != (each.name, each.type)]
    entities = {snake_case(each.name): each for each in after.entities}
    earlier = {each.uid: each for each in before.entities}
    return {
        "types": [problem for pair in fresh for problem in _check_type(*pair)],
        "references": [problem for pair in fresh for problem in _check_reference(*pair, entities)],
        "display": [problem for each in after.entities for problem in _check_display(each, earlier.get(each.uid))],
    }


def _check_type(entity: Entity, attribute: Attribute) -> Iterator[str]:
    for name, wrong, reason in _MISFITS:
        if attribute.type in wrong and re.fullmatch(name, snake_case(attribute.name)):
            yield f"{entity.name}.{attribute.name} has the type {attribute.type}, but {reason}."
            return


def _check_reference(entity: Entity, attribute: Attribute, entities: dict[str, Entity]) -> Iterator[str]:
    target = entities.get(snake_case(attribute.name).removesuffix("_id"))
    if target is None or target is entity or attribute.formula:
        return
    title = f"{entity.name}.{attribute.name}"
    if attribute.type in ("string", "integer"):
        yield f"{title} has the type {attribute.type}, and should be a reference to {target.name}."
    elif attribute.type == "reference" and attribute.to != target.name and "." not in str(attribute.to):
        yield f"{title} refers to {attribute.to}, and not to {target.name}."


def _check_display(entity: Entity, earlier: Entity | None) -> Iterator[str]:
    display, was = entity.display_attribute, earlier.display_attribute if earlier else None
    if display is None:
        if was:
            yield f"{entity.name} has lost its display attribute, so its records have no names."
    elif display.type in _UNFIT_TO_DISPLAY and (was is None or (was.uid, was.type) != (display.uid, display.type)):
        yield f"{entity.name} names its records by {display.name}, and a {display.type} cannot tell them apart."
