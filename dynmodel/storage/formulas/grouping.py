"""The one statement of a summary: the rows of a query, grouped by formulas, with aggregates over each group."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import F, QuerySet

from dynmodel.schema.formulas.summaries import EVERY_RECORD
from dynmodel.schema.formulas.tree import BOOLEAN, NULL, NUMBER, Call, Node, Read, Rollup
from dynmodel.schema.scope import Member
from dynmodel.storage.formulas import sqlite
from dynmodel.storage.formulas.expressions import Program, Viewer, backend_of
from dynmodel.storage.formulas.statements import (
    CommonTables,
    GivenValue,
    OwnColumn,
    Parameter,
    RowLimits,
    Sql,
    Statements,
    joined,
)
from dynmodel.storage.layout import Layout

#: SQLite joins 64 tables at most, and PostgreSQL plans many joins slowly. Further paths are read by subqueries.
_MAX_JOINS = 12


class _JoiningStatements(Statements):
    """Reads a path from the grouped record by a join, since a subquery would run once for each of a million rows.

    A reference leads to one row at most, so no join repeats a record.
    """

    def __init__(self, layout: Layout, limits: RowLimits) -> None:
        super().__init__(
            layout, connection.ops.quote_name, backend_of(connection).compile_formula, limits, CommonTables()
        )
        self.joins: Sql = []
        self._joined: dict[tuple[tuple[Member, ...], bool], str] = {}

    def read(self, node: Read) -> Sql:
        place = node.place
        # A grant's condition has another row in place of the record.
        if place.row in self._rows or not place.via or len(self._joined) + len(place.via) > _MAX_JOINS:
            return super().read(node)
        return self._column(self._join(place.via, node.sees_all), self.layout.column(node.member))

    def _join(self, via: tuple[Member, ...], sees_all: bool) -> str | None:
        if via and (via, sees_all) not in self._joined:
            hop, start, alias = via[-1], self._join(via[:-1], sees_all), f"f{next(self._numbers)}"
            key, link = self._key(alias, str(hop.leads_to)), self._column(start, self.layout.column(hop))
            conditions = joined(" AND ", [[*key, " = ", *link], *self._seen(hop, key, sees_all)])
            self.joins += [" LEFT JOIN ", *self.records(hop), f" {alias} ON ", *conditions]
            self._joined[via, sees_all] = alias
        return self._joined.get((via, sees_all))


def read_groups(
    records: QuerySet[Any], layout: Layout, viewer: Viewer, by: Sequence[Node], aggregates: Sequence[Rollup], limit: int
) -> list[Sequence[Any]]:
    """A column for each `by` and then each aggregate, with a value for each group as `Program.exact_value` gives it.

    The groups are in no order, and with no `by` there is exactly one. Paths and rollups read only the rows that the
    viewer may see.
    """
    texts = Program(Call(NULL, "coalesce", (*by, *aggregates)), layout).row_limits(viewer)
    limits = {name: [layout.grant(name, where) for where in wheres] for name, wheres in texts}
    statements = _JoiningStatements(layout, limits)
    keys = [backend_of(connection).compile_group_key(each, statements) for each in by]
    columns = joined(", ", [*keys, *(_aggregate(each, statements) for each in aggregates)])
    head, joins = [*statements.common.clause(), "SELECT ", *columns], statements.joins
    names = dict.fromkeys(piece.name for piece in (*head, *joins) if isinstance(piece, OwnColumn))
    aliases = {name: f"_own{at}" for at, name in enumerate(names)}
    attnames = {field.column: field.attname for field in records.model._meta.concrete_fields}
    # The id keeps records apart if the query is DISTINCT.
    rows = records.order_by().values(_key=F("pk"), **{alias: F(attnames[name]) for name, alias in aliases.items()})
    try:
        source, source_parameters = rows.query.sql_with_params()
    except EmptyResultSet:
        return [[] if by else [None] for _ in (*by, *aggregates)]
    (start, first), (end, last) = (_render(each, aliases, viewer) for each in (head, joins))
    grouping = f" GROUP BY {', '.join(str(at + 1) for at in range(len(by)))}" if by else ""
    with connection.cursor() as cursor:
        cursor.execute(f"{start} FROM ({source}) own{end}{grouping} LIMIT {limit}", [*first, *source_parameters, *last])
        found = cursor.fetchall()
    return [_decoded(node, [row[at] for row in found]) for at, node in enumerate((*by, *aggregates))]


def _aggregate(node: Rollup, statements: Statements) -> Sql:
    backend, value = backend_of(connection), node.value
    if node.function == "count_distinct":
        sql = ["count(DISTINCT ", *backend.compile_group_key(value, statements), ")"]
    elif node.function != "count":
        sql = backend.compile_aggregate(node, statements)
    elif value == EVERY_RECORD:
        sql = ["count(*)"]
    elif value.type.kind == "opaque":
        is_filled = Call(BOOLEAN, "not", (Call(BOOLEAN, "is_null", (value,)),))
        sql = ["count(CASE WHEN ", *statements.holds(is_filled), " THEN 1 END)"]
    else:
        sql = ["count(", *backend.compile_group_key(value, statements), ")"]
    if node.where == EVERY_RECORD:
        return sql
    return [*sql, " FILTER (WHERE ", *backend.compile_formula(node.where, statements, None), ")"]


def _render(sql: Sql, aliases: dict[str, str], viewer: Viewer) -> tuple[str, list[Any]]:
    text, parameters = [], []
    for piece in sql:
        if isinstance(piece, OwnColumn):
            text.append(f"own.{aliases[piece.name]}")
        elif isinstance(piece, GivenValue):
            text.append("%s")
            parameters.append(piece.encode(viewer.givens.value_of(piece.node)))
        elif isinstance(piece, Parameter):
            text.append("%s")
            parameters.append(piece.value())
        else:
            text.append(piece)
    return "".join(text), parameters


def _decoded(node: Node, values: list[Any]) -> list[Any]:
    if connection.vendor == "sqlite":
        return list(map(sqlite.decoder(node.type), values))
    return [Decimal(each) if isinstance(each, int) else each for each in values] if node.type == NUMBER else values
