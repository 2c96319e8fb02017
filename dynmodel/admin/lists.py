"""The columns and filters of an entity's list."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator

from dynmodel.records.access import Access
from dynmodel.records.choices import values_in_use
from dynmodel.records.users import is_user_model
from dynmodel.records.wording.display import link_names
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

MAX_COLUMNS = 8
MAX_FILTER_CHOICES = 100


def column_names(entity_class: EntityClass, access: Access) -> list[str]:
    """Attribute names, and perhaps `id`."""
    visible, listed = access.visible(entity_class), entity_class.entity.views.list.columns
    if listed is not None:
        return [name for name in listed if name == "id" or name in visible] or ["id"]
    fields = sorted(visible.values(), key=lambda each: each is not entity_class.display)
    short = [each for each in fields if each is entity_class.display or not each.attribute.definition.is_long]
    return ["id", *(each.attribute.name for each in short[:MAX_COLUMNS])]


def filter_fields(entity_class: EntityClass, access: Access) -> list[AttributeField]:
    visible, listed = access.visible(entity_class), entity_class.entity.views.list.filters
    if listed is None:
        return [each for each in visible.values() if each.attribute.definition.is_categorical]
    return [visible[name] for name in listed if name in visible]


def value_filter(field: AttributeField, access: Access) -> type[admin.SimpleListFilter]:
    """Offers the first values that the records have."""

    class ValueFilter(admin.SimpleListFilter):
        title = field.field.verbose_name
        parameter_name = f"{field.name}__exact"

        def has_output(self) -> bool:
            return bool(self.lookup_choices or self.value())

        def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
            values = values_in_use(access, field, MAX_FILTER_CHOICES)
            if (target := field.attribute.to) and not (access.may_browse(target) or is_user_model(target)):
                return [(str(key), str(key)) for key in values]
            if target:
                names = link_names(access, field, values)
                if field.is_many and target in access.state.classes:
                    # Counting the facets asks about each choice.
                    access.seen_among(access.state.classes[target], values)
                return sorted(((str(key), text) for key, text in names.items()), key=lambda pair: pair[1])
            return [(text, Truncator(text).chars(60)) for text in (str(field.rules.dump(value)) for value in values)]

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            if not self.value():
                return queryset
            try:
                value = field.rules.parse_key(self.value()) if field.is_many else field.rules.parse(self.value())
            except ValueError as error:
                raise IncorrectLookupParameters(error) from None
            target = access.state.classes.get(str(field.attribute.to))
            if field.is_many and target and not access.seen_among(target, [value]):
                return queryset.none()
            return queryset.filter(**{field.name: value})

    return ValueFilter
