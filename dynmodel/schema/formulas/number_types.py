"""Formulas have one kind of number. Where no attribute says how to spell a result, its tree does."""

import math
from decimal import Decimal

from dynmodel.schema.formulas.functions import QUOTIENT_PLACES
from dynmodel.schema.formulas.tree import NUMBER, Call, Constant, Node, Read, Rollup
from dynmodel.schema.hosts import is_host
from dynmodel.schema.parsing import INTEGER_RANGE
from dynmodel.schema.types import TypeName

#: The type, and for a decimal its places if they are fixed.
NumberType = tuple[TypeName, int | None]

_INTEGER: NumberType = "integer", None
_FLOAT: NumberType = "float", None
_WHOLE = (
    *("floor", "ceil", "round", "length", "year", "month", "day", "weekday"),
    *("subtract_dates", "days_between", "years_between"),
)
#: Their results have no more places than their arguments.
_KEEPING_PLACES = ("add", "subtract", "remainder", "abs", "if", "coalesce", "least", "greatest")


def number_type(node: Node) -> NumberType:
    """Whole numbers stay whole, a measurement makes the result one, and the rest are exact decimals."""
    match node:
        case Constant(value=Decimal() as value) if (places := -int(value.as_tuple().exponent)) > 0:
            return "decimal", places
        case Read(member=member) if member.attribute.definition.has_precision:
            return "decimal", None if is_host(member.owner.name) else member.attribute.precision[1]
        case Read():
            return node.member.attribute.type, None
        case Rollup(function="sum" | "min" | "max"):
            return number_type(node.value)
        case Rollup(function="avg"):
            return _FLOAT if number_type(node.value) == _FLOAT else ("decimal", None)
        case Call(operation="fit", arguments=[_, Constant(value=digits), _, Constant(value=highest)]):
            # A formula attribute, whose limits tell its type.
            if highest == INTEGER_RANGE[-1]:
                return _INTEGER
            return _FLOAT if digits == QUOTIENT_PLACES else ("decimal", int(digits))
        case Call() if node.operation not in _WHOLE:
            return _result_of(node)
    return _INTEGER


def _result_of(call: Call) -> NumberType:
    types = [number_type(each) for each in call.arguments if each.type == NUMBER]
    if _FLOAT in types:
        return _FLOAT
    match call:
        case Call(operation="round_to", arguments=[_, Constant(value=Decimal() as digits)]):
            return "decimal", max(0, min(math.ceil(digits), QUOTIENT_PLACES))
    if call.operation not in (*_KEEPING_PLACES, "multiply") or ("decimal", None) in types:
        return "decimal", None
    if all(each == _INTEGER for each in types):
        return _INTEGER
    places = [each or 0 for _, each in types]
    return "decimal", sum(places) if call.operation == "multiply" else max(places)
