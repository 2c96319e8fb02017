"""Checks the `by` and `value` formulas of a summary, and tells the type of each.

In a value's tree, a `Rollup` with no hops is an aggregate: it runs over the records of one group.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.calls import ORDERED_KINDS
from dynmodel.schema.formulas.checking import Context, OpenList
from dynmodel.schema.formulas.functions import ROLLUPS
from dynmodel.schema.formulas.number_types import number_type
from dynmodel.schema.formulas.queries import Asker, QueryChecker
from dynmodel.schema.formulas.syntax import Application, FormulaError, NamePath, Syntax, parse
from dynmodel.schema.formulas.tree import BOOLEAN, NUMBER, Call, Constant, Node, Place, Rollup, Type, walk
from dynmodel.schema.scope import Member, Scope
from dynmodel.schema.types import TypeName

MAX_BY = 5
MAX_VALUES = 20
#: In one value. With the limits above, it keeps a query within the columns that a database allows.
MAX_AGGREGATES = 20

AGGREGATES = (*ROLLUPS, "count_distinct")
#: The value and the condition of a plain `count()`.
EVERY_RECORD = Constant(BOOLEAN, True)

_TYPE_NAMES: dict[str, TypeName] = {
    "boolean": "boolean",
    "date": "date",
    "time": "time",
    "datetime": "datetime",
    "uuid": "uuid",
    "enum": "enum",
    "record": "reference",
}


@dataclass(frozen=True)
class Column:
    """One `by` or `value` of a summary."""

    text: str
    tree: Node
    #: What its own text names.
    uses: frozenset[Member]
    #: The attribute type whose spelling its results have.
    type_name: TypeName
    #: Of a decimal. None if it has as many as it needs, as a quotient does.
    places: int | None = None
    #: If the text is just a path, or one aggregate of a path: that path. Its last step is the attribute.
    path: tuple[Member, ...] = ()
    #: The name of the aggregate, if the text is just one.
    function: str | None = None

    @property
    def type(self) -> Type:
        """For an enum or a record, its `target` names the enumeration or the entity."""
        return self.tree.type

    @property
    def member(self) -> Member | None:
        """The attribute whose label and unit fit the results. A count has none."""
        return self.path[-1] if self.path and self.function not in ("count", "count_distinct") else None


def check_by(scope: Scope, entity: Entity, text: str, asker: Asker | None = None) -> Column:
    """A formula of one record, whose results make the groups. Raises as `queries.check_where` does."""
    checker = QueryChecker(scope, asker)
    tree = checker.check_text(entity, text)
    if tree.type.kind == "opaque":
        raise FormulaError(f"Records cannot be grouped by {tree.type}.")
    return _column(checker, entity, text, tree, parse(text))


def check_value(scope: Scope, entity: Entity, text: str, asker: Asker | None = None) -> Column:
    """A formula of one group, such as `sum(total) / count()`. Raises as `queries.check_where` does."""
    checker = _ValueChecker(scope, asker)
    tree, syntax = checker.check_text(entity, text), parse(text)
    if not 1 <= len(set(aggregates(tree))) <= MAX_AGGREGATES:
        raise FormulaError(
            f"A value needs from 1 to {MAX_AGGREGATES} of {', '.join(AGGREGATES)}, such as count() or sum(total)."
        )
    if isinstance(syntax, Application) and _is_aggregate(syntax):
        return replace(_column(checker, entity, text, tree, (*syntax.arguments, None)[0]), function=syntax.name)
    return _column(checker, entity, text, tree, None)


def value_without_aliases(scope: Scope, entity: Entity, text: str) -> str:
    """As `checking.without_aliases`, for a summary's value."""
    return _ValueChecker(scope, renaming=True).without_aliases(entity, text)


def aggregates(tree: Node) -> Iterator[Rollup]:
    return (each for each in walk(tree) if isinstance(each, Rollup) and not each.hops)


