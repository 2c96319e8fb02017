"""The attribute types. Storage, validation, filters and the planners all read them from this one table."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from dynmodel.schema import parsing

TypeName = Literal[
    "string",
    "text",
    "email",
    "url",
    "integer",
    "decimal",
    "float",
    "boolean",
    "date",
    "time",
    "datetime",
    "uuid",
    "json",
    "file",
    "enum",
    "reference",
    "many",
]

DEFAULT_DIGITS = 15
DEFAULT_PLACES = 2

_EQUALITY = ("exact", "in", "isnull")
_ORDER = (*_EQUALITY, "gt", "gte", "lt", "lte", "range")
_TEXT = (*_ORDER, "iexact", "contains", "icontains", "startswith", "istartswith", "endswith", "iendswith")

_PLAIN = frozenset({"default", "default_formula", "fill", "formula", "unique", "index"})
_SIZED = _PLAIN | {"length", "pattern"}
_BOUNDED = _PLAIN | {"min", "max"}


def as_it_is(value: Any) -> Any:
    return value


def _iso(value: Any) -> str:
    return str(value.isoformat())


def _iso_utc(value: datetime) -> str:
    return value.astimezone(UTC).isoformat().replace("+00:00", "Z")


@dataclass(frozen=True, kw_only=True)
class AttributeType:
    #: Reads a JSON value or a text; raises ValueError.
    parse: Callable[[Any], Any]
    #: The value as JSON.
    dump: Callable[[Any], Any] = as_it_is
    #: The keys of an attribute that apply to this type, beside those that apply to all.
    options: frozenset[str] = _PLAIN
    #: The filters that the data API offers.
    lookups: tuple[str, ...] = _ORDER
    default_length: int | None = None

    @property
    def is_text(self) -> bool:
        return "length" in self.options


TYPES: dict[TypeName, AttributeType] = {
    "string": AttributeType(parse=parsing.parse_text, options=_SIZED, lookups=_TEXT, default_length=255),
    "text": AttributeType(parse=parsing.parse_text, options=_SIZED, lookups=_TEXT),
    "email": AttributeType(parse=parsing.parse_email, options=_SIZED, lookups=_TEXT, default_length=254),
    "url": AttributeType(parse=parsing.parse_url, options=_SIZED, lookups=_TEXT, default_length=2000),
    "integer": AttributeType(parse=parsing.parse_integer, options=_BOUNDED),
    "decimal": AttributeType(parse=parsing.parse_decimal, dump="{:f}".format, options=_BOUNDED | {"digits", "places"}),
    "float": AttributeType(parse=parsing.parse_float, options=_BOUNDED),
    "boolean": AttributeType(parse=parsing.parse_boolean, lookups=_EQUALITY),
    "date": AttributeType(parse=parsing.parse_date, dump=_iso, options=_BOUNDED),
    "time": AttributeType(parse=parsing.parse_time, dump=_iso, options=_BOUNDED),
    "datetime": AttributeType(parse=parsing.parse_datetime, dump=_iso_utc, options=_BOUNDED),
    "uuid": AttributeType(parse=parsing.parse_uuid, dump=str, lookups=_EQUALITY),
    "json": AttributeType(parse=parsing.parse_json, options=frozenset({"default", "fill"}), lookups=("isnull",)),
    "file": AttributeType(parse=parsing.parse_text, options=frozenset(), lookups=("isnull",)),
    "enum": AttributeType(parse=parsing.parse_text, options=_PLAIN | {"enumeration"}, lookups=_EQUALITY),
    "reference": AttributeType(
        parse=parsing.parse_integer,
        options=frozenset({"unique", "index", "to", "reverse", "on_delete", "inline", "fill", "default_formula"}),
    ),
    "many": AttributeType(parse=parsing.parse_integer, options=frozenset({"to", "reverse", "fill"}), lookups=_EQUALITY),
}

#: Types whose values have no order, and no spelling that a person would type.
OPAQUE_TYPES = ("json", "file", "many")
#: What a formula attribute cannot have, since it stores nothing.
STORED_OPTIONS = ("required", "unique", "index", "default", "default_formula", "fill", "min", "max", "pattern")
TYPE_OPTIONS = frozenset().union(*(definition.options for definition in TYPES.values()))
