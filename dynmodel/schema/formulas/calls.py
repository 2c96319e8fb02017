"""The type rules: which function or operator goes with which values, and what comes of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal

from dynmodel.schema.document import Attribute
from dynmodel.schema.formulas.functions import GIVEN_NAMES, QUOTIENT_PLACES, ROLLUPS, SIGNATURES
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import BOOLEAN, NULL, TEXT, Call, Constant, EnumName, Node, Read, Type
from dynmodel.schema.formulas.tree import NUMBER as NUMBER_TYPE
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.parsing import INTEGER_RANGE
from dynmodel.schema.scope import KEY_UID
from dynmodel.schema.types import TYPES

ORDERED_KINDS = ("number", "text", "date", "time", "datetime", "null")
FUNCTION_NAMES = (
    *(name for name in SIGNATURES if name.isidentifier() and name not in ("and", "or", "not")),
    *("if", "coalesce", "concat", "text"),
    *ROLLUPS,
    *GIVEN_NAMES,
)

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")


class Calls:
    """Its methods raise FormulaError."""

    def __init__(self, enum_value: Callable[[Constant, Type], Constant]) -> None:
        #: Reads a quoted text as a value of an enumeration.
        self.enum_value = enum_value

    def apply(self, name: str, values: Sequence[Node]) -> Node:
        if name in _COMPARISONS or name == "in":
            return self._compare(name, values)
        if name == "if" and len(values) >= 2:
            return self._choose(values)
        if name in ("coalesce", "min", "max") and len(values) >= 2:
            alike = self._alike(name, values, ordered=name != "coalesce")
            return Call(alike[0].type, {"min": "least", "max": "greatest"}.get(name, name), alike)
        if (name == "concat" and values) or (name == "text" and len(values) == 1) or self._joins_text(name, values):
            return Call(TEXT, "concat", tuple(map(self.as_text, values)))
        if name in SIGNATURES:
            return self._by_signature(name, values)
        if name in FUNCTION_NAMES:
            raise FormulaError(f"`{name}` does not take {len(values)} value{'' if len(values) == 1 else 's'}.")
        raise FormulaError(f"There is no function {quote(name)}.{suggest(name, FUNCTION_NAMES)}")

    def coerce(self, node: Node, wanted: Type) -> Node | None:
        """`node` as a value of that type, if it is one or plainly stands for one."""
        if node.type == wanted:
            return node
        if node.type == NULL:
            return Constant(wanted, None)
        is_key = isinstance(node, Read) and node.member.attribute.uid == KEY_UID
        if isinstance(node, Read) and is_key and wanted == Type("record", node.member.owner.name):
            return replace(node, type=wanted)
        if (node.type.kind, wanted.kind) == ("datetime", "date"):
            return Call(wanted, "date", (node,))
        if node.type != TEXT or wanted.kind not in ("enum", "date", "time", "datetime", "uuid"):
            return None
        if isinstance(node, Constant):
            return self._literal(node, wanted)
        if isinstance(node, Call) and node.operation == "if":
            last = len(node.arguments) - 1
            parts = [
                self.coerce(each, wanted) if at % 2 or at == last else each for at, each in enumerate(node.arguments)
            ]
            return None if None in parts else Call(wanted, "if", tuple(filter(None, parts)))
        return None

    def condition(self, node: Node, what: str) -> Node:
        if condition := self.coerce(node, BOOLEAN):
            return condition
        raise FormulaError(f"{what} must be true or false, such as a comparison, but is {node.type}.")

    def as_text(self, node: Node) -> Node:
        if text := self.coerce(node, TEXT):
            return text
        if node.type.kind in ("record", "opaque"):
            hint = " Name one of its attributes, after a dot." if node.type.kind == "record" else ""
            raise FormulaError(f"There is no text for {node.type}.{hint}")
        return EnumName(node) if node.type.kind == "enum" else Call(TEXT, f"{node.type.kind}_text", (node,))

    def fit(self, node: Node, attribute: Attribute) -> Node:
        """The result as the attribute shows it. A number is rounded, and is empty if it is too large."""
        wanted = Type.of(attribute)
        if wanted == TEXT:
            return Call(TEXT, "unless_blank", (self.as_text(node),))
        if (result := self.coerce(node, wanted)) is None:
            raise FormulaError(f"The result is {node.type}, but the attribute holds {wanted}. Change one of them.")
        if wanted != NUMBER_TYPE:
            return result
        limits: tuple[int | str, ...] = 0, INTEGER_RANGE[0], INTEGER_RANGE[-1]
        if attribute.type == "decimal":
            digits, places = attribute.precision
            limits = places, f"-{'9' * digits}e-{places}", f"{'9' * digits}e-{places}"
        elif attribute.type == "float":
            limits = QUOTIENT_PLACES, "-1e308", "1e308"
        return Call(wanted, "fit", (result, *(Constant(wanted, Decimal(limit)) for limit in limits)))

    def _literal(self, text: Constant, wanted: Type) -> Constant:
        if not text.value:
            return Constant(wanted, None)
        if wanted.kind == "enum":
            return self.enum_value(text, wanted)
        try:
            return replace(text, type=wanted, value=TYPES[wanted.kind].parse(text.value))
        except ValueError as error:
            raise FormulaError(f"{quote(text.value)} is not {wanted}. {error}") from None

    def _joins_text(self, name: str, values: Sequence[Node]) -> bool:
        kinds = {value.type.kind for value in values}
        return name == "+" and "text" in kinds and kinds <= {"text", "enum", "null"}

    def _alike(self, name: str, values: Sequence[Node], *, ordered: bool = False) -> tuple[Node, ...]:
        types = list(dict.fromkeys(value.type for value in values if value.type != NULL)) or [NULL]
        for wanted in types:
            coerced = [self.coerce(value, wanted) for value in values]
            if None in coerced:
                continue
            if wanted.kind == "opaque" or (ordered and wanted.kind not in ORDERED_KINDS):
                raise FormulaError(f"`{name}` does not work on {wanted}.")
            return tuple(filter(None, coerced))
        raise FormulaError(f"`{name}` needs values of one type, but has {' and '.join(map(str, types))}.")

    def _compare(self, name: str, values: Sequence[Node]) -> Node:
        others = [each for each in values if not (isinstance(each, Constant) and each.value in (None, ""))]
        if name in ("=", "!=") and len(others) < 2:
            test = Call(BOOLEAN, "is_null", (others[0] if others else Constant(TEXT, None),))
            return test if name == "=" else Call(BOOLEAN, "not", (test,))
        alike = self._alike(name, values, ordered=name not in ("=", "!=", "in"))
        return Constant(BOOLEAN, None) if alike[0].type == NULL else Call(BOOLEAN, name, alike)

    def _choose(self, values: Sequence[Node]) -> Node:
        values = values if len(values) % 2 else [*values, Constant(NULL, None)]
        conditions = [self.condition(each, "The condition of `if`") for each in values[:-1:2]]
        results = self._alike("if", [*values[1::2], values[-1]])
        branches = (each for pair in zip(conditions, results, strict=False) for each in pair)
        return Call(results[0].type, "if", (*branches, results[-1]))

    def _by_signature(self, name: str, values: Sequence[Node]) -> Node:
        signatures = [each for each in SIGNATURES[name] if len(each[0]) == len(values)]
        # One that needs no value to change its type comes first.
        signatures.sort(key=lambda each: each[0] != tuple(value.type.kind for value in values))
        problem = None
        for kinds, result, operation in signatures:
            try:
                coerced = [self.coerce(value, Type(kind)) for value, kind in zip(values, kinds, strict=True)]
            except FormulaError as error:
                problem = problem or error
                continue
            if None not in coerced:
                return Call(Type(result), operation, tuple(filter(None, coerced)))
        if problem and not any(value.type == NUMBER_TYPE for value in values):
            raise problem
        takes = ", or ".join(
            " and ".join(str(Type(kind)) for kind in each[0]) or "nothing" for each in SIGNATURES[name]
        )
        given = " and ".join(str(value.type) for value in values) or "nothing"
        hint = " To join text with other values, use `concat`." if name == "+" else ""
        raise FormulaError(f"`{name}` takes {takes}, but has {given}.{hint}")
