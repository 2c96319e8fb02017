"""Queries that are turned into SQL once and run many times.

For a lookup by key, building the SQL takes the ORM several times as long as the database takes to answer.
"""

from collections.abc import Sequence
from typing import Any

from django.db import connections
from django.db.models import Expression, Field, QuerySet


class Slot(Expression):
    """Stands in a query for the value at this position in the call of `CompiledQuery.rows`."""

    def __init__(self, position: int, field: "Field[Any, Any]") -> None:
        super().__init__(output_field=field)
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", (self,)


class CompiledQuery:
    """Any thread may run it. All but the slots is fixed as it is compiled, so it must read no clock and no user."""

    def __init__(self, query: QuerySet[Any, tuple[Any, ...]]) -> None:
        """`query` is a `values_list`."""
        self.alias = query.db
        compiler: Any = query.query.get_compiler(self.alias)
        self._sql, self._parameters = compiler.as_sql()
        self._converters = compiler.get_converters([column[0] for column in compiler.select[: compiler.col_count]])

    def rows(self, *values: Any, part: slice | None = None) -> Sequence[Sequence[Any]]:
        connection = connections[self.alias]
        limits = f" {connection.ops.limit_offset_sql(part.start, part.stop)}" if part else ""
        parameters = [
            each.output_field.get_db_prep_value(values[each.position], connection) if isinstance(each, Slot) else each
            for each in self._parameters
        ]
        with connection.cursor() as cursor:
            cursor.execute(self._sql + limits, parameters)
            rows: list[Any] = cursor.fetchall()
        if self._converters:
            rows = [list(row) for row in rows]
        for position, (converters, column) in self._converters.items():
            for convert in converters:
                for row in rows:
                    row[position] = convert(row[position], column, connection)
        return rows
