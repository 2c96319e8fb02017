"""An entity's list, board and calendar as tabs of one another, which keep the filter and the search."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from django.contrib.admin.views.main import ALL_VAR, PAGE_VAR
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.template.response import TemplateResponse
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from dynmodel.admin.listing.address import WHERE
from dynmodel.admin.listing.changelist import ListSelection
from dynmodel.admin.listing.screens import ListScreens
from dynmodel.admin.listing.toolbar import Link, toolbar_context
from dynmodel.admin.live import live_url
from dynmodel.admin.screens import access_of
from dynmodel.admin.values.columns import ValueColumn
from dynmodel.storage.classes.entity_class import AttributeField

#: In a list's address, it leads on to a tab with its own address, as in `board?q=tile`. Django returns from a form to
#: the list, and keeps only one value of each parameter on the way.
TAB = "_tab"
#: Asks for only the part of a page that shows records.
PANE = "_pane"
LIST, BOARD, CALENDAR = "changelist", "board", "calendar"
_LABELS = {LIST: _("List"), BOARD: _("Board"), CALENDAR: _("Calendar")}
#: Where the user is within a tab. These are not passed on to another.
_PLACES = {LIST: (PAGE_VAR, ALL_VAR), BOARD: ("page",), CALENDAR: ("day", "period")}
#: They are about one request, and are in no link.
_PASSING = (TAB, PANE, "_shown", "_including")


class Tab(NamedTuple):
    label: Any
    url: str
    is_current: bool


class TabScreens(ListScreens):
    def tab_field(self, request: HttpRequest, tab: str) -> AttributeField | None:
        """The attribute by which the board or the calendar places a record. None if this user has no such tab."""
        views = self.entity_class.entity.views
        name = {BOARD: views.board and views.board.by, CALENDAR: views.calendar and views.calendar.starts}.get(tab)
        return access_of(request).visible(self.entity_class).get(name) if name else None

    def tabs(self, request: HttpRequest, current: str) -> list[Tab]:
        """Empty if there is only the list."""
        names = [name for name in _LABELS if name == LIST or self.tab_field(request, name)]
        kept = _changed(request.GET, dict.fromkeys((*_PLACES[current], *_PASSING)))
        tabs = [Tab(_LABELS[name], _with_query(self.list_url(name), kept), name == current) for name in names]
        return tabs if len(tabs) > 1 else []

    def open_tab(self, request: HttpRequest, tab: str) -> "OpenTab":
        """Raises PermissionDenied, Http404 or BadAddressError."""
        if not self.may(request, "view"):
            raise PermissionDenied
        if (field := self.tab_field(request, tab)) is None:
            raise Http404
        return OpenTab(self, request, tab, field, self.selection(request, ignoring=(*_PLACES[tab], *_PASSING)))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if TAB not in request.GET:
            return super().changelist_view(request, {"tabs": self.tabs(request, LIST), **(extra_context or {})})
        tab, _mark, address = str(request.GET[TAB]).partition("?")
        if self.tab_field(request, tab):
            return HttpResponseRedirect(_with_query(self.list_url(tab), QueryDict(address)))
        # A publish has taken the tab away while the form was open.
        rest = _changed(QueryDict(address), dict.fromkeys((TAB, *_PLACES.get(tab, ()))))
        return HttpResponseRedirect(_with_query(self.list_url(), rest))


@dataclass(frozen=True)
class OpenTab:
    """One request for a board or a calendar."""

    screens: TabScreens
    request: HttpRequest
    name: str
    field: AttributeField
    selection: ListSelection

    def url(self, route: str = "", /, **changes: Any) -> str:
        """Of this page, or of another route with the same address. None takes a parameter out."""
        return _with_query(self.screens.list_url(route or self.name), self._query(changes))

    def list_url(self, formula: str) -> str:
        """Of the list of those of the selected records for which the formula holds."""
        query = self._query(dict.fromkeys(_PLACES[self.name]))
        query.appendlist(WHERE, formula)
        return _with_query(self.screens.list_url(), query)

    def record_url(self, key: int) -> str:
        return f"{self.screens.list_url('change', key)}?{urlencode(self._way_back)}"

    def add_url(self, value: Any) -> str:
        """Of a form in which the tab's attribute is filled in. None leaves it empty, whatever its default."""
        given = {self.field.name: "" if value is None else value}
        return f"{self.screens.list_url('add')}?{urlencode(given | self._way_back)}"

    @property
    def takes_input(self) -> bool:
        return self.screens._takes_input(self.request, self.field)

    @property
    def may_add(self) -> bool:
        return self.takes_input and self.screens.may(self.request, "add")

    def details(self, *leaving_out: AttributeField | None) -> list[AttributeField]:
        """The list's columns, but for those that name a record. The selection has loaded them."""
        shown = (each.field for each in self.selection.list_display if isinstance(each, ValueColumn))
        known = (None, self.field, *leaving_out, *self.screens.entity_class.name_fields)
        return [each for each in shown if each and each not in known]

    def respond(self, context: dict[str, Any]) -> HttpResponse:
        screens, request = self.screens, self.request
        context = {"opts": screens.opts, "pane_url": self.url(**{PANE: 1}), **context}
        if PANE in request.GET:
            return render(request, f"dynmodel/tabs/{self.name}_pane.html", context)
        toolbar, side_filters = toolbar_context(self.selection), self.selection.get_filters_params()
        context |= {
            **screens.admin_site.each_context(request),
            "title": capfirst(screens.opts.verbose_name_plural),
            "subtitle": _LABELS[self.name],
            "is_list": True,
            "cl": self.selection,
            "tabs": screens.tabs(request, self.name),
            "live_url": live_url(request, screens.entity_class),
            "new_url": screens.may(request, "add") and f"{screens.list_url('add')}?{urlencode(self._way_back)}",
            "views": [self._in_place(each) for each in toolbar["views"]],
            "conditions": [self._in_place(each) for each in toolbar["conditions"]],
            "search_keeps": [*toolbar["search_keeps"], *self._place.items()],
            "unfiltered_url": side_filters and self.url(**dict.fromkeys(side_filters)),
        }
        return TemplateResponse(request, f"dynmodel/tabs/{self.name}.html", context)

    @property
    def _place(self) -> dict[str, Any]:
        """What another search or filter leaves as it is. A board may then have other columns, so it starts over."""
        return {name: self.request.GET[name] for name in _PLACES[CALENDAR] if name in self.request.GET}

    def _in_place(self, link: Link) -> Link:
        return link._replace(query=f"?{_changed(QueryDict(link.query[1:]), self._place).urlencode()}")

    @property
    def _way_back(self) -> dict[str, str]:
        return {"_changelist_filters": urlencode({TAB: _with_query(self.name, self._query({}))})}

    def _query(self, changes: dict[str, Any]) -> QueryDict:
        return _changed(self.request.GET, dict.fromkeys(_PASSING) | changes)


def _changed(query: QueryDict, changes: dict[str, Any]) -> QueryDict:
    changed = query.copy()
    for name, value in changes.items():
        changed.setlist(name, [] if value is None else [str(value)])
    return changed


def _with_query(path: str, query: QueryDict) -> str:
    return f"{path}?{text}" if (text := query.urlencode()) else path
