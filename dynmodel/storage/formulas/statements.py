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
from dynmodel.schema.hosts import is_host
from dynmodel.schema.parsing import INTEGER_RANGE
from dynmodel.schema.scope import KEY_UID, Member
from dynmodel.storage.catalogue import SOURCE, TARGET
from dynmodel.storage.layout import Layout

_MIRRORED = {"=": "=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
# Older SQLite versions cannot parse deep SQL. What is deeper than these is compiled as any formula is, which is flat.
_MAX_JUNCTION_DEPTH = 4
_MAX_NESTED_STEPS = 4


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


def _operands_of(operator: str, node: Node) -> list[Node]:
    if isinstance(node, Call) and node.operation == operator:
        return [each for argument in node.arguments for each in _operands_of(operator, argument)]
    return [node]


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
        return ["(", *self.clause(), "SELECT ", *value, ")"] if self._tables else value

    def clause(self) -> Sql:
        """What goes before a SELECT that uses them."""
        return ["WITH ", *joined(", ", self._tables), " "] if self._tables else []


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

    @property
    def hides_rows(self) -> bool:
        return bool(self._limits)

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

    def first(self, node: Rollup) -> Sql:
        """It is only for fills, from which no row is hidden."""
        source, key = self.open(node)
        value, where = (self._compile(each, self, None) for each in (node.value, node.where))
        return ["(SELECT ", *value, *source, " AND ", *where, " ORDER BY ", *key, " LIMIT 1)"]

    def holds(self, node: Node, depth: int = 0) -> Sql:
        """For a WHERE: true where the condition is. Plain comparisons are written in a way that can use an index."""
        match node:
            case Call(operation="and" | "or" as operator) if depth < _MAX_JUNCTION_DEPTH:
                parts = (self.holds(each, depth + 1) for each in _operands_of(operator, node))
                return ["(", *joined(f" {operator.upper()} ", parts), ")"]
            case Call(operation="in", arguments=[value, *choices]) if not all(
                isinstance(each, Constant) for each in choices
            ) and value.type.kind in ("record", "enum"):
                parts = (self.holds(Call(node.type, "=", (value, each))) for each in choices)
                return ["(", *joined(" OR ", parts), ")"]
            case Call(operation=operator, arguments=[Constant() | Given() as other, Read() as read]) if (
                operator in _MIRRORED
            ):
                return self.holds(Call(node.type, _MIRRORED[operator], (read, other)))
            case Call(operation=operator, arguments=[Read() as read, *others]) if operator in (
                *_MIRRORED,
                "in",
            ) and len(read.place.via) <= (0 if self._limits else _MAX_NESTED_STEPS):
                values = [self._plain_value(read, operator, each) for each in others]
                if all(values):
                    test: Sql = [f" {operator.upper()} (", *joined(", ", values), ")"]
                    return self._compare(self._rows.get(0), read.place.via, read.member, test)
        return ["(", *self._compile(node, self, None), ")"]

    def _plain_value(self, read: Read, operator: str, other: Node) -> Sql:
        """`other` as a parameter, if the database compares the column with it just as a formula does. Else empty."""
        is_equality, stored_as = operator in ("=", "in"), read.member.attribute.type
        if read.type.kind in ("record", "enum") and is_equality:
            if isinstance(other, Given) and other.name == "user":
                return [GivenValue(other)]
            return parameter(self.stored(other)) if isinstance(other, Constant) else []
        # A host's column may have a collation or a range of its own.
        if not isinstance(other, Constant) or other.value is None or is_host(read.member.owner.name):
            return []
        if read.type.kind == "text" and is_equality and other.value:
            return parameter(other.value)
        if read.type.kind == "date":
            return parameter(other.value.isoformat())
        is_whole = read.type.kind == "number" and other.value == int(other.value) and int(other.value) in INTEGER_RANGE
        return parameter(int(other.value)) if is_whole and stored_as == "integer" else []

    def _compare(self, alias: str | None, via: Sequence[Member], member: Member, test: Sql) -> Sql:
        if not via:
            return ["(", *self._column(alias, self.layout.column(member), member.attribute.uid), *test, ")"]
        target, inner = str(via[0].leads_to), f"f{next(self._numbers)}"
        link = self._column(alias, self.layout.column(via[0]), via[0].attribute.uid)
        source: Sql = [" FROM ", *self.records(via[0]), f" {inner} WHERE "]
        rest = self._compare(inner, via[1:], member, test)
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
            conditions += self._seen(hop, self._column(alias, key), sees_all)
        return str(alias), [" FROM ", *joined(", ", tables), " WHERE ", *joined(" AND ", conditions)]

    def _seen(self, hop: Member, key: Sql, sees_all: bool) -> list[Sql]:
        """The condition, if any, that the record which a step has led to is not hidden.

        Every path and rollup comes through here, so this is the one place that keeps hidden rows out of them.
        """
        if sees_all or hop.leads_to not in self._limits:
            return []
        return [self.is_among(key, self.records(hop), self._limits[str(hop.leads_to)])]

    def _key(self, alias: str | None, entity: str) -> Sql:
        return self._column(alias, self.layout.table(entity)[1], KEY_UID)

    def _column(self, alias: str | None, name: str, uid: str = "") -> Sql:
        return [f"{alias}.{self._quote(name)}" if alias else OwnColumn(name, uid)]
