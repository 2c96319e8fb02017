"""Formulas on SQLite, which has no exact decimals, changes the case of ASCII only, and nests SQL only 100 levels deep.

So its SQL reads the inputs and hands them to one function, which applies the definitions in
`schema.formulas.functions`. A rollup is an aggregate of the same kind.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count
from operator import itemgetter
from typing import Any
from uuid import UUID
from weakref import WeakValueDictionary

from dynmodel.schema.formulas.functions import CLOCKS, OPERATIONS, ROLLUPS
from dynmodel.schema.formulas.tree import FIRST, KEYS, Call, Constant, EnumName, Given, Node, Read, Rollup, Type
from dynmodel.schema.hosts import key_type
from dynmodel.schema.types import TypeName
from dynmodel.storage.classes.fields import SQLITE_EXACT_DIGITS, check_storable
from dynmodel.storage.formulas.statements import GivenValue, Parameter, Sql, Statements, joined

Evaluator = Callable[[Sequence[Any]], Any]

_DECODERS: dict[str, Callable[[Any], Any]] = {
    "number": lambda value: Decimal(str(value)),
    "decimal": lambda value: Decimal(f"{value:.{SQLITE_EXACT_DIGITS}g}" if isinstance(value, float) else value),
    "boolean": bool,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "datetime": lambda value: datetime.fromisoformat(value).replace(tzinfo=UTC),
    "uuid": UUID,
}
_FOLD_AT = 1000
_CASTS = {"integer": "INTEGER", "decimal": "NUMERIC", "float": "REAL"}


def decoder(of: Type, stored_as: str = "") -> Callable[[Any], Any]:
    kind = key_type(str(of.target)) if of.kind == "record" else "decimal" if stored_as == "decimal" else of.kind
    decode = _DECODERS.get(kind, lambda value: value)

    def decode_or_nothing(value: Any) -> Any:
        # SQLite lets outside SQL put anything in a column, and one such row must not fail a list.
        with suppress(ArithmeticError, TypeError, ValueError):
            return None if value is None or value == "" else decode(value)
        return None

    return decode_or_nothing


def _encode(value: Any) -> Any:
    match value:
        case Decimal():
            return f"{value or Decimal(0):f}"
        case datetime():
            return str(value.astimezone(UTC).replace(tzinfo=None))
        case date() | time():
            return str(value)
        case UUID():
            return value.hex
    return None if value == "" else value


def _encode_decimal(value: Any) -> Any:
    try:
        check_storable(value)
    except ValueError:
        return None
    return _encode(value)


class _Routine:
    """What one call in the SQL does with its inputs. The SQL names it by number, and keeps it alive."""

    def __init__(self, statements: Statements) -> None:
        self.statements = statements
        self.evaluate: Evaluator = lambda inputs: None
        self.finish: Callable[[Any], Any] = _encode
        #: For an aggregate: makes one value of many, so that a large group is not kept in memory.
        self.fold: Callable[[list[Any]], Any] | None = None
        self._positions: dict[Node, int] = {}
        self._inputs: list[Sql] = []
        self._decoders: list[Callable[[Any], Any]] = []
        self.number = next(_numbers)
        _routines[self.number] = self

    def run(self, raw: Sequence[Any]) -> Any:
        return self.evaluate([decode(value) for decode, value in zip(self._decoders, raw, strict=False)])

    def call(self, function: str, *more: Sql) -> Sql:
        return [f"{function}(", *joined(", ", [[Parameter(lambda: self.number)], *self._inputs, *more]), ")"]

    def evaluator(self, node: Node) -> Evaluator:
        match node:
            case Constant():
                value = self.statements.stored(node)
                return lambda inputs: value
            case EnumName():
                names = self.statements.layout.enum_shape(str(node.value.type.target)).names_by_code
                code = self.evaluator(node.value)
                return lambda inputs: names.get(code(inputs))
            case Call(operation=name) if name not in CLOCKS:
                operation, arguments = OPERATIONS[name], [self.evaluator(each) for each in node.arguments]
                if node.type.kind == "text":
                    return lambda inputs: operation(*[argument(inputs) for argument in arguments]) or None
                return lambda inputs: operation(*[argument(inputs) for argument in arguments])
        if node not in self._positions:
            self._positions[node] = len(self._inputs)
            self._inputs.append(self._input(node))
            self._decoders.append(decoder(node.type, node.member.attribute.type if isinstance(node, Read) else ""))
        return itemgetter(self._positions[node])

    def _input(self, node: Read | Rollup | Call | Given) -> Sql:
        if isinstance(node, Given):
            return [GivenValue(node, _encode)]
        if isinstance(node, Read):
            return self.statements.read(node)
        if isinstance(node, Call):
            return [Parameter(lambda: _encode(CLOCKS[node.operation]()))]
        if node.function == FIRST:
            return self.statements.first(node)
        source, key = self.statements.open(node)
        inner = _Routine(self.statements)
        value, where = inner.evaluator(node.value), inner.evaluator(node.where)
        inner.evaluate = lambda inputs: value(inputs) if where(inputs) else None
        fold = _join_keys if node.function == KEYS else ROLLUPS[node.function]
        inner.finish = lambda values: _encode(fold(values)) if values else None
        # An aggregate that names no column of its own rows would belong to the query around it.
        return ["(SELECT ", *inner.call("dynmodel_rollup", key), *source, ")"]


def _join_keys(keys: list[Any]) -> str:
    return " ".join(map(str, set(keys)))


_numbers = count(1)
_routines: WeakValueDictionary[int, _Routine] = WeakValueDictionary()


def compile_formula(tree: Node, statements: Statements, result: TypeName | None) -> Sql:
    routine = _Routine(statements)
    routine.evaluate = routine.evaluator(tree)
    if result == "float":
        routine.finish = lambda value: None if value is None else float(value)
    elif result == "decimal":
        routine.finish = _encode_decimal
    sql = routine.call("dynmodel_formula")
    return ["CAST(", *sql, f" AS {_CASTS[result]})"] if result in _CASTS else sql


def compile_group_key(tree: Node, statements: Statements) -> Sql:
    """Equal values get one spelling, which 1.5 and 1.50 would not have as texts."""
    if isinstance(tree, Read) and tree.member.attribute.type in ("reference", "enum", "integer", "boolean"):
        return statements.read(tree)
    routine = _Routine(statements)
    routine.evaluate = routine.evaluator(tree)
    if tree.type.kind == "number":
        routine.finish = OPERATIONS["number_text"]
    return routine.call("dynmodel_formula")


def compile_aggregate(node: Rollup, statements: Statements) -> Sql:
    """The sum, the least or the greatest of a group's values."""
    routine, fold = _Routine(statements), ROLLUPS[node.function]
    routine.evaluate, routine.fold = routine.evaluator(node.value), fold
    routine.finish = lambda values: _encode(fold(values)) if values else None
    return routine.call("dynmodel_rollup")


def _formula(number: int, *raw: Any) -> Any:
    routine = _routines[number]
    return routine.finish(routine.run(raw))


class _Rollup:
    def __init__(self) -> None:
        self.routine: _Routine | None = None
        self.values: list[Any] = []

    def step(self, number: int, *raw: Any) -> None:
        self.routine = self.routine or _routines[number]
        if (value := self.routine.run(raw)) is not None:
            self.values.append(value)
            if self.routine.fold and len(self.values) >= _FOLD_AT:
                self.values = [self.routine.fold(self.values)]

    def finalize(self) -> Any:
        return self.routine.finish(self.values) if self.routine else None


def add_functions(connection: Any, **kwargs: Any) -> None:
    """Receives `connection_created`."""
    if connection.vendor == "sqlite":
        connection.connection.create_function("dynmodel_formula", -1, _formula)
        connection.connection.create_aggregate("dynmodel_rollup", -1, _Rollup)
