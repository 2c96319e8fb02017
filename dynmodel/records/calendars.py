"""The records that fall on a run of days, in the active time zone."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils.timezone import get_current_timezone

from dynmodel.schema.clock import in_active_zone
from dynmodel.schema.formulas.syntax import spell_name
from dynmodel.storage.classes.entity_class import AttributeField

#: Of those that start on the days of one page, and again of those that last into them.
MAX_EVENTS = 20_000
DAY = timedelta(days=1)


def day_start(day: date) -> datetime:
    """In UTC. Where the clocks skip midnight, this is the moment at which they do."""
    return datetime.combine(day, time.min, get_current_timezone()).astimezone(UTC)


def day_of(value: date) -> date:
    return in_active_zone(value).date() if isinstance(value, datetime) else value


@dataclass(frozen=True, slots=True)
class Event:
    """A record's place in time. Its start and its end are each a date or a moment."""

    key: int
    starts: date
    #: None also if the record's end is before its start.
    ends: date | None
    first_day: date
    last_day: date
    ends_too_early: bool = False

    @classmethod
    def of(cls, key: int, starts: date, ends: date | None = None) -> "Event":
        """A date as the end includes that day. A moment at midnight does not include the day that it starts."""
        first = day_of(starts)
        if ends is None:
            return cls(key, starts, None, first, first)
        last = day_of(ends)
        are_moments = isinstance(starts, datetime) and isinstance(ends, datetime)
        if ends < starts if are_moments else last < first:
            return cls(key, starts, None, first, first, ends_too_early=True)
        if last > first and isinstance(ends, datetime):
            last = day_of(ends - datetime.resolution)
        return cls(key, starts, ends, first, last)


@dataclass(frozen=True)
class Calendar:
    """The user must be allowed to see both attributes."""

    starts: AttributeField
    ends: AttributeField | None

    def events(self, records: QuerySet[Any], first: date, last: date) -> tuple[list[Event], date | None]:
        """Those of `records` that touch these days. If there are too many, also the day from which some are missing."""
        names = [each.name for each in (self.starts, self.ends) if each]
        rows = records.prefetch_related(None).order_by().values_list("pk", *names)
        start, end = _boundary(self.starts, first), _boundary(self.starts, last + DAY)
        within = rows.filter(**{f"{self.starts.name}__gte": start, f"{self.starts.name}__lt": end})
        events = [Event.of(*row) for row in within.order_by(self.starts.name, "pk")[: MAX_EVENTS + 1]]
        cut_from = events.pop().first_day if len(events) > MAX_EVENTS else None
        if self.ends:
            lasting = f"{self.ends.name}__{'gt' if _is_moment(self.ends) else 'gte'}"
            earlier = rows.filter(**{f"{self.starts.name}__lt": start, lasting: _boundary(self.ends, first)})
            # Ordered by the end, so that the database starts from that index and passes over the past.
            carried = [Event.of(*row) for row in earlier.order_by(self.ends.name)[: MAX_EVENTS + 1]]
            events, cut_from = carried + events, first if len(carried) > MAX_EVENTS else cut_from
        return events, cut_from

    def formula_for(self, day: date) -> str:
        """Selects the records that `events` has on that day."""
        starts, start = spell_name(self.starts.attribute.name), _literal(self.starts, day)
        before_end = f"{starts} < {_literal(self.starts, day + DAY)}"
        if self.ends is None:
            return f"{starts} >= {start} and {before_end}"
        operator = ">" if _is_moment(self.ends) else ">="
        lasting = f"{spell_name(self.ends.attribute.name)} {operator} {_literal(self.ends, day)}"
        return f"{before_end} and ({starts} >= {start} or {lasting})"


def _is_moment(field: AttributeField) -> bool:
    return field.attribute.type == "datetime"


def _boundary(field: AttributeField, day: date) -> date:
    return day_start(day) if _is_moment(field) else day


def _literal(field: AttributeField, day: date) -> str:
    value = _boundary(field, day)
    # Before standard time, a zone's offset had seconds, which a formula cannot spell.
    is_odd = isinstance(value, datetime) and value.second
    return f"'{(value if is_odd else in_active_zone(value)).isoformat()}'"
