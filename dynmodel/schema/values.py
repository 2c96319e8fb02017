"""The one check that every value passes: a default, a form's input, a REST write and an existing row alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

import re2

from dynmodel.schema.document import Attribute, Document, EnumValue, named
from dynmodel.schema.hosts import key_type
from dynmodel.schema.names import counted, quote, suggest
from dynmodel.schema.types import TYPES
from dynmodel.schema.types.numbers import significant_digits

#: PostgreSQL cannot put much more than this in an index.
MAX_INDEXED_BYTES = 2000
MAX_PATTERN_LENGTH = 1000
MAX_LINKS = 10_000


@lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> Any:
    """RE2 matches in linear time, whatever the pattern and the text. Raises ValueError."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"A pattern may have {MAX_PATTERN_LENGTH:,} characters at most.")
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 2**20
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")[:100]
        raise ValueError(f"RE2 says: {cause}. It has no look-around and no back-references.") from None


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
        if self.attribute.type == "many":
            if not isinstance(raw, list) or len(raw) > MAX_LINKS:
                raise ValueError(f"Expected a list of up to {MAX_LINKS:,} ids.")
            return sorted(set(map(self.parse_key, raw))) or None
        value = self.parse_key(raw) if self.attribute.to else self.attribute.definition.parse(raw)
        if self.attribute.type == "enum" and not named(self.choices, value):
            names = [choice.name for choice in self.choices]
            raise ValueError(f"{quote(value)} is not a value of {self.attribute.enumeration}.{suggest(value, names)}")
        return value

    def parse_key(self, raw: Any) -> Any:
        """The id of a record that this attribute may link to."""
        return TYPES[key_type(str(self.attribute.to))].parse(raw)

    def check(self, value: Any) -> None:
        """Raises ValueError if a parsed, non-empty value is outside the attribute's limits."""
        attribute = self.attribute
        if attribute.definition.is_text:
            self._check_length(value)
        if attribute.pattern is not None and not compile_pattern(attribute.pattern).fullmatch(value):
            raise ValueError(f"Must match the pattern {attribute.pattern}")
        if attribute.definition.has_precision:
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
        return None if value is None else self.dumper(value)

    @cached_property
    def dumper(self) -> Callable[[Any], Any]:
        """Turns a value that is not empty into JSON."""
        if self.attribute.definition.has_precision:
            return f"{{:.{self.attribute.precision[1]}f}}".format
        return self.attribute.definition.dump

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
