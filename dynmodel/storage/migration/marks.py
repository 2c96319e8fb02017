"""Tells whether a value has been written since a publish put it there.

A publish that rewrites an attribute leaves a mark in each row: the value that it gave, or a digest of a long one, and
the generation that it made the value from. So writes need no tracking, whoever makes them.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from hashlib import sha256
from typing import Any

from dynmodel.schema.conversions import Shape

#: Long enough for every integer.
_LONGEST_KEPT = 24


def make_mark(value: Any, origin: int | None) -> str:
    """`origin` is None for a value that was computed and not converted."""
    return f"{'' if origin is None else origin}:{_digest(value)}"


def mark_sql(value: str, shape: Shape, origin: int) -> str:
    """`make_mark` for PostgreSQL. `value` is SQL that gives a number, a text, a date, or a moment in whole seconds."""
    if shape.type == "date":
        return f"'{origin}:=' || coalesce('10:' || {value}::text, 'None')"
    if shape.type == "datetime":
        spelling = f"('25:' || ({value} AT TIME ZONE 'UTC')::text || '+00:00')::bytea"
        return f"'{origin}:' || coalesce(encode(substr(sha256({spelling}), 1, 8), 'hex'), '=None')"
    if shape.type == "integer":
        return f"'{origin}:=' || coalesce({value}::text, 'None')"
    spelling = f"trim_scale({value})::text" if shape.type == "decimal" else f"(length({value}) || ':' || {value})"
    return (
        f"'{origin}:' || CASE WHEN {value} IS NULL THEN '=None' WHEN length({spelling}) <= {_LONGEST_KEPT} "
        f"THEN '=' || {spelling} ELSE left(encode(sha256(convert_to({spelling}, 'UTF8')), 'hex'), 16) END"
    )


def lineage(values: Sequence[Any], marks: Sequence[str | None]) -> list[int]:
    """The latest generation, then the one that its value was converted from, and so on while nothing was written."""
    found = [len(values) - 1]
    while _is_untouched(found[-1], values, marks) and (origin := str(marks[found[-1] - 1]).partition(":")[0]):
        found.append(int(origin))
    return found


def last_written(values: Sequence[Any], marks: Sequence[str | None], earliest: int) -> int:
    """The latest generation in which the value was written or its record added, but none before `earliest`."""
    generation = len(values) - 1
    while generation > earliest and _is_untouched(generation, values, marks):
        generation -= 1
    return generation


def _is_untouched(generation: int, values: Sequence[Any], marks: Sequence[str | None]) -> bool:
    mark = marks[generation - 1] if generation else None
    return mark is not None and mark.partition(":")[2] == _digest(values[generation])


def _digest(value: Any) -> str:
    # Stored marks depend on this recipe. It must never change.
    spelling = _spelling(value)
    return f"={spelling}" if len(spelling) <= _LONGEST_KEPT else sha256(spelling.encode()).hexdigest()[:16]


def _spelling(value: Any) -> str:
    """The same before a value is stored and after it is read again, on either database."""
    match value:
        case None | bool() | int():
            return str(value)
        case float() | Decimal():
            digits = f"{Decimal(str(value)):f}" if value else "0"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case list() | tuple():
            return f"[{','.join(map(_spelling, value))}]"
        case dict():
            return f"{{{','.join(_spelling(pair) for pair in sorted(value.items()))}}}"
        case datetime():
            value = value.astimezone(UTC)
    return f"{len(str(value))}:{value}"
