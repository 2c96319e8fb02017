"""Between the phrases that people type and the names in the document."""

from collections.abc import Sequence
from typing import Any

from agent.builder.planners.commands.syntax import Phrase
from agent.builder.planners.interface import PlannerError
from dynmodel.schema import Entity
from dynmodel.schema.document import E
from dynmodel.schema.names import (
    humanise,
    loose_key,
    pascal_case,
    quote,
    snake_case,
    suggest,
    upper_first,
)


def match(elements: Sequence[E], phrase: Phrase) -> E | None:
    """The element with that name, however it is spaced or cased, or else the only one with that label."""
    key = loose_key(phrase.text)
    for candidates in (
        [each for each in elements if each.name.lower() == phrase.text.lower()],
        [each for each in elements if loose_key(each.name) == key],
        [each for each in elements if loose_key(each.label_in()) == key],
    ):
        if len(candidates) == 1:
            return candidates[0]
    return None


def find(elements: Sequence[E], phrase: Phrase, kind: str) -> E:
    if element := match(elements, phrase):
        return element
    choices = suggest(phrase.text, [each.name for each in elements])
    raise PlannerError(f"There is no {kind} named {quote(phrase.text)}.{choices}")


def attribute_names(entity: Entity, phrases: Sequence[Phrase]) -> tuple[str, ...]:
    """Attribute names. `id` and a `-` before a name pass, for the lists that take them."""
    names = []
    for phrase in phrases:
        text = phrase.text.removeprefix("-")
        name = (
            "id"
            if text.lower() == "id"
            else find(entity.all_attributes, Phrase(text), f"attribute of {entity.name}").name
        )
        names.append("-" * (text != phrase.text) + name)
    return tuple(names)


def type_naming(phrase: Phrase) -> dict[str, Any]:
    """The name and label of a new entity or enumeration."""
    name = _starting_with_a_letter(pascal_case(phrase.text), "Entity")
    is_spelt_out = phrase.text == name or upper_first(phrase.text) == humanise(name)
    return {"name": name, "label": None if is_spelt_out else upper_first(phrase.text)}


def member_naming(phrase: Phrase) -> dict[str, Any]:
    """The name and label of a new attribute or value. A phrase that is just a name gets the default label."""
    name = _starting_with_a_letter(snake_case(phrase.text), "value_")
    is_just_a_name = phrase.text.isascii() and phrase.text.isidentifier() and not phrase.text.isupper()
    return {"name": name, "label": None if is_just_a_name else upper_first(phrase.text)}


def _starting_with_a_letter(name: str, prefix: str) -> str:
    return name if name[:1].isalpha() else f"{prefix}{name}".rstrip("_")
