"""A checked formula. Every name is resolved, and every formula attribute that it uses is written out in full."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from dynmodel.schema.document import Attribute
from dynmodel.schema.scope import Member
from dynmodel.schema.types.definition import FormulaKind

#: `null` fits wherever any other kind does.
Kind = Literal[FormulaKind, "null"]

_WORDS = {"text": "text", "boolean": "true or false", "datetime": "a date and time", "opaque": "JSON or a file"}


@dataclass(frozen=True)
class Type:
    kind: Kind
    #: The name of an enum's enumeration, or of a record's entity.
    target: str | None = None

    @classmethod
    def of(cls, attribute: Attribute) -> "Type":
        return cls(attribute.definition.formula_kind, attribute.to or attribute.enumeration)

    def __str__(self) -> str:
        if self.target:
            return f"a {'value' if self.kind == 'enum' else 'record'} of {self.target}"
        return "null" if self.kind == "null" else _WORDS.get(self.kind, f"a {self.kind}")


NULL, NUMBER, TEXT, BOOLEAN = Type("null"), Type("number"), Type("text"), Type("boolean")

#: A rollup's function that no formula can name. It gives the records' ids as one text, with spaces between them.
KEYS = "keys"
#: A rollup that only a fill can name. It gives the value of the record with the lowest id, empty or not.
FIRST = "first"


@dataclass(frozen=True)
class Place:
    """A record: the one reached from a row by following references. Row 0 is the formula's own."""

    row: int = 0
    via: tuple[Member, ...] = ()


@dataclass(frozen=True)
class Constant:
    type: Type
    #: An enum's value is its name.
    value: Any
    #: Where a text stands in the formula.
    span: tuple[int, int] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Read:
    type: Type
    place: Place
    member: Member
    #: Set within a formula that has a `view` list of its own, and so reads rows that are hidden from the viewer.
    sees_all: bool = False


@dataclass(frozen=True)
class Given:
    """A value that is not in the tables. Whoever runs the formula supplies it."""

    type: Type
    name: Literal["user", "in_group", "old", "next_number"]
    #: A group's name, what to read from the record before the write, or the arguments that pick a counter.
    arguments: tuple["Node", ...] = ()


@dataclass(frozen=True)
class Call:
    type: Type
    #: A key of `functions.OPERATIONS`, or one of `functions.CLOCKS`.
    operation: str
    arguments: tuple["Node", ...] = ()


@dataclass(frozen=True)
class EnumName:
    value: "Node"
    type: Type = TEXT


@dataclass(frozen=True)
class Rollup:
    """Folds `value` over the records that `hops` lead to from `place`. Each of them is row `row` in turn."""

    type: Type
    function: str
    place: Place
    hops: tuple[Member, ...]
    row: int
    value: "Node"
    where: "Node"
    sees_all: bool = False


Node = Constant | Read | Given | Call | EnumName | Rollup


def operands(node: Node) -> tuple[Node, ...]:
    match node:
        case Call() | Given():
            return node.arguments
        case EnumName():
            return (node.value,)
        case Rollup():
            return node.value, node.where
    return ()


def walk(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (current := waiting.pop())
        waiting.extend(operands(current))


def givens(node: Node, name: str) -> list[Given]:
    """Each distinct call of `user`, `in_group`, `old` or `next_number`."""
    return list(dict.fromkeys(each for each in walk(node) if isinstance(each, Given) and each.name == name))


def as_unchanged(node: Node) -> Node:
    """The formula for a record that is saved as it is, where `old(x)` is `x`."""
    match node:
        case Given(name="old"):
            return node.arguments[0]
        case Call() | Given():
            return replace(node, arguments=tuple(map(as_unchanged, node.arguments)))
        case EnumName():
            return replace(node, value=as_unchanged(node.value))
        case Rollup():
            return replace(node, value=as_unchanged(node.value), where=as_unchanged(node.where))
    return node


def reads_one_record(node: Node) -> bool:
    """Whether it follows no link."""
    return not any(isinstance(each, Rollup) or (isinstance(each, Read) and each.place.via) for each in walk(node))


def members_read(node: Node) -> Iterator[Member]:
    """Every stored attribute that the result depends on, links included."""
    for each in walk(node):
        if isinstance(each, Read | Rollup):
            yield from each.place.via
            yield from (each.member,) if isinstance(each, Read) else each.hops
