"""Django's ChangeList, with the whole of a list's address."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

from django.contrib.admin.views.main import ALL_VAR, ORDER_VAR, SEARCH_VAR
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.http import urlencode
from django.utils.text import capfirst

from dynmodel.admin.listing.address import (
    COLUMNS,
    GROUP,
    PARAMETERS,
    SAVED,
    SORT,
    VIEW,
    WHERE,
    BadAddressError,
    ListAddress,
    has_order,
)
from dynmodel.admin.listing.filtering.conditions import Group, all_of
from dynmodel.admin.listing.filtering.reading import read_filter
from dynmodel.admin.listing.totals import GroupHeading, group_headings
from dynmodel.admin.screens import access_of
from dynmodel.admin.sorting import RecordList, alphabetical
from dynmodel.errors import InvalidArgumentError, PermissionDeniedError
from dynmodel.records.pages import PagedRecords
from dynmodel.records.querying.where import narrow
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

#: A page counts so many records, or a few pages past its own. The exact number comes with the totals.
MAX_COUNTED = 1000
_PAGES_AHEAD = 4
#: A larger offset would overflow the database's integers.
_LAST_PAGE = 10**12


class ListSelection(RecordList):
    """What the address selects, in its order. Making one reads no record."""

    def __init__(self, request: HttpRequest, *arguments: Any, **options: Any) -> None:
        self.address: ListAddress = vars(request)["dynmodel_address"]
        self.access = access_of(request)
        super().__init__(request, *arguments, **options)
        if not self.is_popup:
            # As on the other tabs. Django's "Select … to change" is from before a list could be edited.
            self.title = str(capfirst(self.opts.verbose_name_plural))
        if len(request.GET.getlist(WHERE)) > 1:
            # On the way back from a record's form, Django would keep only the last of them.
            self.preserved_filters = urlencode({"_changelist_filters": self.spelled_out()[1:]})

    @property
    def entity_class(self) -> EntityClass:
        entity_class: EntityClass = self.model_admin.entity_class
        return entity_class

    @property
    def column_names(self) -> list[str]:
        return [name for each in self.list_display if (name := getattr(each, "attribute_name", None))]

    @property
    def group_field(self) -> AttributeField | None:
        return self.entity_class.fields.get(self.address.group_by or "")

    @cached_property
    def filter(self) -> Group:
        """The formulas of the address and its saved view, as the filter form shows them."""
        return read_filter(self.access, self.entity_class.entity.name, self.address.formulas)

    @property
    def chosen_ordering(self) -> tuple[str, ...] | None:
        """By name, where Django has the places of the headings that were clicked. None is the list's own order."""
        if not self.params.get(ORDER_VAR):
            return self.address.ordering
        columns: dict[int, Any] = dict(enumerate(self.list_display))
        terms = []
        for at, direction in self.get_ordering_field_columns().items():
            name = getattr(columns.get(at), "attribute_name", None)
            if name == "id" or (name and has_order(self.entity_class.fields[name])):
                terms.append("-" * (direction == "desc") + name)
        return tuple(terms) or self.address.ordering

    def spelled_out(self, changes: Mapping[str, str] | None = None) -> str:
        """A query string for the same list, or one with `changes`, that needs no saved view."""
        own = {
            WHERE: all_of(self.address.formulas),
            COLUMNS: ",".join(self.address.columns or ()),
            SORT: ",".join(self.chosen_ordering or ()),
            GROUP: self.address.group_by,
            SEARCH_VAR: self.query,
            **dict.fromkeys((SAVED, VIEW, ORDER_VAR, ALL_VAR)),
            **(changes or {}),
        }
        return self.get_query_string({name: value or None for name, value in own.items()})

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        return {name: each for name, each in super().get_filters_params(params).items() if name not in PARAMETERS}

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        self.query = self.address.search
        records: QuerySet[Any] = super().get_queryset(request, exclude_parameters)
        self.clear_all_filters_qs = self.get_query_string({WHERE: None}, list(self.get_filters_params()))
        for formula in self.address.formulas:
            try:
                records = narrow(records, self.entity_class, self.access, formula)
            except (InvalidArgumentError, PermissionDeniedError) as error:
                sources = [WHERE] if formula in request.GET.getlist(WHERE) else [SAVED, VIEW]
                raise BadAddressError(error.message.removeprefix("where: "), *sources) from None
        return records

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[Any]:
        ordering = super().get_ordering(request, queryset)
        if (field := self.group_field) is None:
            return ordering
        term = "-" * (f"-{field.attribute.name}" in (self.chosen_ordering or ())) + field.field.attname
        # Two records may have one name, and are two groups.
        return [*alphabetical([term], self.model, self.entity_class), term, *ordering]

    def get_ordering_field_columns(self) -> dict[int, Literal["asc", "desc"]]:
        if ORDER_VAR in self.params:
            return dict(super().get_ordering_field_columns())
        places = {getattr(each, "attribute_name", None): at for at, each in enumerate(self.list_display)}
        terms = ((places.get(term.removeprefix("-")), term) for term in self.address.ordering or ())
        return {at: "desc" if term.startswith("-") else "asc" for at, term in terms if at is not None}

    def get_results(self, request: HttpRequest) -> None:
        pass


class ListPage(ListSelection):
    """The selection with one page of its records. It takes no longer for a long list than for a short one."""

    def get_results(self, request: HttpRequest) -> None:
        size, wanted = self.list_per_page, min(max(self.page_num, 1), _LAST_PAGE)
        bound = max(MAX_COUNTED, (wanted + _PAGES_AHEAD) * size)
        counted = self.queryset.order_by().values("pk")[: bound + 1].count()
        #: If not, there are more records than `result_count`.
        self.is_count_exact = counted <= bound
        self.result_count = min(counted, bound)
        self.paginator = Paginator(range(self.result_count), size)
        # Records may have gone since the link to this page was drawn.
        self.page_num = min(wanted, self.paginator.num_pages)
        self.multi_page, self.can_show_all = counted > size, counted <= self.list_max_show_all
        self.show_full_result_count, self.full_result_count = False, None
        self.show_admin_actions = counted > 0

    @cached_property
    def result_list(self) -> list[Any]:
        if not self.multi_page or (self.show_all and self.can_show_all):
            return list(self.queryset.all())
        start, records = (self.page_num - 1) * self.list_per_page, self.queryset
        return PagedRecords(self.entity_class, records, self.root_queryset)[start : start + self.list_per_page]

    @cached_property
    def group_headings(self) -> dict[int, GroupHeading]:
        return group_headings(self.access, field, self.result_list) if (field := self.group_field) else {}
