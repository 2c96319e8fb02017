"""Formulas in PostgreSQL's SQL. Each template means what `schema.formulas.functions` defines.

All arithmetic is on `numeric`, which does not overflow, and nothing here can raise: one bad row must not fail a list.
"""

import json
import re
from collections.abc import Sequence

from dynmodel.conf import installation_zone
from dynmodel.schema.formulas.functions import (
    CLOCKS,
    MAX_COUNT,
    MAX_PAD_WIDTH,
    NUMBER_PATTERN,
    QUOTIENT_PLACES,
    WHITESPACE,
)
from dynmodel.schema.formulas.tree import FIRST, KEYS, Call, Constant, EnumName, Given, Node, Read, Rollup
from dynmodel.schema.types import TypeName
from dynmodel.storage.formulas.statements import GivenValue, Parameter, Sql, Statements, joined, parameter

_TYPES = {
    "number": "numeric",
    "text": "text",
    "enum": "text",
    "boolean": "boolean",
    "date": "date",
    "time": "time",
    "datetime": "timestamptz",
    "uuid": "uuid",
}
#: Adding it makes PostgreSQL divide to that many places.
_PLACES = "0." + "0" * (QUOTIENT_PLACES + 20)
#: PostgreSQL would take these names for abbreviations, which have no summer time.
_SAME_CLOCKS = {"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"}
_CONSTANTS = {
    "spaces": Parameter(lambda: WHITESPACE),
    "digits": Parameter(lambda: f"^{NUMBER_PATTERN}$"),
    "zone": Parameter(lambda: _SAME_CLOCKS.get(name := installation_zone().key, name)),
}


def _quotient(dividend: str, divisor: str) -> str:
    return f"round(({dividend} + {_PLACES}) / {divisor}, {QUOTIENT_PLACES})"


def _count(number: str, limit: int = MAX_COUNT) -> str:
    return f"(CASE WHEN {number} > {limit} THEN {limit} WHEN {number} < -{limit} THEN -{limit} ELSE {number} END)::int"


def _shift_date(sign: str) -> str:
    days = f"{sign}{_count('{1}')}"
    return f"CASE WHEN {days} BETWEEN date '0001-01-01' - {{0}} AND date '9999-12-31' - {{0}} THEN {{0}} + {days} END"


def _shift_moment(sign: str) -> str:
    seconds = f"round({sign}{{1}} * 86400)"
    in_range = f"extract(epoch FROM {{0}}) + {seconds} BETWEEN -62135596800 AND 253402300799.999999"
    return f"CASE WHEN {in_range} THEN {{0}} + {seconds} * interval '1 second' END"


