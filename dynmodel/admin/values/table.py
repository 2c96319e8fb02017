"""The table of an entity's list. Each row has `data-record`, and each cell `data-attribute`."""

import re
from dataclasses import dataclass
from html import unescape
from typing import Any

from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.templatetags.admin_urls import add_preserved_filters
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dynmodel.admin.values.columns import ValueColumn
from dynmodel.admin.values.drawing import EMPTY
from dynmodel.storage.classes.entity_class import Record

_MAX_ON_ONE_LINE = 16
#: Enough for measuring our own markup, and far quicker than parsing each cell.
_TAG = re.compile(r"<[^>]*>")


@dataclass(frozen=True)
class Row:
    record: Record
    cells: SafeString


def table_context(changelist: Any) -> dict[str, Any]:
    """For `dynmodel/record_table.html`."""
    by_column = dict(zip(changelist.list_display, result_headers(changelist), strict=True))
    headers = [by_column[column] for column in _drawn_columns(changelist)]
    for column, header in by_column.items():
        if isinstance(column, ValueColumn):
            header.update(attribute=column.attribute_name, is_number=column.is_number)
    return {
        "cl": changelist,
        "headers": headers,
        "sorted_count": sum(bool(each["sortable"] and each["sorted"]) for each in headers),
        "rows": [Row(record, row_cells(changelist, record)) for record in changelist.result_list],
    }


def row_cells(changelist: Any, record: Record) -> SafeString:
    """The cells of one row, for a record from the list's own queryset."""
    return format_html_join("", "{}", ((_cell(changelist, column, record),) for column in _drawn_columns(changelist)))


def _drawn_columns(changelist: Any) -> list[Any]:
    """The checkbox comes first, wherever the list counts it."""
    return sorted(changelist.list_display, key=lambda column: isinstance(column, ValueColumn))


def _cell(changelist: Any, column: Any, record: Record) -> SafeString:
    if not isinstance(column, ValueColumn):
        return format_html('<td class="action-checkbox">{}</td>', changelist.model_admin.action_checkbox(record))
    opening = changelist.list_display_links or ()
    content = column(record, links=column not in opening and not changelist.is_popup)
    is_heading = column in opening[:1]
    if is_heading or (column in opening and content is not EMPTY):
        content = _opening_link(changelist, record, str(record) if content is EMPTY else content)
    return format_html(
        '<{tag} class="field-{name}{number}{wraps}" data-attribute="{attribute}">{content}</{tag}>',
        tag="th" if is_heading else "td",
        name=column.__name__,
        number=" number" if column.is_number else "",
        wraps=" wraps" if not column.is_number and len(unescape(_TAG.sub("", content))) > _MAX_ON_ONE_LINE else "",
        attribute=column.attribute_name,
        content=content,
    )


def _opening_link(changelist: Any, record: Record, content: str) -> SafeString:
    kept = {"preserved_filters": changelist.preserved_filters, "opts": changelist.opts}
    url = add_preserved_filters(kept, changelist.url_for_result(record))
    opener = format_html(' data-popup-opener="{}"', record.pk) if changelist.is_popup else ""
    return format_html('<a href="{}"{}>{}</a>', url, opener, content)
