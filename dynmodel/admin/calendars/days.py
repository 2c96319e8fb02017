"""A calendar's days and entries, as its template draws them."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from django.utils import timezone
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.calendars.period import Period
from dynmodel.admin.calendars.placing import (
    Bar,
    Block,
    by_day,
    has_hours,
    hours_in,
    place_bars,
    place_blocks,
    starts_with_day,
)
from dynmodel.admin.screens import access_of
from dynmodel.admin.tabs import OpenTab
from dynmodel.admin.values import format_value, record_name, value_text
from dynmodel.admin.values.drawing import MAX_CUT_LENGTH
from dynmodel.records.calendars import Calendar, Event
from dynmodel.records.wording.labels import grouped
from dynmodel.schema.clock import in_active_zone, is_repeated, time_text
from dynmodel.schema.formulas.syntax import spell_name

#: The bars on a day of a month and of a week, and the blocks side by side among a week's hours.
MONTH_LANES, WEEK_LANES, HOUR_LANES = 4, 8, 3
#: A week shows these hours, and any others that have an event.
_USUAL_HOURS = (8, 18)
_MAX_DETAILS = 4


@dataclass(frozen=True)
class Caption:
    """What is said of a record wherever it is drawn."""

    name: str
    url: str
    #: Its first detail, such as the customer.
    hint: str
    description: str


@dataclass(frozen=True)
class Entry:
    key: int
    caption: Caption
    time: str
    #: Custom properties for the stylesheet.
    style: str
    classes: str
    ends_too_early: bool


@dataclass(frozen=True)
class Day:
    date: date
    is_today: bool
    is_outside: bool
    bars: list[Entry]
    blocks: list[Entry]
    #: How many events are not drawn. It is "" if there are too many to count.
    more: str | None
    #: Set if the clocks change.
    hours: float | None
    list_url: str
    add_url: str | None
    #: In a week, for each hour: the address that adds a record then, if there is one.
    slots: list[str | None]


class CalendarPage:
    def __init__(self, tab: OpenTab) -> None:
        """Raises BadAddressError."""
        self.tab, self.access, self.period = tab, access_of(tab.request), Period.read(tab.request.GET)
        entity_class = tab.screens.entity_class
        view = entity_class.entity.views.calendar
        ends = self.access.visible(entity_class).get(view.ends) if view and view.ends else None
        self.calendar, self.today = Calendar(tab.field, ends), timezone.localdate()
        self.shows_hours = self.period.is_week and tab.field.attribute.type == "datetime"
        self.weeks = self.period.weeks
        days = [day for week in self.weeks for day in week]
        events, self._cut_from = self.calendar.events(tab.selection.queryset, days[0], days[-1])
        self._events = by_day(events, days)
        self._bars: dict[date, list[Bar]] = {}
        self._blocks: dict[date, list[Block]] = {}
        for week in self.weeks:
            self._place(week)
        self._hours = self._hours_shown()
        self._captions = self._read_captions()

    def context(self) -> dict[str, Any]:
        tab, period, starts = self.tab, self.period, self.calendar.starts
        before, after = period.neighbour(-1), period.neighbour(1)
        may_be_empty = not (starts.attribute.required and starts.is_column)
        return {
            "period": period,
            "weeks": [[self._day(day) for day in week] for week in self.weeks],
            "hours": [time_text(time(hour)) for hour in self._hours],
            "previous_url": before and tab.url(day=before),
            "next_url": after and tab.url(day=after),
            "today_url": tab.url(day=None),
            "month_url": tab.url(period=None),
            "week_url": tab.url(period="week"),
            "is_cut": self._cut_from is not None,
            "starts": capfirst(starts.field.verbose_name),
            "undated_url": may_be_empty and tab.list_url(f"{spell_name(starts.attribute.name)} is null"),
        }

    def _place(self, week: list[date]) -> None:
        whole_days = []
        for day in week:
            timed = {each: None for each in self._events[day] if self.shows_hours and has_hours(each)}
            self._blocks[day] = place_blocks(timed, day, HOUR_LANES)
            whole_days.append([each for each in self._events[day] if each not in timed])
        lanes = WEEK_LANES if self.period.is_week else MONTH_LANES
        self._bars.update(zip(week, place_bars(whole_days, lanes), strict=True))

    def _hours_shown(self) -> range:
        blocks = [block for each in self._blocks.values() for block in each]
        first = min([_USUAL_HOURS[0], *(each.start // 60 for each in blocks)])
        end = max([_USUAL_HOURS[1], *((each.end + 59) // 60 for each in blocks)])
        return range(first, end) if self.shows_hours else range(0)

    def _read_captions(self) -> dict[int, Caption]:
        drawn = {each.event.key: each.event for day in self._events for each in self._drawn_on(day)}
        fields, captions = self.tab.details(self.calendar.ends)[:_MAX_DETAILS], {}
        for record in self.tab.selection.queryset.filter(pk__in=list(drawn)).order_by():
            name = _cut(record_name(self.access, record))
            texts = [(each, _cut(text)) for each in fields if (text := value_text(self.access, each, record))]
            details = (f"{capfirst(each.field.verbose_name)}: {text}" for each, text in texts)
            hint = next((text for each, text in texts if each.attribute.to or each.attribute.definition.is_text), "")
            description = "\n".join([name, self._when(drawn[record.pk]), *details])
            captions[record.pk] = Caption(name, self.tab.record_url(record.pk), hint, description)
        return captions

    def _drawn_on(self, day: date) -> list[Bar | Block]:
        return [*self._bars[day], *self._blocks[day]]

    def _when(self, event: Event) -> str:
        start = format_value(self.calendar.starts, event.starts)
        if event.ends_too_early:
            return _("%s. Its end is before its start.") % start
        if self.calendar.ends is None or event.ends in (None, event.starts):
            return start
        return f"{start} \N{EN DASH} {format_value(self.calendar.ends, event.ends)}"

    def _day(self, day: date) -> Day:
        left_out, may_add = len(self._events[day]) - len(self._drawn_on(day)), self.tab.may_add
        is_cut = self._cut_from is not None and day >= self._cut_from
        return Day(
            date=day,
            is_today=day == self.today,
            is_outside=not self.period.includes(day),
            # A record may have gone since its dates were read.
            bars=[self._entry(each, day) for each in self._bars[day] if each.event.key in self._captions],
            blocks=[self._entry(each, day) for each in self._blocks[day] if each.event.key in self._captions],
            more="" if is_cut else grouped(left_out) if left_out else None,
            hours=hours if self.shows_hours and (hours := hours_in(day)) != 24 else None,
            list_url=self.tab.list_url(self.calendar.formula_for(day)),
            add_url=self.tab.add_url(day.isoformat()) if may_add else None,
            slots=[self._slot_url(day, hour) if may_add else None for hour in self._hours],
        )

    def _slot_url(self, day: date, hour: int) -> str | None:
        """None for an hour that the clocks skip."""
        moment = datetime.combine(day, time(hour), timezone.get_current_timezone()).astimezone(UTC)
        return self.tab.add_url(moment.isoformat()) if in_active_zone(moment).hour == hour else None

    def _entry(self, placed: Bar | Block, day: date) -> Entry:
        event, days = placed.event, 1
        if isinstance(placed, Bar):
            style, days = f"--lane: {placed.lane + 1}; --days: {placed.days}", placed.days
        else:
            start, minutes = placed.start - self._hours.start * 60, placed.end - placed.start
            style = f"--start: {start}; --minutes: {minutes}; --lane: {placed.lane}; --lanes: {placed.lanes}"
        marks = {
            "is-covered": not days,
            "from-earlier": event.first_day < day,
            "goes-on": (event.last_day - day).days >= days,
        }
        shows_time = day == event.first_day and (has_hours(event) or not starts_with_day(event))
        return Entry(
            key=event.key,
            caption=self._captions[event.key],
            time=_clock(event.starts) if shows_time else "",
            style=style,
            classes=" ".join(name for name, holds in marks.items() if holds),
            ends_too_early=event.ends_too_early,
        )


def _clock(moment: date) -> str:
    """With the zone's abbreviation in the hour that comes twice."""
    local = in_active_zone(moment)
    text = time_text(local.time().replace(second=0))
    return f"{text} {local.tzname()}" if is_repeated(local) else text


def _cut(text: str) -> str:
    return Truncator(text).chars(MAX_CUT_LENGTH) if len(text) > MAX_CUT_LENGTH else text
