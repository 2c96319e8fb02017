"""The route of a calendar, and the dates that it fills into the form of a new record."""

from contextlib import suppress
from datetime import date, datetime

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_safe

from dynmodel.admin.calendars.days import CalendarPage
from dynmodel.admin.listing.address import BadAddressError
from dynmodel.admin.tabs import CALENDAR, TabScreens
from dynmodel.records.calendars import day_of, day_start
from dynmodel.records.days import parse_day_or_moment


class CalendarScreens(TabScreens):
    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_safe(self.calendar_view))
        name = f"{self.opts.app_label}_{self.opts.model_name}_{CALENDAR}"
        return [path("calendar/", view, name=name), *super().get_urls()]

    def calendar_view(self, request: HttpRequest) -> HttpResponse:
        try:
            tab = self.open_tab(request, CALENDAR)
            return tab.respond(CalendarPage(tab).context())
        except BadAddressError as error:
            return self.refuse_address(request, error)

    def dates_in_address(self, request: HttpRequest) -> dict[str, date]:
        """For the form of a new record. A day in place of a moment is its start, and what is neither is left out."""
        found = {}
        for each in self.entity_class.fields.values():
            if each.attribute.type in ("date", "datetime") and each.name in request.GET:
                with suppress(ValueError, OverflowError):
                    if (value := parse_day_or_moment(request.GET[each.name])) is None:
                        continue
                    if each.attribute.type == "date":
                        found[each.name] = day_of(value)
                    else:
                        found[each.name] = value if isinstance(value, datetime) else day_start(value)
        return found
