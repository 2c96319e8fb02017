"""Filters on a datetime, in which a date stands for that whole day in the installation's time zone."""

from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any

from django.db.models import Q

from dynmodel.conf import installation_zone
from dynmodel.schema.parsing import parse_date, parse_datetime

#: Each day of an `in` is a condition of its own.
MAX_DAYS = 100


def parse_day_or_moment(raw: Any) -> date | datetime | None:
    """Blank text is None, as for any other filter. Raises ValueError."""
    if raw is None or not str(raw).strip():
        return None
    with suppress(ValueError):
        return parse_date(raw)
    try:
        return parse_datetime(raw)
    except ValueError as error:
        start, _, offset = str(raw).strip().rpartition(" ")
        try:
            parse_datetime(meant := f"{start}+{offset}")
        except ValueError:
            raise ValueError(f"{error} A date alone means that whole day.") from None
        raise ValueError(
            f"{error} A + in an address arrives as a space, so write it as %2B: {meant.replace('+', '%2B')}."
        ) from None


def is_day(value: date) -> bool:
    return not isinstance(value, datetime)


def moment_condition(name: str, lookup: str, value: Any) -> Q:
    """`value` is what `parse_day_or_moment` gives, or for `in` and `range` a list of those."""
    match lookup:
        case "in":
            days = (moment_condition(name, "exact", day) for day in sorted(set(filter(is_day, value))))
            return Q(*days, (f"{name}__in", [each for each in value if not is_day(each)]), _connector=Q.OR)
        case "range":
            return moment_condition(name, "gte", value[0]) & moment_condition(name, "lte", value[1])
        case _ if not is_day(value):
            return Q((f"{name}__{lookup}", value))
        case "exact":
            return moment_condition(name, "range", [value, value])
        case "gte" | "lt":
            return Q((f"{name}__{lookup}", _first_moment(value)))
        case _:
            return Q((f"{name}__{lookup}", _last_moment(value)))


def _first_moment(day: date) -> datetime:
    """Where the clocks skip midnight, this is the moment at which they do."""
    try:
        return datetime.combine(day, time.min, installation_zone()).astimezone(UTC)
    except OverflowError:
        return datetime.min.replace(tzinfo=UTC)


def _last_moment(day: date) -> datetime:
    if day == date.max:
        with suppress(OverflowError):
            return datetime.combine(day, time.max, installation_zone()).astimezone(UTC)
        return datetime.max.replace(tzinfo=UTC)
    # From the next day's start, since a day may have 23 or 25 hours. Both databases keep microseconds.
    return _first_moment(day + date.resolution) - datetime.resolution
