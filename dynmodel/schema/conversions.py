"""What a column holds, and how a value moves from one such column to another."""

import json
import re
from datetime import datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from enum import Enum
from functools import cached_property
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict

from dynmodel.schema.names import loose_key
from dynmodel.schema.notation.formats import ColumnNotation
from dynmodel.schema.notation.lists import page_titles, split_list
from dynmodel.schema.notation.stored_texts import read_stored_moment, read_stored_number, respelled
from dynmodel.schema.parsing import parse_decimal
from dynmodel.schema.types import TYPES, TypeName
from dynmodel.schema.types.definition import AttributeType
from dynmodel.schema.values import decimal_size

_ROUNDING = Context(prec=100, rounding=ROUND_HALF_UP)


class Fidelity(Enum):
    EXACT = "exact"
    #: Cut, rounded, or without its leading zeros.
    ALTERED = "altered"
    LOST = "lost"


class Choice(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: What the column stores. It is chosen once, so renaming a value touches no row.
    code: str
    name: str
    labels: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()


class Shape(BaseModel):
    """The values that a column can hold. An enum's are its codes, and those of a `many` are sorted tuples of ids."""

    model_config = ConfigDict(frozen=True)

    type: TypeName
    length: int | None = None
    digits: int = 0
    places: int = 0
    #: The uid of the entity that it links to, or of an enum's enumeration.
    target: str | None = None
    #: The type of the ids that it links to.
    key: TypeName = "integer"
    choices: tuple[Choice, ...] = ()

    @cached_property
    def names_by_code(self) -> dict[str, str]:
        return {choice.code: choice.name for choice in self.choices}

    @cached_property
    def _codes_by_text(self) -> dict[str, str]:
        # An exact spelling wins over a loose one, and a name over a replaced text, and that over a label.
        texts = [(label, choice.code) for choice in self.choices for label in choice.labels]
        texts += [(text, choice.code) for choice in self.choices for text in choice.replaces]
        texts += [(choice.name, choice.code) for choice in self.choices]
        return {loose_key(text): code for text, code in texts} | dict(texts)

    @cached_property
    def _heirs(self) -> dict[str, str]:
        return {loose_key(text): choice.code for choice in self.choices for text in choice.replaces}

    @property
    def definition(self) -> AttributeType:
        return TYPES[self.type]

    @property
    def item_definition(self) -> AttributeType:
        """The type of one stored value. For a link, that of its ids."""
        return TYPES[self.key if self.is_link else self.type]

    @property
    def is_link(self) -> bool:
        return self.type in ("reference", "many")

    @property
    def family(self) -> tuple[str, str | None]:
        """Equal for shapes that differ only in how much they hold."""
        return "text" if self.definition.is_text else self.type, self.target

    def heir_of(self, name: str) -> str | None:
        """The code of the value that `replaces` this one."""
        return self._heirs.get(loose_key(name))

    def code_for(self, text: str) -> str | None:
        return self._codes_by_text.get(text.strip()) or self._codes_by_text.get(loose_key(text))

    def holds(self, other: "Shape") -> bool:
        """Whether every value of `other` is a value of this shape as it stands."""
        if self.definition.is_text and other.definition.is_text:
            long_enough = self.length is None or (other.length is not None and self.length >= other.length)
            return long_enough and (self.definition.is_free_text or self.type == other.type)
        return (
            (self.type, self.target) == (other.type, other.target)
            and self.places >= other.places
            and self.digits - self.places >= other.digits - other.places
            and self.names_by_code.keys() >= other.names_by_code.keys()
        )

    def dump(self, value: Any) -> Any:
        """A stored value as JSON."""
        if self.type == "enum":
            return self.names_by_code.get(value, value)
        if value is None:
            return None
        if self.type == "many":
            return list(map(self.item_definition.dump, value))
        if self.type == "file":
            return value.rpartition("/")[2]
        return self.item_definition.dump(value)


class Directory(Protocol):
    """The records that a shape links to, by their display texts."""

    def name_of(self, shape: Shape, key: Any) -> str | None: ...

    def key_of(self, shape: Shape, name: str) -> Any:
        """None unless exactly one record has that name. With a `many`, the text may yet turn out to hold several."""


_TEXT = Shape(type="text")
_OPEN = ColumnNotation()


def convert(
    value: Any, source: Shape, target: Shape, directory: Directory | None = None, notation: ColumnNotation = _OPEN
) -> tuple[Any, Fidelity]:
    """`value` as `target` would store it. What does not convert is None and LOST; blank text is just None.

    A text is read in the `notation`. Where that is open, one whose meaning depends on it does not convert.
    """
    if value is None or (isinstance(value, str) and not value.strip()):
        return None, Fidelity.EXACT
    try:
        if source.is_link or target.is_link:
            converted, exact = _convert_link(value, source, target, directory)
        else:
            converted, exact = _convert(value, source, target, notation)
    except (ValueError, OverflowError):
        return None, Fidelity.LOST
    return converted, Fidelity.EXACT if exact else Fidelity.ALTERED


def is_api_spelling(text: str, target: Shape, notation: ColumnNotation) -> bool:
    """Whether a text for a number, a date or a moment is read just as the API would read it."""
    try:
        value = (parse_decimal if target.definition.is_number else datetime.fromisoformat)(text.strip())
    except ValueError:
        return False
    if notation.zone and isinstance(value, datetime):
        return value.tzinfo is not None
    return not (notation.decimal_mark == "comma" and "." in text)


def _convert_link(value: Any, source: Shape, target: Shape, directory: Directory | None) -> tuple[Any, bool]:
    """A whole number is an id, and anything else a display text. Whether an id exists is left to the caller."""
    items = list(value) if source.type == "many" else [value]
    if target.is_link and (source.target == target.target or source.type == target.key == "integer"):
        keys = items
    elif source.is_link and target.type == source.key == "integer":
        return items[0], len(items) == 1
    elif directory is None:
        raise ValueError
    elif not target.is_link:
        names = [directory.name_of(source, key) for key in items]
        converted, exact = _convert(", ".join(_found(names)), _TEXT, target)
        return converted, exact and None not in names
    elif source.is_link:
        single = target.model_copy(update={"type": "reference"})
        keys = [name and directory.key_of(single, name) for name in (directory.name_of(source, key) for key in items)]
    else:
        text = _convert(value, source, _TEXT)[0]
        keys = _keys_named(text, target, directory)
    found = sorted(set(_found(keys)))
    if target.type == "many":
        return tuple(found), None not in keys
    return found[0], len(keys) == 1


def _keys_named(text: str, target: Shape, directory: Directory) -> list[Any]:
    if not (names := page_titles(text)):
        if (key := directory.key_of(target, text)) is not None or target.type != "many":
            return [key]
        names = split_list(text)
    # Each is one name now, even if it has a comma.
    single = target.model_copy(update={"type": "reference"})
    return [directory.key_of(single, name) for name in names]


def _found(items: list[Any]) -> list[Any]:
    if found := [item for item in items if item is not None]:
        return found
    raise ValueError


def _convert(value: Any, source: Shape, target: Shape, notation: ColumnNotation = _OPEN) -> tuple[Any, bool]:
    if target.type == "file":
        # A text must never come to stand for a path on the disk.
        if source.type != "file":
            raise ValueError
        return value, True
    plain = source.dump(value)
    if source.type == "file":
        return _convert(plain, _TEXT, target)[0], False
    if source.type == "enum" and source.target == target.target:
        return _found([value if value in target.names_by_code else target.heir_of(plain)])[0], True
    if target.type == "json":
        return plain, True
    if target.definition.is_number:
        if source.definition.is_text:
            number, exact = _to_number(read_stored_number(plain, notation), target)
        else:
            number, exact = _to_number(parse_decimal(int(plain) if isinstance(plain, bool) else plain), target)
        # In a postcode or a phone number, a leading zero or plus is part of the value.
        return number, exact and not re.match(r"\s*(\+|-?0[0-9])", str(plain))
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    if target.type == "enum":
        if code := target.code_for(text):
            return code, True
        raise ValueError
    if notation.zone and target.type == "datetime" and source.definition.is_text:
        return read_stored_moment(text, notation, ZoneInfo(notation.zone)), True
    try:
        return _parse(value, source, target, text)
    except ValueError:
        if not source.definition.is_text:
            raise
    return _parse(value, source, target, respelled(text, target.definition, notation))


def _parse(value: Any, source: Shape, target: Shape, text: str) -> tuple[Any, bool]:
    if target.definition.convert and (converted := target.definition.convert(value, source.definition, text)):
        return converted
    parsed = target.definition.parse(text)
    if target.length is None or len(parsed) <= target.length:
        return parsed, True
    if target.definition.is_free_text and parsed[: target.length].strip():
        return parsed[: target.length], False
    raise ValueError


def _to_number(number: Decimal, target: Shape) -> tuple[Any, bool]:
    if target.type == "float":
        nearest = target.definition.parse(number)
        return nearest, Decimal(repr(nearest)) == number
    if decimal_size(number)[0] > 38:
        raise ValueError
    rounded = number.quantize(Decimal(1).scaleb(-target.places), context=_ROUNDING)
    if target.definition.has_precision and decimal_size(rounded)[0] > target.digits - target.places:
        raise ValueError
    return target.definition.parse(rounded), rounded == number
