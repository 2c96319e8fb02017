"""A formula with `next_number`, split in two: SQL reads its inputs once, and Python tries numbers on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from hashlib import sha256
from typing import Any

from dynmodel.schema.formulas.functions import CLOCKS, OPERATIONS
from dynmodel.schema.formulas.tree import BOOLEAN, Call, EnumName, Given, Node, Place, Read, givens, operands, walk
from dynmodel.storage.formulas.expressions import Program
from dynmodel.storage.layout import Layout

#: The values of a formula's `inputs`, for one record.
Inputs = Sequence[Any]


class NumberedFormula:
    def __init__(self, tree: Node, layout: Layout) -> None:
        self.tree, self._layout = tree, layout
        self._positions = {node: at for at, node in enumerate(dict.fromkeys(_free_parts(tree)))}
        #: Its largest parts that have no `next_number` in them.
        self.inputs = [Program(node, layout) for node in self._positions]
        self._calls = givens(tree, "next_number")

    def counters(self, inputs: Inputs) -> list[str]:
        """The keys of the counters that this record draws on. One in a branch that is not taken is not among them."""
        keys: dict[str, int] = {}
        self._value(inputs, lambda key: keys.setdefault(key, 1))
        return list(keys)

    def value_for(self, inputs: Inputs, numbers: Mapping[str, int]) -> Any:
        """`numbers` has one for each of `counters`."""
        return self._value(inputs, numbers.__getitem__)

    def _value(self, inputs: Inputs, number: Callable[[str], int]) -> Any:
        def evaluate(node: Node) -> Any:
            if node in self._positions:
                return inputs[self._positions[node]]
            match node:
                case Given():
                    return Decimal(number(_counter_key(list(map(evaluate, node.arguments)))))
                case EnumName():
                    return self._layout.enum_shape(str(node.value.type.target)).names_by_code.get(evaluate(node.value))
                case Call(operation="if", arguments=parts):
                    taken = (parts[at + 1] for at in range(0, len(parts) - 1, 2) if evaluate(parts[at]))
                    return evaluate(next(taken, parts[-1]))
                case Call(operation="coalesce"):
                    return next((value for value in map(evaluate, node.arguments) if value is not None), None)
            assert isinstance(node, Call)
            result = OPERATIONS[node.operation](*map(evaluate, node.arguments))
            return None if result == "" else result

        return evaluate(self.tree)

    @cached_property
    def shows_counter(self) -> bool:
        """Whether the value tells which counter gave it, as "B-2031-7" does and a bare 7 for each customer does not."""
        return len(self._calls) == 1 and set(_shown_parts(self.tree)).issuperset(self._calls[0].arguments)

    @cached_property
    def counter_follows_from_record(self) -> bool:
        """False if it depends on who saved a record, or when."""
        parts = (part for call in self._calls for argument in call.arguments for part in walk(argument))
        return not any(
            isinstance(each, Given) or (isinstance(each, Call) and each.operation in CLOCKS) for each in parts
        )

    @cached_property
    def counter_attributes(self) -> list[str]:
        """The names of the record's own attributes that are given as they are, and so are equal within one counter."""
        arguments = self._calls[0].arguments if len(self._calls) == 1 else ()
        return [each.member.attribute.name for each in arguments if isinstance(each, Read) and each.place == Place()]


def numbered_formula(program: Program) -> NumberedFormula | None:
    """None if it has no `next_number`."""
    if "numbered" not in (known := vars(program)):
        known["numbered"] = (
            NumberedFormula(program.tree, program.layout) if givens(program.tree, "next_number") else None
        )
    return known["numbered"]  # type: ignore[no-any-return]


def _free_parts(node: Node) -> Iterator[Node]:
    if not givens(node, "next_number"):
        yield node
        return
    for each in operands(node):
        yield from _free_parts(each)


def _shown_parts(node: Node) -> Iterator[Node]:
    """Those that go into the result, and not only into a condition or a counter's arguments."""
    if node.type != BOOLEAN and not isinstance(node, Given):
        yield node
        for each in operands(node):
            yield from _shown_parts(each)


def _counter_key(arguments: Sequence[Any]) -> str:
    # Stored counters depend on this spelling, which is the same on both databases.
    def spelling(value: Any) -> str:
        if isinstance(value, Decimal):
            value = OPERATIONS["number_text"](value)
        text = str(value.astimezone(UTC) if isinstance(value, datetime) else value)
        return "null" if value is None else f"{len(text)}:{text}"

    return sha256(",".join(map(spelling, arguments)).encode()).hexdigest()
