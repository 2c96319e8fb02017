"""The query parameters of a list of records. Whatever is not understood is refused, never ignored."""

from collections.abc import Callable, Mapping
from typing import Any

import django_filters
from django import forms
from django.db.models import F, QuerySet

from dynmodel.errors import InvalidArgumentError
from dynmodel.http.paging import require_integer
from dynmodel.records.access import Access
from dynmodel.records.search import search
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.parsing import parse_boolean, parse_integer, parse_text
from dynmodel.schema.types import OPAQUE_TYPES, TYPES
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

CONTROLS = ("page", "size", "search", "ordering", "after")
MAX_FILTERS = 50


class _ValueField(forms.Field):
    def __init__(self, *, parse: Callable[[str], Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.parse = parse

    def to_python(self, value: Any) -> Any:
        try:
            return None if value in self.empty_values else self.parse(value)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class _ValueFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = _ValueField


class _LinkFilter(_ValueFilter):
    """On a `many`. A join would repeat a record for each of its links that matches."""

    links: QuerySet[Any]

    def filter(self, records: QuerySet[Any], value: Any) -> QuerySet[Any]:
        if value is None:
            return records
        links = self.links.values("source")
        if self.lookup_expr == "isnull":
            return records.exclude(pk__in=links) if value else records.filter(pk__in=links)
        return records.filter(pk__in=links.filter(**{f"target__{self.lookup_expr}": value}))


def select_records(entity_class: EntityClass, access: Access, query: Mapping[str, Any]) -> QuerySet[Any]:
    if len(query) > MAX_FILTERS:
        raise InvalidArgumentError(f"A request may have {MAX_FILTERS} parameters at most.")
    records = _filtered(entity_class, access, query)
    if "after" in query:
        if query.get("ordering", "id") != "id":
            raise _refusal("after", "It reads in the order of ids, so it cannot go with another `ordering`.")
        records = records.filter(pk__gt=require_integer("after", query["after"], 0))
    records = search(records, entity_class, access, str(query.get("search", "")))
    return records.order_by(*_ordering(entity_class, access, query.get("ordering", "")), "id")


def _refusal(parameter: str, problem: str) -> InvalidArgumentError:
    return InvalidArgumentError.for_fields({parameter[:200]: [problem]})


def _attribute(entity_class: EntityClass, access: Access, name: str) -> AttributeField | None:
    each = entity_class.fields.get(name)
    if each:
        access.require_visible(each)
    return each


def _filtered(entity_class: EntityClass, access: Access, query: Mapping[str, Any]) -> QuerySet[Any]:
    if query.keys() <= set(CONTROLS):
        return access.rows(entity_class)
    # Only the filters that were asked for are made: all of them would be a dozen for each attribute.
    filterset = django_filters.FilterSet(query, queryset=access.rows(entity_class))
    filterset.filters = {name: _filter(entity_class, access, name) for name in query if name not in CONTROLS}
    if not filterset.is_valid():
        raise InvalidArgumentError.for_fields(filterset.errors)
    records: QuerySet[Any] = filterset.qs
    return records


def _filter(entity_class: EntityClass, access: Access, parameter: str) -> Any:
    name, lookup = parameter.rsplit("__", 1) if "__" in parameter else (parameter, "exact")
    parse: Callable[[str], Any]
    filter_class = _ValueFilter
    if name == "id":
        column, lookups, parse = "id", TYPES["integer"].lookups, parse_integer
    elif each := _attribute(entity_class, access, name):
        column, lookups = each.field.attname, each.attribute.definition.lookups
        # Part of an address is a fair thing to look for, though it is no address.
        parse = parse_text if each.attribute.definition.is_text else each.rules.parse
        if each.is_many:
            parse, filter_class = each.rules.parse_key, _LinkFilter
        elif each.attribute.to and lookup == "range":
            # A foreign key has no such lookup, but the key that it points at does.
            column = f"{each.name}__pk"
    else:
        raise _refusal(
            parameter, f"There is no such parameter.{suggest(name, [*access.visible(entity_class), 'id', *CONTROLS])}"
        )
    if lookup not in lookups:
        raise _refusal(parameter, f"{name} has no lookup {quote(lookup)}.{suggest(lookup, lookups)}")
    if lookup == "isnull":
        parse = parse_boolean
    elif lookup in ("in", "range"):
        parse = _list_of(parse, is_range=lookup == "range")
    made = filter_class(field_name=column, lookup_expr=lookup, label=parameter, parse=parse)
    if filter_class is _LinkFilter:
        made.links = access.links(entity_class.fields[name])
    return made


def _list_of(parse: Callable[[str], Any], *, is_range: bool) -> Callable[[str], list[Any]]:
    def parse_list(given: Any) -> list[Any]:
        values = [parse(part) for part in (given if isinstance(given, list | tuple) else str(given).split(","))]
        if None in values or (is_range and len(values) != 2):
            raise ValueError(f"Expected {'two ' if is_range else ''}values with a comma between them.")
        return values

    return parse_list


def _ordering(entity_class: EntityClass, access: Access, text: str) -> list[Any]:
    if not text:
        return []
    visible = access.visible(entity_class).items()
    columns = {name: each.field.attname for name, each in visible if each.attribute.type not in OPAQUE_TYPES}
    columns["id"] = "id"
    ordering = []
    for term in filter(None, map(str.strip, text.split(","))):
        name = term.removeprefix("-")
        if name not in columns:
            _attribute(entity_class, access, name)
            raise _refusal("ordering", f"Cannot order by {quote(name)}.{suggest(name, columns)}")
        # The two databases disagree on where empty values go unless they are told.
        ordering.append(
            F(columns[name]).desc(nulls_last=True) if term != name else F(columns[name]).asc(nulls_last=True)
        )
    return ordering
