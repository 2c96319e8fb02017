"""A stored value as the log keeps it: JSON that reads the same on both databases, with codes for enum values."""

import json
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from dynmodel.schema.conversions import Shape

#: Logged values by attribute uid.
Values = dict[str, Any]

# Stored logs depend on these spellings. A float is text because `jsonb` has no infinity and rewrites exponents.
_SPELLINGS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (lambda value: repr(float(value)), float),
    "date": (date.isoformat, date.fromisoformat),
    "time": (time.isoformat, time.fromisoformat),
    "datetime": (lambda value: value.astimezone(UTC).isoformat(), datetime.fromisoformat),
    "uuid": (str, UUID),
}


def encode(value: Any, shape: Shape) -> Any:
    if value is None:
        return None
    if shape.type == "decimal":
        return f"{value:.{shape.places}f}"
    spelling = _SPELLINGS.get(shape.key if shape.is_link else shape.type)
    if shape.type == "many":
        return sorted(map(spelling[0], value) if spelling else value) or None
    return spelling[0](value) if spelling else value


def decode(logged: Any, shape: Shape) -> Any:
    if logged is None:
        return None
    if shape.type == "decimal":
        return Decimal(logged)
    spelling = _SPELLINGS.get(shape.key if shape.is_link else shape.type)
    if shape.type == "many":
        return tuple(map(spelling[1], logged) if spelling else logged)
    return spelling[1](logged) if spelling else logged


def is_same(one: Any, other: Any) -> bool:
    """For logged values. Python alone would take JSON's `true` for `1`."""
    if isinstance(one, list | dict):
        return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
