"""Counts, totals and averages of groups of records.

The database groups and aggregates. The groups are then finished and sorted here, where decimals are exact and the
order is the same on both databases.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import QuerySet

from dynmodel.http.paging import Page, PageRequest
from dynmodel.records.access import Access
from dynmodel.records.filters import select_records
from dynmodel.records.filterset import refusal
from dynmodel.records.querying.parameters import take_parameters, text_list
from dynmodel.records.querying.where import refusing_bad_formula
from dynmodel.schema.formulas.functions import CLOCKS, OPERATIONS
from dynmodel.schema.formulas.summaries import MAX_BY, MAX_VALUES, Column, aggregates, check_by, check_value
from dynmodel.schema.formulas.tree import NUMBER, Call, Constant, Given, Node, Rollup
from dynmodel.schema.names import quote
from dynmodel.schema.types import TYPES
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.formulas import Givens
from dynmodel.storage.formulas.grouping import read_groups
from dynmodel.storage.text.sorting import sort_key

MAX_GROUPS = 50_000

#: A larger result is empty, as it is in an attribute. Few readers of JSON could take it.
_LARGEST_EXPONENT = 307
_ORDER_TERM = re.compile(r"(?P<sign>-?)(?P<by>by)?(?P<index>[0-9]{1,3})")


class Group(NamedTuple):
    """A number is a Decimal, an enum value is its name, and a record is its id."""

    by: tuple[Any, ...]
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Summary:
    by: tuple[Column, ...]
    values: tuple[Column, ...]
    #: All of them, in order. With no `by` there is exactly one.
    groups: list[Group]

    def dump(self, group: Group) -> dict[str, list[Any]]:
        """As the API spells it."""
        return {
            "by": list(map(dump_result, self.by, group.by)),
            "values": list(map(dump_result, self.values, group.values)),
        }


def summarise(
    records: QuerySet[Any],
    entity_class: EntityClass,
    access: Access,
    *,
    by: str | Sequence[str] | None = None,
    value: str | Sequence[str] | None = None,
    ordering: str | None = None,
) -> Summary:
    """Of `records`, which the user must be allowed to view, in one query. With no `value` it counts them.

    Raises InvalidArgumentError for a bad formula or too many groups, and PermissionDeniedError if a formula names what
    is hidden.
    """
    keys = _columns("by", text_list("by", by), MAX_BY, check_by, entity_class, access)
    values = _columns("value", text_list("value", value) or ["count()"], MAX_VALUES, check_value, entity_class, access)
    order = _order(str(ordering if ordering is not None else ""), len(keys), len(values))
    layout, folds = entity_class.layout, list(dict.fromkeys(each for one in values for each in aggregates(one.tree)))
    # A column at a time, which takes a fraction of the time with thousands of groups.
    found = read_groups(records, layout, access, [each.tree for each in keys], folds, MAX_GROUPS + 1)
    if (count := len(found[0])) > MAX_GROUPS:
        raise refusal(
            "by", f"A summary may have {MAX_GROUPS:,} groups at most. Group by less, or narrow it with `where`."
        )
    folded = dict(zip(folds, found[len(keys) :], strict=True))
    cells = [_with_enum_names(each, found[at], entity_class) for at, each in enumerate(keys)]
    cells += [_evaluate(each.tree, folded, access.givens, count) for each in values]
    places = list(range(count))
    for at, descending in reversed(order):
        places = _sorted(places, cells[at], (*keys, *values)[at], descending=descending)
    rows = list(zip(*cells, strict=True))
    return Summary(keys, values, [Group(rows[at][: len(keys)], rows[at][len(keys) :]) for at in places])


def summary_page(entity_class: EntityClass, access: Access, query: Mapping[str, Any]) -> Page[dict[str, list[Any]]]:
    """Takes the parameters of the API's summary."""
    taken, query = take_parameters(entity_class, query, "by", "value")
    if shaping := take_parameters(entity_class, query, "expand", "fields")[0]:
        raise refusal(next(iter(shaping)), "A summary has no records. Group by a path, such as `customer.name`.")
    paging, ordering = PageRequest.from_query(query), query.pop("ordering", None)
    records = select_records(entity_class, access, query)
    summary = summarise(records, entity_class, access, ordering=ordering, **taken)
    page = paging.cut(summary.groups)
    return Page(count=page.count, page=page.page, size=page.size, results=tuple(map(summary.dump, page.results)))


