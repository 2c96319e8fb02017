"""The django-filter `FilterSet` of each entity. Lists are filtered by it, and OpenAPI describes it."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from typing import Any, ClassVar, Self

import django_filters
from django import forms
from django.db.models import QuerySet

from dynmodel.errors import InvalidArgumentError
from dynmodel.records.access import Access
from dynmodel.records.days import MAX_DAYS, is_day, moment_condition, parse_day_or_moment
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.parsing import parse_boolean, parse_text
from dynmodel.schema.types.numbers import INTEGER
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

#: The parameters of a list that are no filters. An attribute of such a name is filtered as `name__exact`.
CONTROLS = ("page", "size", "search", "ordering", "after")


def refusal(parameter: str, problem: str) -> InvalidArgumentError:
    return InvalidArgumentError.for_fields({parameter[:200]: [problem]})


class _ValueField(forms.Field):
    def __init__(self, *, parse: Callable[[Any], Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.parse = parse

    def to_python(self, value: Any) -> Any:
        try:
            return None if value in self.empty_values else self.parse(value)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class ValueFilter(django_filters.Filter):  # type: ignore[misc]
    """One lookup on one attribute, or with None on the id. It reads a value just as a write would."""

    field_class = _ValueField

    def __init__(self, attribute_field: AttributeField | None, lookup: str) -> None:
        self.attribute_field = each = attribute_field
        name, column = (each.attribute.name, each.field.attname) if each else ("id", "id")
        if each and each.attribute.to and lookup == "range":
            # A foreign key has no such lookup, but the key that it points at does.
            column = f"{each.name}__pk"
        self.parameter = _parameter(name, lookup)
        super().__init__(column, lookup, label=self.parameter, parse=_parser(each, lookup))

    def __deepcopy__(self, memo: Any) -> Self:
        # A FilterSet copies its filters for each request, and that must not copy the entity's class with them.
        return copy(self)


class _LinkFilter(ValueFilter):
    """On a `many`. A join would repeat a record for each of its links that matches."""

    attribute_field: AttributeField

    def filter(self, records: QuerySet[Any], value: Any) -> QuerySet[Any]:
        if value is None:
            return records
        # A link to a record that the user may not see must not show in which records match.
        targets = self.parent.access.link_targets(self.attribute_field).values("pk")
        links = self.attribute_field.field.remote_field.through.objects.filter(target__in=targets).values("source")
        if self.lookup_expr == "isnull":
            return records.exclude(pk__in=links) if value else records.filter(pk__in=links)
        return records.filter(pk__in=links.filter(**{f"target__{self.lookup_expr}": value}))


class _MomentFilter(ValueFilter):
    """On a datetime, where a date stands for the whole day."""

    def filter(self, records: QuerySet[Any], value: Any) -> QuerySet[Any]:
        if value is None or self.lookup_expr == "isnull":
            return super().filter(records, value)  # type: ignore[no-any-return]
        if self.lookup_expr == "in" and sum(map(is_day, value)) > MAX_DAYS:
            raise refusal(self.parameter, f"It takes {MAX_DAYS} whole days at most. Use `range` for a longer span.")
        return records.filter(moment_condition(self.field_name, self.lookup_expr, value))


_FILTER_CLASSES: dict[str, type[ValueFilter]] = {"many": _LinkFilter, "datetime": _MomentFilter}


class RecordFilterSet(django_filters.FilterSet):  # type: ignore[misc]
    """Filters the rows that one user may see. `filterset_class` gives the subclass for an entity."""

    entity_class: ClassVar[EntityClass]

    def __init__(self, query: Mapping[str, Any], access: Access) -> None:
        """Raises InvalidArgumentError for an unknown parameter, and PermissionDeniedError for a hidden attribute."""
        self.access = access
        # The library copies all of these and makes a form field of each, and there are a dozen for each attribute.
        self.base_filters = {name: self._filter_for(name) for name in query if name not in CONTROLS}
        super().__init__(query, queryset=access.rows(self.entity_class))

    def _filter_for(self, parameter: str) -> Any:
        name, lookup = parameter.rsplit("__", 1) if "__" in parameter else (parameter, "exact")
        if each := self.entity_class.fields.get(name):
            self.access.require_visible(each)
        elif name != "id":
            known = [*self.access.visible(self.entity_class), "id", *CONTROLS, "where"]
            raise refusal(parameter, f"There is no such parameter.{suggest(name, known)}")
        if lookup not in (lookups := _lookups(each)):
            raise refusal(parameter, f"{name} has no lookup {quote(lookup)}.{suggest(lookup, lookups)}")
        return self.declared_filters[_parameter(name, lookup)]


def filterset_class(entity_class: EntityClass) -> type[RecordFilterSet]:
    """Made on first use and kept on the entity's class, so it lasts as long as that version does."""
    known = vars(entity_class)
    if "_filterset_class" not in known:
        body = {each.parameter: each for each in _filters(entity_class)}
        made: Any = type(f"{entity_class.entity.name}FilterSet", (RecordFilterSet,), body)
        # Not in the body, where an attribute may have taken the name.
        made.entity_class = entity_class
        known.setdefault("_filterset_class", made)
    return known["_filterset_class"]  # type: ignore[no-any-return]


def _filters(entity_class: EntityClass) -> Iterator[ValueFilter]:
    for each in (None, *entity_class.fields.values()):
        filter_class = _FILTER_CLASSES.get(each.attribute.type, ValueFilter) if each else ValueFilter
        yield from (filter_class(each, lookup) for lookup in _lookups(each))


def _lookups(each: AttributeField | None) -> tuple[str, ...]:
    return (each.attribute.definition if each else INTEGER).lookups


def _parameter(name: str, lookup: str) -> str:
    return name if lookup == "exact" and name not in CONTROLS else f"{name}__{lookup}"


def _parser(each: AttributeField | None, lookup: str) -> Callable[[Any], Any]:
    if lookup == "isnull":
        return parse_boolean
    if each is None:
        parse = INTEGER.parse
    elif each.is_many:
        parse = each.rules.parse_key
    elif each.attribute.type == "datetime":
        parse = parse_day_or_moment
    else:
        # Part of an address is a fair thing to look for, though it is no address.
        parse = parse_text if each.attribute.definition.is_text else each.rules.parse
    return _list_of(parse, is_range=lookup == "range") if lookup in ("in", "range") else parse


def _list_of(parse: Callable[[str], Any], *, is_range: bool) -> Callable[[str], list[Any]]:
    def parse_list(given: Any) -> list[Any]:
        values = [parse(part) for part in (given if isinstance(given, list | tuple) else str(given).split(","))]
        if None in values or (is_range and len(values) != 2):
            raise ValueError(f"Expected {'two ' if is_range else ''}values with a comma between them.")
        return values

    return parse_list
