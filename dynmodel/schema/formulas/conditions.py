"""The `where` of a unique constraint. A database index must hold it, so it may only compare stored values."""

from dataclasses import dataclass

from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.checking import check_condition
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import BOOLEAN, Call, Constant, Node, Place, Read
from dynmodel.schema.scope import KEY_UID, Scope
from dynmodel.schema.values import ValueRules

_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "and": "or", "or": "and"}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


@dataclass(frozen=True)
class Comparison:
    """Never true of an empty value, unless the constant is null: then it tests for one."""

    read: Read
    operator: str
    constant: Constant


@dataclass(frozen=True)
class Junction:
    operator: str
    parts: tuple["Condition", ...]


Condition = Comparison | Junction


def index_condition(scope: Scope, entity: Entity, text: str) -> Condition:
    """Raises FormulaError."""
    return _simplify(check_condition(scope, entity, text).tree, negated=False)


def _simplify(node: Node, *, negated: bool) -> Condition:
    match node:
        case Call(operation="not", arguments=[inner]):
            return _simplify(inner, negated=not negated)
        case Call(operation="and" | "or" as operator):
            parts = tuple(_simplify(each, negated=negated) for each in node.arguments)
            return Junction(_OPPOSITE[operator] if negated else operator, parts)
        case Call(operation="in", arguments=[value, *choices]):
            equalities = tuple(Call(BOOLEAN, "=", (value, choice)) for choice in choices)
            return _simplify(Call(BOOLEAN, "or", equalities), negated=negated)
        case Call(operation="is_null", arguments=[Read() as read]) if _is_own(read):
            return Comparison(read, "!=" if negated else "=", Constant(read.type, None))
        case Read():
            return _simplify(Call(BOOLEAN, "=", (node, Constant(BOOLEAN, True))), negated=negated)
        case Call(operation=operator, arguments=[Constant() as constant, Read() as read]):
            return _simplify(Call(BOOLEAN, _MIRRORED.get(operator, operator), (read, constant)), negated=negated)
        case Call(operation=operator, arguments=[Read() as read, Constant() as constant]) if (
            operator in _OPPOSITE
            and _is_own(read)
            and constant.value is not None
            and (read.type.kind != "text" or operator in ("=", "!="))
        ):
            if read.type.kind == "number":
                _require_storable(read, constant)
            return Comparison(read, _OPPOSITE[operator] if negated else operator, constant)
    raise FormulaError(
        "Here it may only compare the record's own stored attributes with fixed values, using `and`, `or` and `not`."
    )


def _is_own(read: Read) -> bool:
    return read.place == Place() and read.member.attribute.uid != KEY_UID


def _require_storable(read: Read, constant: Constant) -> None:
    try:
        ValueRules(read.member.attribute.replace(min=None, max=None)).clean(constant.value)
    except ValueError as error:
        raise FormulaError(f"{read.member.attribute.name} can never be {constant.value}. {error}") from None
