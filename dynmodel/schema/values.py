"""The one check that every value passes: a default, a form's input, a REST write and an existing row alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from dynmodel.schema.document import Attribute, Document, EnumValue, named
from dynmodel.schema.names import counted, quote, suggest

#: PostgreSQL cannot put much more than this in an index.
MAX_INDEXED_BYTES = 2000


def significant_digits(number: Decimal) -> str:
    return "".join(map(str, number.as_tuple().digits)).strip("0")


def decimal_size(number: Decimal) -> tuple[int, int]:
    """How many digits stand before the point, and how many are needed after it."""
    if not number:
        return 0, 0
    whole = number.adjusted() + 1
    return max(whole, 0), max(len(significant_digits(number)) - whole, 0)


@dataclass(frozen=True)
class ValueRules:
    """What one attribute accepts."""

    attribute: Attribute
    choices: Sequence[EnumValue] = ()

    @classmethod
    def of(cls, attribute: Attribute, document: Document) -> "ValueRules":
        enumeration = named(document.enumerations, attribute.enumeration) if attribute.enumeration else None
        return cls(attribute, enumeration.values if enumeration else ())

    def parse(self, raw: Any) -> Any:
        """A JSON value or a text as this attribute's type. Null and blank text are None. Raises ValueError."""
        if raw is None or (isinstance(raw, str) and not raw.strip()):
            return None
        value = self.attribute.definition.parse(raw)
        if self.attribute.type == "enum" and not named(self.choices, value):
            names = [choice.name for choice in self.choices]
            raise ValueError(f"{quote(value)} is not a value of {self.attribute.enumeration}.{suggest(value, names)}")
        return value

    def check(self, value: Any) -> None:
        """Raises ValueError if a parsed, non-empty value is outside the attribute's limits."""
        attribute = self.attribute
        if attribute.definition.is_text:
            self._check_length(value)
        if attribute.type == "decimal":
            self._check_precision(value)
        if self.minimum is not None and value < self.minimum:
            raise ValueError(f"Must be at least {attribute.min}.")
        if self.maximum is not None and value > self.maximum:
            raise ValueError(f"Must be at most {attribute.max}.")

    def clean(self, raw: Any) -> Any:
        value = self.parse(raw)
        if value is not None:
            self.check(value)
        return value

    def dump(self, value: Any) -> Any:
        if value is None:
            return None
        if self.attribute.type == "decimal":
            return f"{value:.{self.attribute.precision[1]}f}"
        return self.attribute.definition.dump(value)

    @property
    def default(self) -> Any:
        return self.parse(self.attribute.default)

    @cached_property
    def minimum(self) -> Any:
        return self.parse(self.attribute.min)

    @cached_property
    def maximum(self) -> Any:
        return self.parse(self.attribute.max)

    def _check_length(self, text: str) -> None:
        limit = self.attribute.max_length
        if limit is not None and len(text) > limit:
            raise ValueError(f"Must have at most {counted(limit, 'character')}; this has {len(text):,}.")
        if (self.attribute.unique or self.attribute.index) and len(text.encode()) > MAX_INDEXED_BYTES:
            raise ValueError(f"A unique or indexed text must have at most {MAX_INDEXED_BYTES:,} bytes.")

    def _check_precision(self, number: Decimal) -> None:
        digits, places = self.attribute.precision
        before, after = decimal_size(number)
        if after > places:
            raise ValueError(f"Must have at most {counted(places, 'decimal place')}.")
        if before > digits - places:
            raise ValueError(f"Must have at most {counted(digits - places, 'digit')} before the point.")