_LOCAL = "({0} AT TIME ZONE {zone})"
_MONTHS = f"make_interval(0, {_count('{1}')})"
_SECONDS = "(extract(epoch FROM {1}) - extract(epoch FROM {0}))"
_MONTH = f"extract(year FROM {{0}}) * 12 + extract(month FROM {{0}}) - 1 + {_count('{1}')}"
_TEMPLATES = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": _quotient("{0}", "NULLIF({1}, 0)"),
    "remainder": "mod({0}, NULLIF({1}, 0))",
    **{name: f"{name}({{0}})" for name in ("abs", "floor", "ceil", "round", "upper", "lower")},
    "round_to": f"round({{0}}, {_count('{1}', QUOTIENT_PLACES)})",
    "fit": "CASE WHEN round({0}, {1}::int) BETWEEN {2} AND {3} THEN round({0}, {1}::int) END",
    **{name: f"{{0}} {name} {{1}}" for name in ("=", "!=", "<", "<=", ">", ">=")},
    "not": "NOT {0}",
    "same": "{0}",
    "is_null": "{0} IS NULL",
    "trim": "btrim({0}, {spaces})",
    "unless_blank": "CASE WHEN btrim({0}, {spaces}) != '' THEN {0} END",
    "before": "split_part({0}, NULLIF({1}, ''), 1)",
    "after": "substr({0}, NULLIF(strpos({0}, NULLIF({1}, '')), 0) + length({1}))",
    "left": f"CASE WHEN {{1}} > 0 THEN left({{0}}, {_count('{1}')}) END",
    "right": f"CASE WHEN {{1}} > 0 THEN right({{0}}, {_count('{1}')}) END",
    "contains": "strpos({0}, {1}) > 0",
    "starts_with": "starts_with({0}, {1})",
    "ends_with": "right({0}, length({1})) = {1}",
    "replace": "replace({0}, {1}, {2})",
    "length": "length({0})::numeric",
    "number": "CASE WHEN btrim({0}, {spaces}) ~ {digits} THEN btrim({0}, {spaces})::numeric END",
    "number_text": "trim_scale({0})::text",
    "pad": (
        "CASE WHEN {0} < 0 THEN '-' ELSE '' END || lpad(trim_scale(abs({0}))::text, CASE WHEN {1} IS NOT NULL THEN "
        f"greatest(length(trim_scale(abs({{0}}))::text), {_count('{1}', MAX_PAD_WIDTH)} - ({{0}} < 0)::int) END, '0')"
    ),
    "boolean_text": "{0}::text",
    "date_text": "to_char({0}::timestamp, 'YYYY-MM-DD')",
    "time_text": "left({0}::text, 8)",
    "datetime_text": """to_char({0} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')""",
    "uuid_text": "{0}::text",
    # The first test is only a quicker way to pass the second.
    "date": (
        "CASE WHEN {0} BETWEEN '0001-01-03 00:00+00' AND '9999-12-29 00:00+00' "
        f"OR extract(year FROM {_LOCAL}) BETWEEN 1 AND 9999 THEN {_LOCAL}::date END"
    ),
    **{name: f"extract({name} FROM {{0}})" for name in ("year", "month", "day")},
    "weekday": "extract(isodow FROM {0})",
    "add_days": _shift_date(""),
    "subtract_days": _shift_date("-"),
    "add_time": _shift_moment(""),
    "subtract_time": _shift_moment("-"),
    "add_months": f"CASE WHEN {_MONTH} BETWEEN 12 AND 119999 THEN ({{0}} + {_MONTHS})::date END",
    "subtract_dates": "({0} - {1})::numeric",
    "subtract_moments": _quotient(f"-{_SECONDS}", "86400"),
    "days_between": "({1} - {0})::numeric",
    "years_between": "extract(year FROM age({1}::timestamp, {0}::timestamp))",
    "hours_between": _quotient(_SECONDS, "3600"),
}
_ROLLUPS = {
    "count": "count({0})::numeric",
    "avg": f"round(avg({{0}} + {_PLACES}), {QUOTIENT_PLACES})",
    KEYS: "string_agg(DISTINCT ({0})::text, ' ')",
}
#: Text is ordered by code point here, as on SQLite, whatever the database's locale.
_ORDERING = ("<", "<=", ">", ">=", "least", "greatest", "min", "max")
_PLAIN = re.compile(r'\(*[\w."]+(\)|::\w+)*')
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def compile_formula(tree: Node, statements: Statements, result: TypeName | None) -> Sql:
    sql = _Compiler(statements).sql(tree)
    return [*sql, {"integer": "::bigint", "float": "::float8"}.get(str(result), "")]


def compile_group_key(tree: Node, statements: Statements) -> Sql:
    return _Compiler(statements).sql(tree)


def compile_aggregate(node: Rollup, statements: Statements) -> Sql:
    """The sum, the least or the greatest of a group's values."""
    if isinstance(node.value, Read) and node.value.member.attribute.type == "integer":
        # Faster than on `numeric`, and a sum does not overflow either.
        return [f"{node.function}(", *statements.read(node.value), ")"]
    return [f"{node.function}(", *_Compiler(statements).operand(node.function, node.value), ")"]


def _is_plain(sql: Sql) -> bool:
    """Whether it is one column or parameter, with at most casts around it."""
    return bool(_PLAIN.fullmatch("".join(piece if isinstance(piece, str) else "x" for piece in sql)))


