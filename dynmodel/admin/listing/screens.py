"""The part of an entity's admin that reads a list's address."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ORDER_VAR, PAGE_VAR
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.listing.address import (
    COLUMNS,
    GROUP,
    NO_GROUP,
    SORT,
    VIEW,
    BadAddressError,
    ListAddress,
    own_views,
    read_address,
)
from dynmodel.admin.listing.changelist import ListPage, ListSelection
from dynmodel.admin.listing.side_filters import filter_fields, side_filter
from dynmodel.admin.listing.totals import list_totals, totalled_fields
from dynmodel.admin.lists import column_names
from dynmodel.admin.screens import RecordScreens, access_of
from dynmodel.admin.values import list_column
from dynmodel.errors import DynmodelError
from dynmodel.records.queries import is_record_id


class ListScreens(RecordScreens, admin.ModelAdmin):  # type: ignore[type-arg]
    def selected_records(self, request: HttpRequest, *, ignoring: Iterable[str] = ()) -> QuerySet[Any]:
        """The records that the request's address selects by its filters, search and saved view, in the list's order.

        `ignoring` names the caller's own parameters. Raises BadAddressError, which `refuse_address` answers, and
        PermissionDenied if the user may not view the entity.
        """
        records: QuerySet[Any] = self.selection(request, ignoring=ignoring).queryset
        return records

    def selection(self, request: HttpRequest, *, ignoring: Iterable[str] = ()) -> ListSelection:
        """As `selected_records`, with the address and the columns."""
        if not self.may(request, "view"):
            raise PermissionDenied
        asking = copy(request)
        asking.GET = _without(request.GET, ignoring)  # type: ignore[assignment]
        return self._changelist(asking, ListSelection)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.json_route("totals/", self.totals, "totals"),
            self.route("arrange/", self.arrange_view, "arrange"),
            *super().get_urls(),
        ]

    def route(self, route: str, view: Callable[..., Any], name: str) -> URLPattern:
        return path(
            route, self.admin_site.admin_view(view), name=f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        )

    def json_route(self, route: str, read: Callable[[HttpRequest], dict[str, Any]], name: str) -> URLPattern:
        """For those who may view the entity. A refusal is an answer with `problem`, which the page shows."""

        def view(request: HttpRequest) -> HttpResponse:
            if not self.may(request, "view"):
                raise PermissionDenied
            try:
                return JsonResponse(read(request))
            except DynmodelError as error:
                return JsonResponse({"problem": error.message.removeprefix("where: ")})

        return self.route(route, view, name)

    def totals(self, request: HttpRequest) -> dict[str, Any]:
        page = self.get_changelist_instance(request)
        fields = totalled_fields(page.access, self.entity_class, page.column_names)
        return list_totals(page.access, self.entity_class, page.queryset, fields, page.group_field, page.result_list)

    def arrange_view(self, request: HttpRequest) -> HttpResponse:
        """Goes to the list in `address`, with the columns and the grouping that the form has sent."""
        asking = copy(request)
        asking.GET = QueryDict(request.GET.get("address", "").removeprefix("?"))
        try:
            selection = self.selection(asking)
        except BadAddressError as error:
            return self.refuse_address(asking, error)
        columns = request.GET.getlist(COLUMNS)
        changes = {
            # Columns that were not touched go on following the document.
            **({} if columns == selection.column_names else {COLUMNS: ",".join(columns) or None}),
            GROUP: request.GET.get(GROUP) or (NO_GROUP if selection.address.label else None),
            SORT: ",".join(selection.chosen_ordering or ()) or None,
            ORDER_VAR: None,
        }
        return redirect(self.list_url() + selection.get_query_string(changes))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        fields, names = self.entity_class.fields, [*self._column_names(request), _address(request).group_by]
        shown = [fields[name] for name in dict.fromkeys(names) if name in fields]
        return self.records_showing(request, shown).order_by(*self.get_ordering(request))

    def _column_names(self, request: HttpRequest) -> list[str]:
        return list(_address(request).columns or column_names(self.entity_class, access_of(request)))

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [list_column(access_of(request), self.entity_class, name) for name in self._column_names(request)]

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        """`sorting.alphabetical` turns these into what the database sorts by."""
        visible = access_of(request).visible(self.entity_class)
        names = {name: each.field.attname for name, each in visible.items()} | {"id": "id"}
        terms = _address(request).ordering or self.entity_class.entity.views.list.ordering or ()
        signed = (("-" * term.startswith("-"), names.get(term.removeprefix("-"))) for term in terms)
        return [*(sign + name for sign, name in signed if name), "-id"]

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        access = access_of(request)
        return [side_filter(each, access) for each in filter_fields(self.entity_class, access)]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Takes from the address only the filters that this user's list offers."""
        assert request is not None
        for each in filter_fields(self.entity_class, access_of(request)):
            if lookup in (f"{each.name}__{kind}" for kind in each.attribute.definition.admin_lookups or ("exact",)):
                return True
        raise IncorrectLookupParameters(lookup)

    def get_changelist_instance(self, request: HttpRequest) -> ListSelection:
        return self._changelist(request, ListPage)

    def _changelist(self, request: HttpRequest, kind: type[ListSelection]) -> ListSelection:
        vars(request)["dynmodel_address"] = read_address(access_of(request), self.entity_class, request.GET)
        columns = self.get_list_display(request)
        try:
            return kind(
                request,
                self.model,
                self._with_checkbox(request, columns),
                self.get_list_display_links(request, columns),
                self.get_list_filter(request),
                None,
                self.get_search_fields(request),
                self.get_list_select_related(request),
                self.list_per_page,
                self.list_max_show_all,
                (),
                self,
                self.get_sortable_by(request),
                self.search_help_text,
            )
        except IncorrectLookupParameters as error:
            # Django would answer with all the records.
            if isinstance(name := next(iter(error.args), None), str) and name in request.GET:
                raise BadAddressError(_("This list has no filter “%s”.") % name, name) from None
            filters = (name for name in request.GET if "__" in name)
            raise BadAddressError(_("A filter has a value that does not fit its attribute."), *filters) from None

    def _with_checkbox(self, request: HttpRequest, columns: list[Any]) -> list[Any]:
        """`?o=` counts places in this list. The checkbox is always drawn first, but it is counted first only by those
        who have one of the site's actions, such as deleting. That keeps the bookmarks of release 0.1.0 right.
        """
        actions = self.get_actions(request)
        if any(name in actions for name, _action in self.admin_site.actions):
            return ["action_checkbox", *columns]
        return [*columns, "action_checkbox"] if actions else columns

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        try:
            return super().changelist_view(request, extra_context)
        except BadAddressError as error:
            return self.refuse_address(request, error)

    def refuse_address(self, request: HttpRequest, error: BadAddressError) -> HttpResponse:
        """A page that says what is wrong with the address, and shows no record."""
        rest = _without(request.GET, [*error.parameters, PAGE_VAR, ORDER_VAR])
        key = request.GET.get(VIEW, "") if VIEW in error.parameters else ""
        views = own_views(access_of(request), self.entity_class)
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "title": capfirst(self.opts.verbose_name_plural),
            "is_list": True,
            "problem": error.message,
            "view": views.filter(pk=key).first() if is_record_id(key) else None,
            "rest": rest.urlencode(),
            "list_url": self.list_url(),
        }
        return TemplateResponse(request, "dynmodel/listing/bad_address.html", context, status=400)

    def list_url(self, name: str = "changelist", *arguments: Any) -> str:
        return reverse(f"{self.admin_site.name}:{self.opts.app_label}_{self.opts.model_name}_{name}", args=arguments)


def _address(request: HttpRequest) -> ListAddress:
    """A form or a picker has none, whatever its own parameters are called."""
    address: ListAddress = vars(request).get("dynmodel_address", ListAddress())
    return address


def _without(query: QueryDict, names: Iterable[str]) -> QueryDict:
    rest = query.copy()
    for name in names:
        rest.pop(name, None)
    return rest