def _columns(
    parameter: str,
    texts: list[str],
    limit: int,
    check: Callable[..., Column],
    entity_class: EntityClass,
    access: Access,
) -> tuple[Column, ...]:
    if len(texts) > limit:
        raise refusal(parameter, f"A summary may have {limit} of these at most.")
    columns = []
    for text in texts:
        with refusing_bad_formula(parameter, text, named=len(texts) > 1):
            columns.append(check(entity_class.layout.scope, entity_class.entity, text, access))
    return tuple(columns)


def _order(text: str, keys: int, values: int) -> list[tuple[int, bool]]:
    """The position in a row of each column to sort by, and whether that is downwards. Ties go by `by`."""
    order: dict[int, bool] = {}
    for term in filter(None, map(str.strip, text.split(","))):
        found = _ORDER_TERM.fullmatch(term)
        if not found or int(found["index"]) >= (keys if found["by"] else values):
            choices = ", ".join([*map(str, range(values)), *(f"by{at}" for at in range(keys))])
            raise refusal(
                "ordering",
                f"Cannot order by {quote(term)}. Give the place of a value or a `by`, counted from 0: one of "
                f"{choices}. A minus before it sorts downwards.",
            )
        order.setdefault(int(found["index"]) + (0 if found["by"] else keys), bool(found["sign"]))
    return [*order.items(), *((at, False) for at in range(keys) if at not in order)]


def _sorted(places: list[int], cells: Sequence[Any], column: Column, *, descending: bool) -> list[int]:
    """Places in `cells`, in the order of the values there. It is stable, and puts empty values last."""
    keys = cells
    if column.type.kind in ("text", "enum"):
        keys = [None if each is None else sort_key(each) for each in cells]
    filled = sorted([at for at in places if keys[at] is not None], key=keys.__getitem__, reverse=descending)
    return filled + [at for at in places if keys[at] is None]


def _with_enum_names(column: Column, cells: Sequence[Any], entity_class: EntityClass) -> Sequence[Any]:
    if column.type.kind != "enum":
        return cells
    return list(map(entity_class.layout.enum_shape(str(column.type.target)).dump, cells))


def _evaluate(node: Node, folded: Mapping[Rollup, Sequence[Any]], givens: Givens, count: int) -> Sequence[Any]:
    """For each group, the part of a value that is outside its aggregates, and so reads no record."""
    match node:
        case Rollup():
            return folded[node]
        case Call(operation="coalesce", arguments=[Rollup() as total, Constant(value=zero)]) if node.type == NUMBER:
            # Every count and sum has this form.
            return [zero if each is None else each for each in folded[total]]
        case Call(operation=name) if name not in CLOCKS:
            results = map(OPERATIONS[name], *(_evaluate(each, folded, givens, count) for each in node.arguments))
            return [each or None for each in results] if node.type.kind == "text" else list(results)
        case Call():
            return [CLOCKS[node.operation]()] * count
        case Given():
            return [givens.value_of(node)] * count
    assert isinstance(node, Constant)
    return [node.value] * count


def dump_result(column: Column, value: Any) -> Any:
    """As the API spells it."""
    if value is None or column.type_name in ("enum", "reference"):
        return value
    if not isinstance(value, Decimal):
        return TYPES[column.type_name].dump(value)
    if not value.is_finite() or value.adjusted() > _LARGEST_EXPONENT:
        return None
    if column.type_name != "decimal":
        return float(value) if column.type_name == "float" else int(value)
    return OPERATIONS["number_text"](value) if column.places is None else f"{value or Decimal(0):.{column.places}f}"