def _column(checker: QueryChecker, entity: Entity, text: str, tree: Node, subject: Syntax | None) -> Column:
    path: list[Member] = []
    for word in subject.words if isinstance(subject, NamePath) else ():
        owner = checker.scope.entity(str(path[-1].leads_to)) if path else entity
        # Only `this` is no member.
        if owner and (member := checker.scope.members(owner).get(word.text)):
            path.append(member)
    type_name, places = number_type(tree) if tree.type == NUMBER else (_TYPE_NAMES.get(tree.type.kind, "string"), None)
    return Column(text, tree, checker.finish(tree).uses, type_name, places, tuple(path))


def _is_aggregate(syntax: Application) -> bool:
    # With several values, `min` and `max` compare those.
    return syntax.name in AGGREGATES and (len(syntax.arguments) <= 1 or syntax.name not in ("min", "max"))


def _aggregate(function: str, value: Node, where: Node = EVERY_RECORD) -> Node:
    if function == "avg":
        return Call(NUMBER, "divide", (_aggregate("sum", value, where), _aggregate("count", value, where)))
    if function in ("min", "max"):
        return Rollup(value.type, function, Place(), (), 0, value, where)
    total = Rollup(NUMBER, function, Place(), (), 0, value, where)
    return Call(NUMBER, "coalesce", (total, Constant(NUMBER, Decimal(0))))


class _ValueChecker(QueryChecker):
    #: Within an aggregate, names mean what they do in any formula of one record.
    _in_aggregate = False

    def _path(self, path: NamePath, context: Context) -> Node:
        found = super()._path(path, context if self._in_aggregate else replace(context, lists=(OpenList(0),)))
        if not self._in_aggregate:
            title = ".".join(word.text for word in path.words)
            example = f"{'sum' if found.type == NUMBER else 'count'}({title})"
            raise FormulaError(
                f"A group has many values of {title}. Put it in one of {', '.join(AGGREGATES)}, such as {example}, "
                "or group by it."
            )
        return found

    def _write_out(self, member: Member, place: Place, context: Context) -> Node:
        was_in_aggregate, self._in_aggregate = self._in_aggregate, True
        try:
            return super()._write_out(member, place, context)
        finally:
            self._in_aggregate = was_in_aggregate

    def _application(self, syntax: Application, context: Context) -> Node:
        if self._in_aggregate or not _is_aggregate(syntax):
            return super()._application(syntax, context)
        self._in_aggregate = True
        try:
            return self._over_group(syntax, context)
        finally:
            self._in_aggregate = False

    def _over_group(self, syntax: Application, context: Context) -> Node:
        name, records = syntax.name, OpenList(next(self._rows))
        if len(syntax.arguments) != 1 and (syntax.arguments or name != "count"):
            raise FormulaError(f"`{name}` takes one value, such as {name}(total).")
        value: Node = EVERY_RECORD
        if syntax.arguments:
            value = self.check(syntax.arguments[0], replace(context, lists=(records,)))
        if records.hops:
            return self._over_lists(syntax, context)
        where: Node = EVERY_RECORD
        if syntax.where is not None:
            where = self.calls.condition(self.check(syntax.where, context), "What follows `where`")
        is_allowed = {
            "count": True,
            "count_distinct": value.type.kind != "opaque",
            "sum": value.type == NUMBER,
            "avg": value.type == NUMBER,
        }.get(name, value.type.kind in ORDERED_KINDS[:-1])
        if not is_allowed:
            raise FormulaError(f"`{name}` does not work on {value.type}.")
        return _aggregate(name, value, where)

    def _over_lists(self, syntax: Application, context: Context) -> Node:
        """As in `sum(lines.quantity)`: over the lists of all the group's records together."""
        if syntax.name == "count_distinct":
            raise FormulaError("`count_distinct` takes one value of each record, and no list.")
        of_each = self._rollup(syntax, context)
        if isinstance(of_each, Rollup) and of_each.function == "avg":
            total, count = (_aggregate("sum", replace(of_each, function=each)) for each in ("sum", "count"))
            return Call(NUMBER, "divide", (total, count))
        return _aggregate("sum" if syntax.name == "count" else syntax.name, of_each)
