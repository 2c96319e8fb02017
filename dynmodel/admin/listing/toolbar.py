"""What the templates around a list's table are given."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from django.contrib.admin.options import IS_POPUP_VAR, TO_FIELD_VAR
from django.contrib.admin.views.main import ALL_VAR, PAGE_VAR, SEARCH_VAR
from django.core.paginator import Paginator
from django.http import QueryDict
from django.utils.text import capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.admin.listing.address import SAVED, VIEW, WHERE, has_order, own_views
from dynmodel.admin.listing.changelist import ListPage, ListSelection
from dynmodel.admin.listing.filtering.conditions import formula_of
from dynmodel.admin.listing.filtering.wording import FilterWords
from dynmodel.admin.listing.saved.proposals import builder_url
from dynmodel.admin.listing.totals import totalled_fields
from dynmodel.records.wording.labels import counted_records
from dynmodel.storage.personal_views import MAX_LABEL_LENGTH
from dynmodel.storage.text.sorting import sort_key
from dynmodel.transfer.exporting import CONTENT_TYPES


class Link(NamedTuple):
    label: str
    query: str
    is_current: bool = False
    is_own: bool = False


class Option(NamedTuple):
    name: str
    label: str
    is_chosen: bool


def toolbar_context(page: ListSelection) -> dict[str, Any]:
    visible, shown = page.access.visible(page.entity_class), page.column_names
    labels = {"id": _("ID")} | {name: str(capfirst(each.field.verbose_name)) for name, each in visible.items()}
    views = list(_views(page))
    return {
        "cl": page,
        "opts": page.opts,
        "query": page.get_query_string(),
        "views": views if len(views) > 1 else [],
        "is_changed": bool(page.address.label and page.params.keys() - {SAVED, VIEW}),
        "conditions": list(_conditions(page)),
        "columns": [Option(name, labels[name], name in shown) for name in dict.fromkeys([*shown, *labels])],
        "groupings": [
            Option(name, labels[name], name == page.address.group_by)
            for name, each in visible.items()
            if has_order(each)
        ],
        "search_keeps": _kept_by_search(page),
        "export_formats": list(CONTENT_TYPES),
        "has_builder": builder_url() is not None,
        "max_label_length": MAX_LABEL_LENGTH,
    }


def pager_context(page: ListPage) -> dict[str, Any]:
    is_paged = page.multi_page and not (page.show_all and page.can_show_all)
    numbers: list[Any] = list(page.paginator.get_elided_page_range(page.page_num)) if is_paged else []
    count = counted_records(page.entity_class, page.result_count)
    has_totals = page.group_field or totalled_fields(page.access, page.entity_class, page.column_names)
    is_loaded = page.result_count and (has_totals or not page.is_count_exact)
    return {
        "cl": page,
        "numbers": numbers if page.is_count_exact else [*numbers, Paginator.ELLIPSIS],
        "count": count if page.is_count_exact else _("More than %s") % count,
        "show_all": page.get_query_string({ALL_VAR: ""}) if is_paged and page.can_show_all else None,
        "totals_query": page.get_query_string({PAGE_VAR: page.page_num}) if is_loaded else None,
    }


def _views(page: ListSelection) -> Iterator[Link]:
    others = [name for name in page.params if name not in (IS_POPUP_VAR, TO_FIELD_VAR)]

    def query(changes: dict[str, Any]) -> str:
        return page.get_query_string(dict.fromkeys(others) | changes)

    listing, address = page.entity_class.entity.views.list, page.address
    is_filtered = address.label or address.formulas or page.query or page.has_active_filters
    yield Link(_("All"), query({}), not is_filtered)
    current = listing.saved_view(page.params[SAVED]) if page.params.get(SAVED) else None
    for view in listing.saved:
        yield Link(view.label_in(get_language() or "en"), query({SAVED: view.label_in()}), view is current)
    for own in sorted(own_views(page.access, page.entity_class), key=lambda each: sort_key(each.label)):
        yield Link(own.label, query({VIEW: own.pk}), own == address.personal_view, is_own=True)


def _conditions(page: ListSelection) -> Iterator[Link]:
    """Each with the address that is left without it."""
    group = page.filter
    words = FilterWords(page.access, group)
    if group.joiner == "or":
        yield Link(words.of(group), page.spelled_out({WHERE: ""}))
        return
    for at, item in enumerate(group.items):
        rest = replace(group, items=group.items[:at] + group.items[at + 1 :])
        yield Link(words.of(item), page.spelled_out({WHERE: formula_of(rest)}))


def _kept_by_search(page: ListSelection) -> list[tuple[str, str]]:
    """Django drops an empty search on the way back from a form, so a view that has one must be spelled out."""
    view = page.address.personal_view
    query = page.spelled_out() if view and view.choices["search"] else page.get_query_string()
    return [(name, each) for name, texts in QueryDict(query[1:]).lists() if name != SEARCH_VAR for each in texts]
