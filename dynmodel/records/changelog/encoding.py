"""A stored value as the log keeps it: JSON that reads the same on both databases, with codes for enum values."""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from dynmodel.schema.conversions import Shape
from dynmodel.schema.types.definition import UNCHANGED

#: Logged values by attribute uid.
Values = dict[str, Any]


def encode(value: Any, shape: Shape) -> Any:
    if value is None:
        return None
    definition = shape.item_definition
    if definition.has_precision:
        value = Decimal(f"{value:.{shape.places}f}")
    write = definition.log_spelling.write
    return (sorted(map(write, value)) or None) if shape.type == "many" else write(value)


def encode_all(values: Sequence[Any], shape: Shape) -> Sequence[Any]:
    """As `encode` for each of them, but quicker."""
    if shape.type == "many":
        return [encode(value, shape) for value in values]
    definition = shape.item_definition
    if definition.log_spelling is UNCHANGED:
        return values
    write = f"{{:.{shape.places}f}}".format if definition.has_precision else definition.log_spelling.write
    return [None if value is None else write(value) for value in values]


def decode(logged: Any, shape: Shape) -> Any:
    if logged is None:
        return None
    read = shape.item_definition.log_spelling.read
    return tuple(map(read, logged)) if shape.type == "many" else read(logged)


def is_same(one: Any, other: Any) -> bool:
    """For logged values. Python alone would take JSON's `true` for `1`."""
    if isinstance(one, (list, dict)):
        return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def differing(before: Values, after: Values) -> list[str]:
    """The uids of those values in `after` that are not as before."""
    return [uid for uid, value in after.items() if before[uid] != value or not is_same(before[uid], value)]
