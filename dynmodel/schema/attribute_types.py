"""The earlier home of `dynmodel.schema.types`."""

from dynmodel.schema.types import OPAQUE_TYPES, STORED_OPTIONS, TYPE_OPTIONS, TYPES, TypeName
from dynmodel.schema.types.definition import AttributeType, as_it_is
from dynmodel.schema.types.numbers import DEFAULT_DIGITS, DEFAULT_PLACES

__all__ = [
    "DEFAULT_DIGITS",
    "DEFAULT_PLACES",
    "OPAQUE_TYPES",
    "STORED_OPTIONS",
    "TYPES",
    "TYPE_OPTIONS",
    "AttributeType",
    "TypeName",
    "as_it_is",
]
