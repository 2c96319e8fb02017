"""Resolves a formula's names and checks its types."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import count

from dynmodel.schema.document import Attribute, Entity, named
from dynmodel.schema.formulas.calls import ORDERED_KINDS, Calls
from dynmodel.schema.formulas.functions import ROLLUPS
from dynmodel.schema.formulas.syntax import Application, FormulaError, NamePath, Syntax, Word, parse, spell_name
from dynmodel.schema.formulas.tree import (
    BOOLEAN,
    NULL,
    NUMBER,
    TEXT,
    Call,
    Constant,
    Node,
    Place,
    Read,
    Rollup,
    Type,
    walk,
)
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.scope import Member, Scope, reverse_name

# Each of these counts the formulas that a formula uses too.
MAX_DEPTH = 64
MAX_PARTS = 1000
MAX_INPUTS = 100
MAX_HOPS = 10
MAX_NESTED_ROLLUPS = 3


class CycleError(FormulaError):
    pass


@dataclass(frozen=True)
class Formula:
    tree: Node
    #: What its own text names. A formula attribute among these is not looked into.
    uses: frozenset[Member]


def check_formula(scope: Scope, entity: Entity, text: str, attribute: Attribute | None = None) -> Formula:
    """With an attribute, the result is fitted to it. Raises FormulaError."""
    checker = _Checker(scope)
    computed = (Member(entity, attribute),) if attribute and attribute.formula else ()
    tree = checker.check(parse(text), _Context(entity, computing=computed))
    return checker.finish(checker.calls.fit(tree, attribute) if attribute else tree)


def check_condition(scope: Scope, entity: Entity, text: str) -> Formula:
    checker = _Checker(scope)
    return checker.finish(checker.calls.condition(checker.check(parse(text), _Context(entity)), "The result"))


def without_aliases(scope: Scope, entity: Entity, text: str, result: Type = NULL) -> str:
    """The text with each of the scope's aliases replaced by the real name. What has errors is left as it is."""
    checker = _Checker(scope, renaming=True)
    with suppress(FormulaError):
        checker.calls.coerce(checker.check(parse(text), _Context(entity)), result)
    for (start, end), spelling in sorted(checker.respellings.items(), reverse=True):
        text = text[:start] + spelling + text[end:]
    return text


@dataclass
class _List:
    """The records that an open rollup runs over. The first path that leads to a list decides which."""

    row: int
    hops: tuple[Member, ...] = ()


@dataclass(frozen=True)
class _Context:
    #: Whose attributes a path starts from, and where that record is.
    entity: Entity
    place: Place = field(default_factory=Place)
    #: The rollups that are open on this same record, outermost first.
    lists: tuple[_List, ...] = ()
    #: The formula attributes that are being written out, outermost first.
    computing: tuple[Member, ...] = ()
    is_own_text: bool = True
    depth: int = 0
    rollups: int = 0


