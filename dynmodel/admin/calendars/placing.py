"""Where events go on a calendar: as bars across a week's days, or as blocks down a day's hours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time

from dynmodel.records.calendars import DAY, Event, day_of, day_start
from dynmodel.schema.clock import in_active_zone

DAY_MINUTES = 24 * 60
#: A block needs this much room for one line of text.
_SHORTEST_BLOCK = 30


@dataclass
class Bar:
    """An event on one day. The first of several days in one lane is drawn across all of them."""

    event: Event
    lane: int
    #: How many days it is drawn across. 0 if an earlier day's bar covers this one.
    days: int


@dataclass
class Block:
    """An event's part of one day, in minutes on the clock."""

    event: Event
    start: int
    end: int
    lane: int = 0
    #: How many lanes share the day's width where this block is.
    lanes: int = 1


def has_hours(event: Event) -> bool:
    """Whether a week shows it among the hours. Otherwise it takes whole days."""
    if not isinstance(event.starts, datetime):
        return False
    if not isinstance(event.ends, datetime):
        return event.first_day == event.last_day and not starts_with_day(event)
    # By the clock, so that a day of 23 hours is a whole one too.
    start, end = (in_active_zone(each).replace(tzinfo=None) for each in (event.starts, event.ends))
    return end - start < DAY and not (event.starts == event.ends and starts_with_day(event))


def starts_with_day(event: Event) -> bool:
    """Many systems store a day as its first moment."""
    return not isinstance(event.starts, datetime) or in_active_zone(event.starts).time() == time.min


def by_day(events: Iterable[Event], days: Sequence[date]) -> dict[date, list[Event]]:
    """Each day's events: those that started on an earlier day, then the long ones, and then by the time."""
    found: dict[date, list[Event]] = {day: [] for day in days}
    for event in sorted(events, key=lambda each: (each.first_day, each.first_day - each.last_day, each.starts)):
        first, last = ((each - days[0]).days for each in (event.first_day, event.last_day))
        for day in days[max(first, 0) : max(last + 1, 0)]:
            found[day].append(event)
    return found


def place_bars(week: Sequence[list[Event]], lanes: int) -> list[list[Bar]]:
    """For each day, in up to so many lanes. An event keeps its lane, and one without takes the next free one."""
    placed: list[list[Bar]] = []
    running: dict[int, Bar] = {}
    for events in week:
        today = {each.key for each in events}
        running = {lane: bar for lane, bar in running.items() if bar.event.key in today}
        for bar in running.values():
            bar.days += 1
        bars = [Bar(bar.event, lane, 0) for lane, bar in running.items()]
        shown = {bar.event for bar in bars}
        free = [lane for lane in range(lanes) if lane not in running]
        for lane, event in zip(free, (each for each in events if each not in shown), strict=False):
            running[lane] = Bar(event, lane, 1)
            bars.append(running[lane])
        placed.append(sorted(bars, key=lambda bar: bar.lane))
    return placed


def place_blocks(events: Iterable[Event], day: date, lanes: int) -> list[Block]:
    """Those that overlap stand side by side. One that would need more than so many lanes is left out."""
    placed: list[Block] = []
    cluster: list[Block] = []
    ends: list[int] = []
    for block in sorted((_block(each, day) for each in events), key=lambda each: (each.start, -each.end)):
        if block.start >= max(ends, default=0):
            cluster, ends = [], []
        block.lane = next((lane for lane, end in enumerate(ends) if end <= block.start), len(ends))
        if block.lane < lanes:
            ends[block.lane : block.lane + 1] = [block.end]
            cluster.append(block)
            placed.append(block)
            for each in cluster:
                each.lanes = len(ends)
    return placed


def hours_in(day: date) -> float:
    """24, unless the clocks change."""
    return (day_start(day + DAY) - day_start(day)).total_seconds() / 3600


def _block(event: Event, day: date) -> Block:
    assert isinstance(event.starts, datetime)
    start = min(_minute(event.starts, day), DAY_MINUTES - _SHORTEST_BLOCK)
    end = _minute(event.ends, day) if isinstance(event.ends, datetime) else start
    return Block(event, start, max(end, start + _SHORTEST_BLOCK))


def _minute(moment: datetime, day: date) -> int:
    if (its_day := day_of(moment)) != day:
        return 0 if its_day < day else DAY_MINUTES
    local = in_active_zone(moment)
    return int(local.hour * 60 + local.minute)
