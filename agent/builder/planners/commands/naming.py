"""Between the phrases that people type and the names in the document."""

from collections.abc import Sequence
from typing import Any

from agent.builder.planners.commands.syntax import Phrase
from agent.builder.planners.interface import PlannerError
from dynmodel.schema import EnumValue
from dynmodel.schema.document import E
from dynmodel.schema.names import (
    first_free,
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


def enum_values(texts: Sequence[str]) -> tuple[EnumValue, ...]:
    """One value for each text, ignoring case and spaces. Every text matches its own value and no other."""
    by_key: dict[str, str] = {}
    for text in texts:
        by_key.setdefault(loose_key(text), " ".join(text.split()))
    values: dict[str, EnumValue] = {}
    for key, text in by_key.items():
        stem = member_naming(Phrase(text))["name"][:60].rstrip("_")
        name = first_free(stem, lambda name: name in values or by_key.get(loose_key(name), text) != text)  # noqa: B023
        is_default = upper_first(text) == humanise(name) and loose_key(name) == key
        values[name] = EnumValue(name=name, label=None if is_default else upper_first(text))
    return tuple(values.values())


def _starting_with_a_letter(name: str, prefix: str) -> str:
    return name if name[:1].isalpha() else f"{prefix}{name}".rstrip("_")
