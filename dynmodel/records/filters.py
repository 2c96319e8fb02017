"""The query parameters of a list of records. Whatever is not understood is refused, never ignored."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from dynmodel.errors import InvalidArgumentError
from dynmodel.http.paging import require_integer
from dynmodel.records.access import Access
from dynmodel.records.filterset import CONTROLS, filterset_class, refusal
from dynmodel.records.ordering import parse_ordering
from dynmodel.records.querying.parameters import shadowing_hint, take_parameters
from dynmodel.records.querying.where import narrow
from dynmodel.records.search import search
from dynmodel.storage.classes.entity_class import EntityClass

MAX_FILTERS = 50


def select_records(entity_class: EntityClass, access: Access, query: Mapping[str, Any]) -> QuerySet[Any]:
    """Takes the filters, `where`, `search`, `after` and `ordering`, and passes over `page` and `size`."""
    if len(query) > MAX_FILTERS:
        raise InvalidArgumentError(f"A request may have {MAX_FILTERS} parameters at most.")
    taken, query = take_parameters(entity_class, query, "where")
    records = narrow(_filtered(entity_class, access, query), entity_class, access, taken.get("where"))
    if "after" in query:
        if query.get("ordering", "id") != "id":
            raise refusal("after", "It reads in the order of ids, so it cannot go with another `ordering`.")
        records = records.filter(pk__gt=require_integer("after", query["after"], 0))
    records = search(records, entity_class, access, str(query.get("search", "")))
    return records.order_by(*parse_ordering(entity_class, access, query.get("ordering", "")), "id")


def _filtered(entity_class: EntityClass, access: Access, query: Mapping[str, Any]) -> QuerySet[Any]:
    if query.keys() <= set(CONTROLS):
        return access.rows(entity_class)
    filterset = filterset_class(entity_class)(query, access)
    if not filterset.is_valid():
        raise InvalidArgumentError.for_fields(
            {name: [*problems, *shadowing_hint(name)] for name, problems in filterset.errors.items()}
        )
    records: QuerySet[Any] = filterset.qs
    return records
