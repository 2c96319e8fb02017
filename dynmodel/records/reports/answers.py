"""Runs a `RecordQuery` for one user."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.db.models import DecimalField, Field, OrderBy, QuerySet, TextField
from django.utils.text import Truncator

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.access import Access
from dynmodel.records.name_order import link_order
from dynmodel.records.ordering import order_term
from dynmodel.records.querying.summaries import dump_result, summarise
from dynmodel.records.querying.where import narrow
from dynmodel.records.reading import linked_keys
from dynmodel.records.reports.dimensions import Dimension, Key, dimensions_of
from dynmodel.records.reports.measures import Measure
from dynmodel.records.reports.running import ReportResult, Row, run_report
from dynmodel.records.reports.wording import language
from dynmodel.records.wording.display import link_names
from dynmodel.records.wording.values import format_value
from dynmodel.schema.formulas.summaries import MAX_BY, Column, check_by, check_value
from dynmodel.schema.record_queries import RecordQuery, Term
from dynmodel.schema.reports import Report
from dynmodel.schema.scope import Scope
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.formulas import Program
from dynmodel.storage.text.sorting import Alphabetical, sort_key

MAX_TEXT_LENGTH = 500
#: Of one record's `many`. More could not fit in its cell.
_MAX_LINKS = 100


class Cell(NamedTuple):
    #: As the API spells it, except that a link is its record's name, and an enum value is its label.
    value: Any
    text: str


class AnswerColumn(NamedTuple):
    heading: str
    cells: list[Cell]
    is_number: bool = False


@dataclass(frozen=True)
class QueryResult:
    entity_class: EntityClass
    columns: list[AnswerColumn]
    #: Of all the records or groups, of which the columns hold the first.
    count: int
    #: Of a list: each row's record, and whether a column that the user may not see is left out.
    keys: Sequence[int] = ()
    hides_columns: bool = False
    #: Of a summary, to be drawn.
    report: ReportResult | None = None

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(each.cells for each in self.columns), strict=True))


def run_query(access: Access, query: RecordQuery, title: str) -> QueryResult:
    """Over the records that the user may view. The query must have no problems, and a list must have `columns`.

    Raises PermissionDeniedError, or InvalidArgumentError for too many groups.
    """
    entity_class = access.state.entity_class(query.of)
    access.require("view", entity_class.entity)
    return _summary(access, query, title) if query.is_summary else _list(access, entity_class, query)


def as_report(query: RecordQuery, scope: Scope, name: str, label: str) -> Report:
    """Of a summary. A chart that cannot show it gives way to a table."""
    entity = scope.entity(query.of)
    assert entity is not None
    is_drawable = all(check_value(scope, entity, each).type.kind == "number" for each in query.figures)
    chart = "number" if not query.by else query.chart if is_drawable and query.chart in ("bar", "line") else "table"
    return Report(
        name=name, label=label, of=query.of, where=query.where, by=query.by, values=query.figures, chart=chart
    )


def _summary(access: Access, query: RecordQuery, title: str) -> QueryResult:
    result = run_report(access, as_report(query, access.state.layout.scope, "answer", title))
    # The title is a question's, and would make a poor heading for a value.
    measures = [Measure(access, each.entity, each.column) for each in result.measures]
    result = replace(result, measures=measures)
    rows = _ordered(result, query)
    shown, entity = rows[: query.max_rows], result.entity_class.entity
    columns = [
        _column(next(dimensions_of(access, entity, [column])), [row.keys[at][part] for row in shown])
        for at, dimension in enumerate(result.dimensions)
        for part, column in enumerate(dimension.columns)
    ]
    for at, measure in enumerate(result.measures):
        cells = [_cell(dump_result(measure.column, row.values[at]), measure.text(row.values[at])) for row in shown]
        columns.append(AnswerColumn(measure.heading, cells, is_number=True))
    by_figure = bool(query.terms) and (query.position_of(query.terms[0].formula) or 0) >= len(query.by)
    is_ranked = result.report.chart == "table" or (result.report.chart == "bar" and by_figure)
    drawn = replace(result, rows=shown if query.limit or is_ranked else rows, is_ranked=is_ranked)
    return QueryResult(result.entity_class, columns, len(rows), report=drawn)


def _ordered(result: ReportResult, query: RecordQuery) -> list[Row]:
    """Empty values come last, whichever way a term sorts."""
    places = [(at, part) for at, each in enumerate(result.dimensions) for part in range(len(each.columns))]
    rows = list(result.rows) if query.terms else result.in_order()
    for term in reversed(query.terms):
        position = query.position_of(term.formula) or 0
        if position >= len(places):
            values = (row.values[position - len(places)] for row in rows)
            ranks = [sort_key(each) if isinstance(each, str) else each for each in values]
        else:
            at, part = places[position]
            ranks = _ranks(result.dimensions[at], [row.keys[at] for row in rows], part)
        filled = [index for index, rank in enumerate(ranks) if rank is not None]
        filled.sort(key=ranks.__getitem__, reverse=term.descending)
        rows = [*(rows[index] for index in filled), *(row for index, row in enumerate(rows) if ranks[index] is None)]
    return rows


def _ranks(dimension: Dimension, keys: list[Key], part: int) -> list[Any]:
    if len(dimension.columns) > 1:
        return [key[part] for key in keys]
    dimension.load(set(keys))
    return [None if None in key else dimension.order(key) for key in keys]


def _list(access: Access, entity_class: EntityClass, query: RecordQuery) -> QueryResult:
    records = narrow(access.rows(entity_class), entity_class, access, query.where)
    order = [each for term in query.terms for each in _order(access, entity_class, term)]
    keys = list(records.order_by(*order, "id").values_list("pk", flat=True)[: query.max_rows])
    count = len(keys) if len(keys) < query.max_rows else records.count()
    texts = [each for each in dict.fromkeys(query.columns) if _is_visible(access, entity_class, each)]
    if not texts:
        raise PermissionDeniedError(f"You may not view any of these attributes of {entity_class.entity.name}.")
    chosen = access.rows(entity_class).filter(pk__in=keys)
    opaque = {text: field for text in texts if (field := _opaque_field(entity_class, text))}
    columns = dict(_formula_columns(access, entity_class, chosen, keys, [each for each in texts if each not in opaque]))
    columns |= {text: _opaque_column(access, field, chosen, keys) for text, field in opaque.items()}
    return QueryResult(entity_class, [columns[each] for each in texts], count, keys, len(texts) < len({*query.columns}))


def _order(access: Access, entity_class: EntityClass, term: Term) -> list[OrderBy]:
    column = check_by(entity_class.layout.scope, entity_class.entity, term.formula, access)
    if term.formula == "id" or term.formula in entity_class.fields:
        field = entity_class.fields.get(term.formula)
        if field and field.attribute.to:
            return link_order(access, field, descending=term.descending)
        return [order_term(field, descending=term.descending)]
    # SQLite gives an exact number as a text, which would not sort as one.
    output: Any = {"number": DecimalField(), "text": TextField()}.get(column.type.kind) or Field()
    value = Program(column.tree, entity_class.layout).value(output)
    value.viewer = access
    return [OrderBy(Alphabetical(value) if column.type.kind == "text" else value, term.descending, nulls_last=True)]


def _opaque_field(entity_class: EntityClass, text: str) -> AttributeField | None:
    field = entity_class.fields.get(text)
    return field if field and field.attribute.definition.is_opaque else None


def _is_visible(access: Access, entity_class: EntityClass, text: str) -> bool:
    if field := _opaque_field(entity_class, text):
        return access.may_see(field)
    with suppress(PermissionDeniedError):
        return bool(check_by(entity_class.layout.scope, entity_class.entity, text, access))
    return False


def _formula_columns(
    access: Access, entity_class: EntityClass, records: QuerySet[Any], keys: list[int], texts: list[str]
) -> Iterator[tuple[str, AnswerColumn]]:
    """A summary by `id` has a group for each record, and reads paths and rollups as the user may see them."""
    for start in range(0, len(texts), MAX_BY - 1):
        summary = summarise(records, entity_class, access, by=["id", *texts[start : start + MAX_BY - 1]])
        found = {int(group.by[0]): group.by for group in summary.groups}
        for at, column in enumerate(summary.by[1:], start=1):
            dimension = next(dimensions_of(access, entity_class.entity, [column]))
            # A record may have been deleted since its id was read.
            yield column.text, _column(dimension, [found[key][at] if key in found else None for key in keys])


def _opaque_column(access: Access, field: AttributeField, records: QuerySet[Any], keys: list[int]) -> AnswerColumn:
    if field.is_many:
        links = {key: each[:_MAX_LINKS] for key, each in linked_keys(field, keys, access).items()}
        names = link_names(access, field, [target for each in links.values() for target in each])
        texts = {key: ", ".join(names[target] for target in each) for key, each in links.items()}
    else:
        texts = {key: format_value(field, value) for key, value in records.values_list("pk", field.name)}
    cells = [_cell(texts.get(key) or None, texts.get(key, "")) for key in keys]
    return AnswerColumn(field.attribute.label_in(language()), cells)


def _column(dimension: Dimension, values: Sequence[Any]) -> AnswerColumn:
    column: Column = dimension.column
    dimension.load([(each,) for each in values])
    texts = ["" if each is None else dimension.label((each,)) for each in values]
    is_named = column.type_name in ("enum", "reference")
    cells = [
        _cell(text or None if is_named else dump_result(column, value), text)
        for value, text in zip(values, texts, strict=True)
    ]
    return AnswerColumn(dimension.heading, cells, is_number=column.type.kind == "number")


def _cell(value: Any, text: str) -> Cell:
    return Cell(_shortened(value) if isinstance(value, str) else value, _shortened(text))


def _shortened(text: str) -> str:
    return Truncator(text[: 2 * MAX_TEXT_LENGTH]).chars(MAX_TEXT_LENGTH) if len(text) > MAX_TEXT_LENGTH else text
