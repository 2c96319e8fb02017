"""The month or the week that a calendar's address names."""

from calendar import Calendar
from dataclasses import dataclass
from datetime import date, timedelta

from django.http import QueryDict
from django.utils import timezone
from django.utils.formats import date_format, get_format
from django.utils.translation import gettext as _

from dynmodel.admin.listing.address import BadAddressError

#: The days around these still exist in every zone.
_FIRST_DAY, _LAST_DAY = date(2, 1, 1), date(9998, 12, 31)


@dataclass(frozen=True)
class Period:
    #: Any of its days.
    day: date
    is_week: bool

    @classmethod
    def read(cls, query: QueryDict) -> "Period":
        """Raises BadAddressError."""
        if (kind := query.get("period", "month")) not in ("month", "week"):
            raise BadAddressError(_("A calendar shows a month or a week."), "period")
        try:
            day = date.fromisoformat(text) if (text := query.get("day")) else timezone.localdate()
        except ValueError:
            day = date.min
        if not _FIRST_DAY <= day <= _LAST_DAY:
            raise BadAddressError(_("The calendar has no such day. Write one as 2031-01-30."), "day")
        return cls(day, kind == "week")

    @property
    def weeks(self) -> list[list[date]]:
        """They start on the active language's first weekday."""
        # Django counts from Sunday, and Python from Monday.
        first_weekday = (int(get_format("FIRST_DAY_OF_WEEK")) - 1) % 7
        weeks = Calendar(first_weekday).monthdatescalendar(self.day.year, self.day.month)
        return [each for each in weeks if self.day in each or not self.is_week]

    @property
    def title(self) -> str:
        if not self.is_week:
            return date_format(self.day, "YEAR_MONTH_FORMAT")
        first, *_between, last = self.weeks[0]
        start = date_format(first, "MONTH_DAY_FORMAT" if first.year == last.year else "DATE_FORMAT")
        return f"{start} \N{EN DASH} {date_format(last)}"

    def includes(self, day: date) -> bool:
        """A month's first and last week have days of its neighbours."""
        return self.is_week or day.month == self.day.month

    def neighbour(self, step: int) -> date | None:
        """A day of the period before (-1) or after (1). None at the ends of time."""
        if self.is_week:
            day = self.day + timedelta(weeks=step)
        else:
            day = (self.day.replace(day=15) + timedelta(days=30 * step)).replace(day=1)
        return day if _FIRST_DAY <= day <= _LAST_DAY else None