def _fill(template: str, arguments: Sequence[Sql]) -> Sql:
    pieces = _PLACEHOLDER.split(template)
    numbers = [name for name in pieces[1::2] if name.isdigit()]
    tail: Sql = []
    # Summaries group by a moment's day, and a subquery keeps PostgreSQL from sharing a scan among workers. The other
    # templates need theirs even for a plain value: the planner would work out a constant that a CASE guards against.
    if len(numbers) > len(set(numbers)) and not (template == _TEMPLATES["date"] and _is_plain(arguments[0])):
        # Each argument is written and worked out once. OFFSET keeps the planner from copying it back in.
        named = joined(", ", ([*argument, f" AS v{at}"] for at, argument in enumerate(arguments)))
        tail = [" FROM (SELECT ", *named, " OFFSET 0) given"]
        arguments = [[f"given.v{at}"] for at in range(len(arguments))]
    sql: Sql = ["(SELECT " if tail else "("]
    for at, piece in enumerate(pieces):
        sql += [piece] if at % 2 == 0 else arguments[int(piece)] if piece.isdigit() else [_CONSTANTS[piece], "::text"]
    return [*sql, *tail, ")"]


class _Compiler:
    def __init__(self, statements: Statements) -> None:
        self.statements = statements

    def sql(self, node: Node) -> Sql:
        """Always in brackets."""
        match node:
            case Constant():
                return self._typed(parameter(self.statements.stored(node)), node)
            case Given():
                return self._typed([GivenValue(node)], node)
            case Read():
                return self._read(node)
            case EnumName():
                names = self.statements.layout.enum_shape(str(node.value.type.target)).names_by_code
                return _fill("{0}::jsonb ->> {1}", [parameter(json.dumps(names)), self.sql(node.value)])
            case Rollup():
                return self.statements.first(node) if node.function == FIRST else self._rollup(node)
            case Call(operation=clock) if clock in CLOCKS:
                return self._typed([Parameter(CLOCKS[clock])], node)
        sql = self._call(node.operation, [self.operand(node.operation, each) for each in node.arguments])
        return _fill("NULLIF({0}, '') COLLATE \"default\"", [sql]) if node.type.kind == "text" else sql

    def operand(self, operation: str, node: Node) -> Sql:
        sql = self.sql(node)
        if operation in _ORDERING and node.type.kind == "text":
            return _fill('{0} COLLATE "C"', [sql])
        return sql

    def _typed(self, sql: Sql, node: Node) -> Sql:
        return ["((", *sql, f")::{_TYPES[node.type.kind]})"] if node.type.kind in _TYPES else ["(", *sql, ")"]

    def _read(self, node: Read) -> Sql:
        sql = self.statements.read(node)
        if node.member.attribute.type == "float":
            # A direct cast would keep only 15 digits.
            sql = ["(", *sql, ")::text"]
        sql = self._typed(sql, node)
        return _fill("NULLIF({0}, '')", [sql]) if node.type.kind == "text" else sql

    def _call(self, operation: str, arguments: list[Sql]) -> Sql:
        if operation in _TEMPLATES:
            return _fill(_TEMPLATES[operation], arguments)
        slots = [f"{{{at}}}" for at in range(len(arguments))]
        if operation == "if":
            branches = " ".join(f"WHEN {slots[at]} THEN {slots[at + 1]}" for at in range(0, len(slots) - 1, 2))
            return _fill(f"CASE {branches} ELSE {slots[-1]} END", arguments)
        if operation in ("and", "or"):
            return _fill(f" {operation.upper()} ".join(slots), arguments)
        if operation == "in":
            return _fill(f"{slots[0]} IN ({', '.join(slots[1:])})", arguments)
        if operation == "concat":
            return _fill(f"array_to_string(ARRAY[{', '.join(slots)}], '')", arguments)
        return _fill(f"{operation}({', '.join(slots)})", arguments)

    def _rollup(self, node: Rollup) -> Sql:
        source, key = self.statements.open(node)
        # An aggregate that names no column of its own rows would belong to the query around it.
        counts, where = _fill("{0} IS NOT NULL", [key]), [" AND ", *self.sql(node.where)]
        if self.statements.hides_rows:
            # In the WHERE it could run on a hidden row, and tell of that by failing or by taking long.
            counts, where = [*counts, *where], []
        value = _fill("CASE WHEN {0} THEN {1} END", [counts, self.operand(node.function, node.value)])
        folded = _fill(_ROLLUPS.get(node.function, f"{node.function}({{0}})"), [value])
        sql: Sql = ["(SELECT ", *folded, *source, *where, ")"]
        return _fill('{0} COLLATE "default"', [sql]) if node.type.kind == "text" else sql
