"""Between a moment and its wall time, which is what the clocks of one zone show at that moment."""

import re
from datetime import UTC, datetime, time, tzinfo
from typing import Any

from django.utils.formats import date_format, get_format, time_format
from django.utils.timezone import get_current_timezone
from django.utils.translation import gettext as _


def from_wall_time(wall: datetime, zone: tzinfo) -> datetime:
    """The moment, in UTC. Raises ValueError, with the way out, if the clocks skip or repeat that time."""
    before, after = zone.utcoffset(wall), zone.utcoffset(wall.replace(fold=1))
    assert before is not None
    assert after is not None
    if before == after:
        try:
            return datetime.combine(moment := wall - before, moment.time(), UTC)
        except OverflowError:
            raise ValueError(_("In UTC this is outside the years 1 to 9999. Choose another day.")) from None
    precision = "auto" if wall.second or wall.microsecond else "minutes"
    values = {"time": wall.time().isoformat(precision), "day": wall.date(), "zone": zone}
    if before < after:
        message = _(
            "There is no %(time)s on %(day)s in %(zone)s, because the clocks go forward then. "
            "Give a time before or after the change, such as %(later)s."
        )
        later = wall + (after - before)
        values["later"] = later.time().isoformat(precision)
        if later.date() != wall.date():
            values["later"] = later.isoformat(" ", precision)
    else:
        message = _(
            "%(time)s comes twice on %(day)s in %(zone)s, because the clocks go back then. "
            "Write %(first)s for the first, or %(second)s for the second."
        )
        # With the seconds, since an import takes 02:30-04:00 for a span of time.
        passes = (wall.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
        values["first"], values["second"] = (each.isoformat().partition("T")[2] for each in passes)
    raise ValueError(message % values)


def in_zone(moment: datetime, zone: tzinfo) -> datetime:
    """The same moment in `zone`, or in UTC if its year there would be outside 1 to 9999."""
    try:
        return moment.astimezone(zone)
    except OverflowError:
        return moment.astimezone(UTC)


def in_active_zone(value: Any) -> Any:
    """A moment in the zone of the present screen. Any other value stays as it is."""
    is_moment = isinstance(value, datetime) and value.tzinfo is not None
    return in_zone(value, get_current_timezone()) if is_moment else value


def is_repeated(local: datetime) -> bool:
    """Whether the clocks of its zone show this moment's time twice."""
    return local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()


def offset_text(local: datetime) -> str:
    """Such as `+01:00`."""
    return local.isoformat().removeprefix(local.replace(tzinfo=None).isoformat())


def _in_figures(name: str) -> str:
    """The active language's format, with "12 a.m." and "12 p.m." where Django writes "midnight" and "noon"."""
    return re.sub(r"(?<!\\)P", "f a", get_format(name))


def time_text(value: time) -> str:
    """For a reader. The usual formats drop the seconds, so two different times would read the same."""
    return f"{value:%H:%M:%S}" if value.second else time_format(value, _in_figures("TIME_FORMAT"))


def moment_text(moment: datetime, *, seconds: bool = False) -> str:
    """For a reader: in the active language and zone, with the zone's abbreviation. `seconds` shows any that it has."""
    local = in_active_zone(moment)
    name = local.tzname() or ""
    exact = seconds and local.second
    text = f"{date_format(local)}, {local:%H:%M:%S}" if exact else date_format(local, _in_figures("DATETIME_FORMAT"))
    return f"{text} {name if name.isalpha() else f'UTC{offset_text(local)}'}"
