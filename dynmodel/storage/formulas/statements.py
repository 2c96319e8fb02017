"""The SQL that both databases share: reading a value along a path, and the rows of a rollup.

Each is a subquery of its own, so no two of them can multiply each other's rows. A formula's constants are always
parameters, and every name comes from the catalogue.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from dynmodel.schema.formulas.tree import Constant, Place, Read, Rollup
from dynmodel.schema.scope import KEY_UID, Member
from dynmodel.storage.catalogue import SOURCE, TARGET
from dynmodel.storage.layout import Layout


@dataclass(frozen=True)
class Parameter:
    #: Called each time that the statement is used.
    value: Callable[[], Any]


@dataclass(frozen=True)
class OwnColumn:
    """A value of the formula's own record, whose table has another alias in every query."""

    name: str
    uid: str


Sql = list[str | Parameter | OwnColumn]


def parameter(value: Any) -> Sql:
    return [Parameter(lambda: value)]


def joined(separator: str, parts: Iterable[Sql]) -> Sql:
    return [piece for part in parts for piece in (separator, *part)][1:]


class Statements:
    def __init__(self, layout: Layout, quote: Callable[[str], str]) -> None:
        self.layout, self._quote = layout, quote
        self._numbers = count(1)
        #: The alias of each open rollup's row.
        self._rows: dict[int, str] = {}

    def stored(self, constant: Constant) -> Any:
        """A constant as the tables would hold it."""
        if constant.type.kind == "enum" and constant.value is not None:
            return self.layout.code(str(constant.type.target), constant.value)
        return constant.value

    def read(self, node: Read) -> Sql:
        place, member = node.place, node.member
        if not place.via:
            return self._column(self._rows.get(place.row), self.layout.column(member), member.attribute.uid)
        alias, source = self._follow(place, ())
        return ["(SELECT ", *self._column(alias, self.layout.column(member)), *source, ")"]

    def open(self, node: Rollup) -> tuple[Sql, Sql]:
        """A rollup's FROM and WHERE, and the key of its row. Its value and condition can be read after this."""
        self._rows[node.row], source = self._follow(node.place, node.hops)
        return source, self._key(self._rows[node.row], str(node.hops[-1].leads_to))

    def _follow(self, place: Place, hops: Sequence[Member]) -> tuple[str, Sql]:
        tables: list[str] = []
        conditions: list[Sql] = []

        def join(table: str, column: str, equal_to: Sql) -> str:
            alias = f"f{next(self._numbers)}"
            tables.append(f"{self._quote(table)} {alias}")
            conditions.append([*self._column(alias, column), " = ", *equal_to])
            return alias

        alias = self._rows.get(place.row)
        for hop in (*place.via, *hops):
            column, (table, key) = self.layout.column(hop), self.layout.table(str(hop.leads_to))
            start = str(hop.attribute.to) if hop.is_reverse else hop.owner.name
            if hop.attribute.type == "many":
                near, far = (TARGET, SOURCE) if hop.is_reverse else (SOURCE, TARGET)
                alias = join(table, key, self._column(join(column, near, self._key(alias, start)), far))
            elif hop.is_reverse:
                alias = join(table, column, self._key(alias, start))
            else:
                alias = join(table, key, self._column(alias, column, hop.attribute.uid))
        return str(alias), [f" FROM {', '.join(tables)} WHERE ", *joined(" AND ", conditions)]

    def _key(self, alias: str | None, entity: str) -> Sql:
        return self._column(alias, self.layout.table(entity)[1], KEY_UID)

    def _column(self, alias: str | None, name: str, uid: str = "") -> Sql:
        return [f"{alias}.{self._quote(name)}" if alias else OwnColumn(name, uid)]
