"""The query parameters of a list of records. Whatever is not understood is refused, never ignored."""

from collections.abc import Mapping
from typing import Any

from django.db.models import F, QuerySet

from dynmodel.errors import InvalidArgumentError
from dynmodel.http.paging import require_integer
from dynmodel.records.access import Access
from dynmodel.records.filterset import CONTROLS, filterset_class, refusal
from dynmodel.records.search import search
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.types import OPAQUE_TYPES
from dynmodel.storage.classes.entity_class import EntityClass

MAX_FILTERS = 50


def select_records(entity_class: EntityClass, access: Access, query: Mapping[str, Any]) -> QuerySet[Any]:
    if len(query) > MAX_FILTERS:
        raise InvalidArgumentError(f"A request may have {MAX_FILTERS} parameters at most.")
    records = _filtered(entity_class, access, query)
    if "after" in query:
        if query.get("ordering", "id") != "id":
            raise refusal("after", "It reads in the order of ids, so it cannot go with another `ordering`.")
        records = records.filter(pk__gt=require_integer("after", query["after"], 0))
    records = search(records, entity_class, access, str(query.get("search", "")))
    return records.order_by(*_ordering(entity_class, access, query.get("ordering", "")), "id")


def _filtered(entity_class: EntityClass, access: Access, query: Mapping[str, Any]) -> QuerySet[Any]:
    if query.keys() <= set(CONTROLS):
        return access.rows(entity_class)
    filterset = filterset_class(entity_class)(query, access)
    if not filterset.is_valid():
        raise InvalidArgumentError.for_fields(filterset.errors)
    records: QuerySet[Any] = filterset.qs
    return records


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
            if name in entity_class.fields:
                access.require_visible(entity_class.fields[name])
            raise refusal("ordering", f"Cannot order by {quote(name)}.{suggest(name, columns)}")
        # The two databases disagree on where empty values go unless they are told.
        ordering.append(
            F(columns[name]).desc(nulls_last=True) if term != name else F(columns[name]).asc(nulls_last=True)
        )
    return ordering
