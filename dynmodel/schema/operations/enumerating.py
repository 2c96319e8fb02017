"""Makes an enumeration of the texts that the records hold, for a planner that may not know them.

A plan has the operation without its texts. Whoever applies it adds them, and hides them again in what goes back.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic.json_schema import SkipJsonSchema

from dynmodel.schema.document import Attribute, Document, Entity, Enumeration, EnumValue, Text, named
from dynmodel.schema.names import first_free, humanise, loose_key, snake_case, upper_first
from dynmodel.schema.operations.attributes import AttributeChanges, UpdateAttribute
from dynmodel.schema.operations.base import BaseOperation, OperationError, added, find, swapped

MAX_VALUES_FROM_ROWS = 100

#: Gives at most so many of an attribute's stored values as text, commonest first.
ReadTexts = Callable[[Entity, Attribute, int], list[str]]

_HIDDEN = "(the values in the records)"


class MakeEnumeration(BaseOperation):
    """Turn a text attribute into an enum whose values the server takes from the records.

    The enumeration is created, or gets the values that it lacks.
    """

    action: Literal["make_enumeration"] = "make_enumeration"
    entity: Text
    attribute: Text
    enumeration: Text
    texts: SkipJsonSchema[tuple[Text, ...]] = ()

    def apply(self, document: Document) -> Document:
        entity, attribute = self.find_in(document)
        old = named(document.enumerations, self.enumeration)
        if old is None and not self.texts:
            raise OperationError(
                f"No published record has a value for {entity.name}.{attribute.name}. Name the values."
            )
        kept = old.values if old else ()
        values = (*kept, *enum_values([text for text in self.texts if not _meaning(kept, text)], kept))
        new = old.replace(values=values) if old else Enumeration(name=self.enumeration, values=values)
        listed = swapped(document.enumerations, old, new) if old else added(document.enumerations, new, "enumeration")
        default = None if attribute.default is None else _meaning(values, str(attribute.default))
        changes = AttributeChanges(type="enum", enumeration=new.name, default=default and default.name)
        update = UpdateAttribute(entity=self.entity, attribute=self.attribute, changes=changes)
        return update.apply(document.replace(enumerations=listed))

    def describe(self) -> str:
        return f"Change {self.entity}.{self.attribute} to the enumeration {self.enumeration}, with {_HIDDEN[1:-1]}"

    def find_in(self, document: Document) -> tuple[Entity, Attribute]:
        entity = find(document.entities, self.entity, "entity")
        return entity, find(entity.attributes, self.attribute, f"attribute of {entity.name}")


def _meaning(values: Sequence[EnumValue], text: str) -> EnumValue | None:
    """The value that a conversion would give the text."""
    key = loose_key(text)
    spellings = ((each, (each.name, each.label_in(), *each.replaces)) for each in values)
    return next((each for each, texts in spellings if key in map(loose_key, texts)), None)


def enum_values(texts: Sequence[str], beside: Sequence[EnumValue] = ()) -> tuple[EnumValue, ...]:
    """One value for each text, ignoring case and spaces. Every text matches its own value and no other."""
    by_key: dict[str, str] = {}
    for text in texts:
        by_key.setdefault(loose_key(text), " ".join(text.split()))
    taken, values = {loose_key(text) for each in beside for text in (each.name, *each.replaces)}, {}
    for key, text in by_key.items():
        stem = snake_case(text)
        stem = (stem if stem[:1].isalpha() else f"value_{stem}")[:60].rstrip("_")
        name = first_free(
            stem,
            lambda name: name in values or loose_key(name) in taken or by_key.get(loose_key(name), text) != text,  # noqa: B023
        )
        is_default = upper_first(text) == humanise(name) and loose_key(name) == key
        values[name] = EnumValue(name=name, label=None if is_default else upper_first(text))
    return tuple(values.values())


def texts_in_rows(entity: Entity, attribute: Attribute, read: ReadTexts) -> list[str]:
    """In alphabetical order, and of equal ones the commonest spelling first. Raises OperationError."""
    title = f"{entity.name}.{attribute.name}"
    if attribute.to or attribute.definition.is_categorical or attribute.definition.is_opaque:
        raise OperationError(f"{title} is of type {attribute.type}, so no list is taken from its rows.")
    # Several spellings may fall together into one value, so more are read than will be kept.
    limit = MAX_VALUES_FROM_ROWS * 10
    texts = [text for text in read(entity, attribute, limit) if text.strip()]
    if len(texts) == limit or len({loose_key(text) for text in texts}) > MAX_VALUES_FROM_ROWS:
        raise OperationError(f"{title} has more than {MAX_VALUES_FROM_ROWS} different values.")
    return sorted(texts, key=loose_key)


def with_texts(document: Document, operations: Sequence[Any], read: ReadTexts) -> Sequence[Any]:
    """The operations, with the records' texts in each that needs them. Raises OperationError."""
    if not reads_rows(operations):
        return operations
    result = []
    for operation in operations:
        texts = None
        if isinstance(operation, MakeEnumeration):
            found = None
            with suppress(OperationError):
                found = operation.find_in(document)
            texts = found and tuple(texts_in_rows(*found, read))
        result.append(operation.model_copy(update={"texts": texts}) if texts else operation)
        # Applying them all tells of a step that does not fit, with its number.
        with suppress(OperationError):
            document = result[-1].apply(document)
    return result


def reads_rows(steps: Iterable[Any]) -> bool:
    """`steps` are operations, or the steps of a plan."""
    return any(each.action == "make_enumeration" for each in steps)


def without_texts(before: Document, after: Document, steps: Sequence[Any]) -> Document:
    """`after` for a language model to read: the values that the steps took from the records are left out."""
    if not reads_rows(steps):
        return after
    known = before.uids()
    plan = json.dumps([each.model_dump(mode="json") for each in steps])

    def is_in_plan(value: EnumValue) -> bool:
        return all(json.dumps(text) in plan for text in (value.name, value.label) if text)

    def hide(enumeration: Enumeration) -> Enumeration:
        kept = [each for each in enumeration.values if each.uid in known or is_in_plan(each)]
        hidden = [EnumValue(name=_HIDDEN, uid=f"{enumeration.uid}?")] * (len(kept) < len(enumeration.values))
        return enumeration.replace(values=[*kept, *hidden])

    return after.replace(enumerations=list(map(hide, after.enumerations)))


def without_suggestions(message: str, steps: Sequence[Any]) -> str:
    """A refusal for a language model to read. The choices that it offers could be values from the records."""
    is_about_values = reads_rows(steps) and re.search("value of|option of", message)
    return re.split(" Did you mean | Choose from: ", message)[0] if is_about_values else message