class _Checker:
    def __init__(self, scope: Scope, *, renaming: bool = False) -> None:
        self.scope = scope
        #: Reads on past an error, and does not look into other formulas.
        self.renaming = renaming
        self.calls = Calls(self._enum_value)
        self.uses: set[Member] = set()
        self.respellings: dict[tuple[int, int], str] = {}
        self._parts, self._rows = count(1), count(1)

    def finish(self, tree: Node) -> Formula:
        if len({each for each in walk(tree) if isinstance(each, Read | Rollup)}) > MAX_INPUTS:
            raise FormulaError(f"It reads more than {MAX_INPUTS} different values, with the formulas that it uses.")
        return Formula(tree, frozenset(self.uses))

    def check(self, syntax: Syntax, context: _Context) -> Node:
        if context.depth >= MAX_DEPTH or next(self._parts) > MAX_PARTS:
            raise FormulaError(
                f"With the formulas that it uses, it is more than {MAX_DEPTH} levels deep or has more than "
                f"{MAX_PARTS:,} parts. Simplify it."
            )
        context = replace(context, depth=context.depth + 1)
        try:
            if isinstance(syntax, NamePath):
                return self._path(syntax, context)
            if isinstance(syntax, Application):
                return self._application(syntax, context)
        except FormulaError:
            if self.renaming:
                return Constant(NULL, None)
            raise
        if isinstance(value := syntax.value, Word):
            return Constant(TEXT, value.text, (value.start, value.end) if context.is_own_text else None)
        return Constant(NULL if value is None else BOOLEAN if isinstance(value, bool) else NUMBER, value)

    def _application(self, syntax: Application, context: _Context) -> Node:
        if syntax.name in ROLLUPS and len(syntax.arguments) == 1:
            return self._rollup(syntax, context)
        if syntax.where is not None:
            raise FormulaError(f"`where` goes only with {', '.join(ROLLUPS)} over one list.")
        return self.calls.apply(syntax.name, [self.check(each, context) for each in syntax.arguments])

    def _rollup(self, syntax: Application, context: _Context) -> Node:
        name, records = syntax.name, _List(next(self._rows))
        if context.rollups >= MAX_NESTED_ROLLUPS:
            raise FormulaError(f"With the formulas that it uses, it nests more than {MAX_NESTED_ROLLUPS} rollups.")
        inner = replace(context, lists=(*context.lists, records), rollups=context.rollups + 1)
        value = self.check(syntax.arguments[0], inner)
        if not records.hops:
            raise FormulaError(f"`{name}` needs a list of records, such as `orders` in {name}(orders.total).")
        where: Node = Constant(BOOLEAN, True)
        if syntax.where is not None:
            child = replace(inner, entity=self._target(records.hops[-1]), place=Place(records.row), lists=())
            where = self.calls.condition(self.check(syntax.where, child), "What follows `where`")
        kinds = {"count": (value.type.kind,), "sum": ("number",), "avg": ("number",)}.get(name, ORDERED_KINDS[:-1])
        if value.type.kind not in kinds:
            raise FormulaError(f"`{name}` does not work on {value.type}.")
        place, hops = self._start(records.hops, context)
        rollup = Rollup(NUMBER if name == "count" else value.type, name, place, hops, records.row, value, where)
        return Call(NUMBER, "coalesce", (rollup, Constant(NUMBER, Decimal(0)))) if name in ("count", "sum") else rollup

    def _start(self, hops: tuple[Member, ...], context: _Context) -> tuple[Place, tuple[Member, ...]]:
        """The record of the innermost open rollup that `hops` lead through, and the hops that remain."""
        for records in reversed(context.lists):
            if records.hops and hops[: len(records.hops)] == records.hops:
                return Place(records.row), hops[len(records.hops) :]
        return context.place, hops

    def _path(self, path: NamePath, context: _Context) -> Node:
        members = self._resolve(path, context)
        place, rest = self._start(members, context)
        if lists := [at for at, member in enumerate(rest) if member.is_list]:
            title = ".".join(word.text for word in path.words)
            if not context.lists:
                raise FormulaError(f"{title} is a list. Put it in one of {', '.join(ROLLUPS)}.")
            if context.lists[-1].hops:
                raise FormulaError(f"One rollup runs over one list, and {title} is another. Give it its own.")
            context.lists[-1].hops = members[: len(members) - len(rest) + lists[-1] + 1]
            place, rest = self._start(members, context)
        if not rest:
            target = self._target(members[-1])
            return Read(Type("record", target.name), place, self.scope.members(target)["id"])
        place, member = Place(place.row, (*place.via, *rest[:-1])), rest[-1]
        if max(len(members), len(place.via)) > MAX_HOPS:
            raise FormulaError(f"A path may have {MAX_HOPS} steps at most, with those of the formulas that it uses.")
        if member.attribute.formula is None or self.renaming:
            return Read(Type.of(member.attribute), place, member)
        return self._write_out(member, place, context)

    def _resolve(self, path: NamePath, context: _Context) -> tuple[Member, ...]:
        found: list[Member] = []
        for word in path.words:
            entity = self._target(found[-1]) if found else context.entity
            members = self.scope.members(entity)
            name = (
                self.scope.aliases.members.get((entity.name, word.text), word.text)
                if context.is_own_text
                else word.text
            )
            if name not in members:
                links = self.scope.incoming.get(entity.name, ())
                hint = suggest(name, members)
                if any(reverse_name(each.owner, each.attribute) == name for each in links):
                    hint = " Several links would be called that, so give the one that you mean a `reverse` name."
                raise FormulaError(f"{entity.name} has nothing named {quote(word.text)}.{hint}")
            if name != word.text:
                self.respellings[word.start, word.end] = spell_name(name)
            found.append(members[name])
        if context.is_own_text:
            self.uses.update(found)
        return tuple(found)

    def _target(self, member: Member) -> Entity:
        if member.leads_to and (entity := self.scope.entity(member.leads_to)):
            return entity
        raise FormulaError(f"{'.'.join(member.identity)} leads to no other record, so no dot can follow it.")

    def _write_out(self, member: Member, place: Place, context: _Context) -> Node:
        title = ".".join(member.identity)
        if member in context.computing:
            cycle = (*context.computing[context.computing.index(member) :], member)
            raise CycleError(f"It goes round in a circle: {' uses '.join('.'.join(each.identity) for each in cycle)}.")
        inner = replace(
            context,
            entity=member.owner,
            place=place,
            lists=(),
            computing=(*context.computing, member),
            is_own_text=False,
        )
        try:
            value = self.calls.fit(self.check(parse(str(member.attribute.formula)), inner), member.attribute)
        except FormulaError as error:
            if isinstance(error, CycleError) or not context.is_own_text:
                raise
            raise FormulaError(f"It uses {title}, where this goes wrong: {error}") from None
        if not place.via:
            return value
        # Where there is no such record, there is no result either, even for a formula such as a count.
        link = Read(Type.of(place.via[-1].attribute), Place(place.row, place.via[:-1]), place.via[-1])
        return Call(value.type, "if", (Call(BOOLEAN, "is_null", (link,)), Constant(value.type, None), value))

    def _enum_value(self, text: Constant, wanted: Type) -> Constant:
        enumeration = self.scope.enumeration(str(wanted.target))
        values = enumeration.values if enumeration else ()
        name = self.scope.aliases.values.get((str(wanted.target), text.value), text.value) if text.span else text.value
        if not named(values, name):
            choices = suggest(name, [value.name for value in values])
            raise FormulaError(f"{quote(text.value)} is not a value of {wanted.target}.{choices}")
        if text.span and name != text.value:
            self.respellings[text.span] = f"'{name}'"
        return Constant(wanted, name)
