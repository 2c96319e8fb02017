"""The filters beside a list."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.utils import prepare_lookup_value
from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict
from django.utils.text import Truncator
from django.utils.timezone import is_naive, make_aware

from dynmodel.admin.listing.filtering.conditions import Condition, Group, formula_of
from dynmodel.admin.listing.filtering.operators import OPERATORS
from dynmodel.admin.listing.filtering.paths import Step, steps_from
from dynmodel.records.access import Access
from dynmodel.records.choices import choice_names, values_in_use
from dynmodel.schema.formulas.spelling import spell_text
from dynmodel.schema.formulas.syntax import spell_name
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.text.sorting import sort_key

MAX_FILTER_CHOICES = 100

_SIGNS = {"exact": "=", "gte": ">=", "lt": "<"}


def filter_fields(entity_class: EntityClass, access: Access) -> list[AttributeField]:
    visible, listed = access.visible(entity_class), entity_class.entity.views.list.filters
    if listed is None:
        return [each for each in visible.values() if each.attribute.definition.is_categorical]
    return [visible[name] for name in listed if name in visible]


def side_filter(field: AttributeField, access: Access) -> Any:
    """For `list_filter`."""
    if field.attribute.definition.admin_lookups:
        return field.name
    members = {"title": field.field.verbose_name, "parameter_name": f"{field.name}__exact"}
    return type("ValueFilter", (_ValueFilter,), {**members, "field": field, "access": access})


class _ValueFilter(admin.SimpleListFilter):
    """Offers the values that the records have. If those are too many, it says so and leads to the filter form."""

    template = "dynmodel/listing/side_filter.html"
    field: AttributeField
    access: Access
    is_complete = True

    def has_output(self) -> bool:
        return True

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        # They are read only if the filter is drawn, which it is not for an export or a board.
        return []

    def choices(self, changelist: Any) -> Iterator[Any]:
        field, access = self.field, self.access
        values, self.is_complete = values_in_use(access, field, MAX_FILTER_CHOICES)
        texts = [str(value if field.attribute.to else field.rules.dump(value)) for value in values]
        texts += [chosen] if (chosen := self.value()) and chosen not in texts else []
        if field.attribute.to:
            names = choice_names(access, field, texts)
            self.lookup_choices = [(key, names[key]) for key in sorted(names, key=lambda key: sort_key(names[key]))]
        else:
            self.lookup_choices = [(text, Truncator(text).chars(60)) for text in texts]
        if field.is_many and (target := access.state.classes.get(str(field.attribute.to))):
            # Counting the facets asks about each choice.
            access.seen_among(target, values)
        if texts or not self.is_complete:
            yield from super().choices(changelist)

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        field = self.field
        if not self.value():
            return queryset
        try:
            value = field.rules.parse_key(self.value()) if field.is_many else field.rules.parse(self.value())
        except ValueError as error:
            raise IncorrectLookupParameters(error) from None
        target = self.access.state.classes.get(str(field.attribute.to))
        if field.is_many and target and not self.access.seen_among(target, [value]):
            return queryset.none()
        return queryset.filter(**{field.name: value})


def side_formulas(entity_class: EntityClass, access: Access, query: QueryDict) -> Iterator[str]:
    """The side filters of an address that the list has accepted, as formulas that select the same records.

    Raises ValueError for a value that no formula can hold.
    """
    steps = steps_from(access, entity_class.entity.name)
    for field in filter_fields(entity_class, access):
        lookups = field.attribute.definition.admin_lookups
        for lookup in lookups or ("exact",):
            # Django's own filters take any of several values, and ours takes the last.
            texts = query.getlist(f"{field.name}__{lookup}")[0 if lookups else -1 :]
            step = steps[field.attribute.name]
            if items := tuple(_condition(step, field, lookup, text) for text in texts if text or lookup == "isnull"):
                yield formula_of(Group("or", items))


def _condition(step: Step, field: AttributeField, lookup: str, text: str) -> Condition | str:
    name = spell_name(step.name)
    if lookup == "isnull":
        return f"{name} is {'' if prepare_lookup_value('__isnull', text) else 'not '}null"
    if step.link or step.kind == "enum":
        return Condition((step,), OPERATORS[step.kind][0], (text.strip(),))
    value = field.field.to_python(text) if field.attribute.definition.admin_lookups else field.rules.parse(text)
    if value is None:
        return f"{name} is null"
    if isinstance(value, bool):
        return f"{name} = {str(value).lower()}"
    if isinstance(value, datetime):
        return f"{name} {_SIGNS[lookup]} {spell_text((make_aware(value) if is_naive(value) else value).isoformat())}"
    operator = next(each for each in OPERATORS[step.kind] if each.name == lookup.replace("exact", "is"))
    return Condition((step,), operator, (str(value),))
