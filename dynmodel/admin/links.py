"""How a screen prints a link, where Django's own way would tell too much or too little."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db.models import Prefetch
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator, capfirst

from dynmodel.records.access import Access
from dynmodel.records.users import is_user_model
from dynmodel.storage.classes.entity_class import AttributeField

Column = Callable[[Any], str]
_EMPTY = "-"


def link_prefetches(access: Access, fields: list[AttributeField]) -> list[Any]:
    """Loads the linked records that the user may see. A reference to another then has its id and no record."""
    targets = ((each, access.state.classes.get(each.attribute.to)) for each in fields if each.attribute.to)
    return [Prefetch(each.name, access.named_rows(target) if target else None) for each, target in targets]


def stand_in(field: AttributeField, key: Any) -> str:
    """What a hidden record is called."""
    return f"{capfirst(field.field.related_model._meta.verbose_name)} {key}"


def links_column(field: AttributeField, show: Callable[[Any], Any] = str, *, is_cut: bool = True) -> Column:
    is_sorted = is_user_model(field.attribute.to) and not field.is_many
    ordering = f"{field.name}__{get_user_model().USERNAME_FIELD}" if is_sorted else None

    @admin.display(description=field.field.verbose_name, ordering=ordering)
    def column(record: Any) -> str:
        if field.is_many:
            linked = getattr(record, field.name).all()
        else:
            linked = [] if field.is_empty_in(record) else [getattr(record, field.name)]
        text = ", ".join(str(show(one)) for one in linked)
        return (Truncator(text).chars(120) if is_cut else text) or _EMPTY

    column.__name__ = field.name
    return column


def reference_column(field: AttributeField, site: admin.AdminSite | None = None) -> Column:
    """For records that were loaded with `link_prefetches`. With `site`, a name leads to its record."""

    @admin.display(description=field.field.verbose_name, ordering=field.field.attname)
    def column(record: Any) -> str:
        key, target = getattr(record, field.field.attname), field.field.get_cached_value(record, None)
        if target is None:
            return _EMPTY if key is None else stand_in(field, key)
        if site is None:
            return str(target)
        view = f"admin:{target._meta.app_label}_{target._meta.model_name}_change"
        return format_html('<a href="{}">{}</a>', reverse(view, args=[key], current_app=site.name), target)

    column.__name__ = field.name
    return column
