"""The SQL that both databases share: reading a value along a path, and the rows of a rollup.

Each is a subquery of its own, so no two of them can multiply each other's rows. A formula's constants are always
parameters, and every name comes from the catalogue.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import count
from typing import Any

from dynmodel.schema.formulas.tree import Call, Constant, Given, Node, Place, Read, Rollup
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


@dataclass(frozen=True)
class GivenValue:
    """A parameter whose value comes with each use of the formula."""

    node: Given
    encode: Callable[[Any], Any] = lambda value: value


Sql = list[str | Parameter | OwnColumn | GivenValue]
#: By entity name: the conditions of which a row must meet one. An entity that is not there has no hidden rows.
RowLimits = Mapping[str, Sequence[Node]]


def parameter(value: Any) -> Sql:
    return [Parameter(lambda: value)]


def joined(separator: str, parts: Iterable[Sql]) -> Sql:
    return [piece for part in parts for piece in (separator, *part)][1:]


class CommonTables:
    """Subqueries that are moved up into a WITH, since older SQLite versions parse only about ten inside each other.

    Each is used once, so both databases plan it as if it stood in its place.
    """

    def __init__(self) -> None:
        self._tables: list[Sql] = []

    def add(self, query: Sql) -> str:
        """Returns its name."""
        name = f"common{len(self._tables)}"
        self._tables.append([f"{name} AS (", *query, ")"])
        return name

    def around(self, value: Sql) -> Sql:
        return ["(WITH ", *joined(", ", self._tables), " SELECT ", *value, ")"] if self._tables else value


class Statements:
    def __init__(
        self,
        layout: Layout,
        quote: Callable[[str], str],
        compile_formula: Callable[[Node, "Statements", None], Sql],
        limits: RowLimits,
        common: CommonTables,
    ) -> None:
        self.layout, self._quote, self._compile, self._limits = layout, quote, compile_formula, limits
        self.common, self._numbers = common, count(1)
        #: The alias of each open rollup's row. The formula's own has one only where it is a condition on a joined row.
        self._rows: dict[int, str] = {}

    def stored(self, constant: Constant) -> Any:
        """A constant as the tables would hold it."""
        if constant.type.kind == "enum" and constant.value is not None:
            return self.layout.code(str(constant.type.target), constant.value)
        return constant.value

    def records(self, hop: Member) -> Sql:
        """What stands in a FROM for the records that a step leads to."""
        return [self._quote(self.layout.table(str(hop.leads_to))[0])]

    def links(self, hop: Member) -> Sql:
        """Likewise for the links of a `many`."""
        return [self._quote(self.layout.column(hop))]

    def read(self, node: Read) -> Sql:
        place, member = node.place, node.member
        if not place.via:
            return self._column(self._rows.get(place.row), self.layout.column(member), member.attribute.uid)
        alias, source = self._follow(place, (), node.sees_all)
        return ["(SELECT ", *self._column(alias, self.layout.column(member)), *source, ")"]

    def open(self, node: Rollup) -> tuple[Sql, Sql]:
        """A rollup's FROM and WHERE, and the key of its row. Its value and condition can be read after this."""
        self._rows[node.row], source = self._follow(node.place, node.hops, node.sees_all)
        return source, self._key(self._rows[node.row], str(node.hops[-1].leads_to))

    def holds(self, node: Node) -> Sql:
        """For a WHERE: true where the condition is. Links and enums are compared in a way that can use an index."""
        match node:
            case Call(operation="and" | "or" as operator):
                return ["(", *joined(f" {operator.upper()} ", map(self.holds, node.arguments)), ")"]
            case Call(operation="in", arguments=[value, *choices]) if value.type.kind in ("record", "enum"):
                return [
                    "(",
                    *joined(" OR ", (self.holds(Call(node.type, "=", (value, each))) for each in choices)),
                    ")",
                ]
            case Call(operation="=", arguments=[Read() as read, other] | [other, Read() as read]) if (
                read.type.kind in ("record", "enum")
                and not self._limits
                and (isinstance(other, Constant) or (isinstance(other, Given) and other.name == "user"))
            ):
                wanted: Sql = parameter(self.stored(other)) if isinstance(other, Constant) else [GivenValue(other)]
                return self._equals(self._rows.get(0), read.place.via, read.member, wanted)
        return ["(", *self._compile(node, self, None), ")"]

    def _equals(self, alias: str | None, via: Sequence[Member], member: Member, value: Sql) -> Sql:
        if not via:
            return ["(", *self._column(alias, self.layout.column(member), member.attribute.uid), " = ", *value, ")"]
        target, inner = str(via[0].leads_to), f"f{next(self._numbers)}"
        link = self._column(alias, self.layout.column(via[0]), via[0].attribute.uid)
        source: Sql = [" FROM ", *self.records(via[0]), f" {inner} WHERE "]
        rest = self._equals(inner, via[1:], member, value)
        return ["(", *link, " IN (SELECT ", *self._key(inner, target), *source, *rest, "))"]

    def is_among(self, key: Sql, records: Sql, conditions: Sequence[Node], alias: str = "") -> Sql:
        """Whether the one of `records` that has this id meets one of a grant's conditions, which read all rows."""
        unlimited, alias = copy(self), alias or f"f{next(self._numbers)}"
        unlimited._limits, unlimited._rows = {}, {0: alias}
        meets = joined(" OR ", map(unlimited.holds, conditions)) or ["1 = 0"]
        name = self.common.add([f"SELECT {alias}.id FROM ", *records, f" {alias} WHERE ", *meets])
        return [f"EXISTS (SELECT 1 FROM {name} WHERE {name}.id = ", *key, ")"]

    def _follow(self, place: Place, hops: Sequence[Member], sees_all: bool) -> tuple[str, Sql]:
        tables: list[Sql] = []
        conditions: list[Sql] = []

        def join(table: Sql, column: str, equal_to: Sql) -> str:
            alias = f"f{next(self._numbers)}"
            tables.append([*table, f" {alias}"])
            conditions.append([*self._column(alias, column), " = ", *equal_to])
            return alias

        alias = self._rows.get(place.row)
        for hop in (*place.via, *hops):
            column, table, key = self.layout.column(hop), self.records(hop), self.layout.table(str(hop.leads_to))[1]
            start = str(hop.attribute.to) if hop.is_reverse else hop.owner.name
            if hop.attribute.type == "many":
                near, far = (TARGET, SOURCE) if hop.is_reverse else (SOURCE, TARGET)
                alias = join(table, key, self._column(join(self.links(hop), near, self._key(alias, start)), far))
            elif hop.is_reverse:
                alias = join(table, column, self._key(alias, start))
            else:
                alias = join(table, key, self._column(alias, column, hop.attribute.uid))
            # Every path and rollup comes through here, so this is the one place that keeps hidden rows out of them.
            if not sees_all and hop.leads_to in self._limits:
                conditions.append(self.is_among(self._column(alias, key), table, self._limits[str(hop.leads_to)]))
        return str(alias), [" FROM ", *joined(", ", tables), " WHERE ", *joined(" AND ", conditions)]

    def _key(self, alias: str | None, entity: str) -> Sql:
        return self._column(alias, self.layout.table(entity)[1], KEY_UID)

    def _column(self, alias: str | None, name: str, uid: str = "") -> Sql:
        return [f"{alias}.{self._quote(name)}" if alias else OwnColumn(name, uid)]
