"""Resolves a formula's names and checks its types."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import count

from django.conf import settings

from dynmodel.schema.document import Attribute, Entity, named
from dynmodel.schema.formulas.calls import ORDERED_KINDS, Calls
from dynmodel.schema.formulas.functions import GIVEN_BY_KEY, GIVEN_NAMES, ROLLUPS
from dynmodel.schema.formulas.syntax import Application, FormulaError, NamePath, Syntax, Word, parse, spell_name
from dynmodel.schema.formulas.tree import (
    BOOLEAN,
    FIRST,
    NULL,
    NUMBER,
    TEXT,
    Call,
    Constant,
    Given,
    Node,
    Place,
    Read,
    Rollup,
    Type,
    walk,
)
from dynmodel.schema.hosts import host_models
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.scope import Member, Scope, reverse_name

# Each of these counts the formulas that a formula uses too.
MAX_DEPTH = 64
MAX_PARTS = 1000
MAX_INPUTS = 100
MAX_HOPS = 10
MAX_NESTED_ROLLUPS = 3

_GIVEN_ARGUMENTS = {
    "user": "nothing",
    "in_group": "a group's name in quotes, such as in_group('Managers')",
    "old": "one value, such as old(total)",
    "next_number": "any values but JSON and files",
}


class CycleError(FormulaError):
    pass


@dataclass(frozen=True)
class Formula:
    tree: Node
    #: What its own text names. A formula attribute among these is not looked into.
    uses: frozenset[Member]


def check_formula(
    scope: Scope, entity: Entity, text: str, attribute: Attribute | None = None, *, key: str = "formula"
) -> Formula:
    """With an attribute, the result is fitted to it. `key` is the one that holds the text. Raises FormulaError."""
    checker, context = Checker(scope, key), Context.of(entity)
    if attribute and attribute.formula:
        context = replace(context, computing=(Member(entity, attribute),), sees_all=_sees_all(attribute))
    tree = checker.check(parse(text), context)
    return checker.finish(checker.calls.fit(tree, attribute) if attribute else tree)


def check_condition(scope: Scope, entity: Entity, text: str, *, key: str = "formula") -> Formula:
    checker = Checker(scope, key)
    return checker.finish(checker.calls.condition(checker.check(parse(text), Context.of(entity)), "The result"))


def _sees_all(attribute: Attribute) -> bool:
    return attribute.permissions.view is not None


def without_aliases(scope: Scope, entity: Entity, text: str, result: Type = NULL) -> str:
    """The text with each of the scope's aliases replaced by the real name. What has errors is left as it is."""
    checker = Checker(scope, "formula", renaming=True)
    with suppress(FormulaError):
        checker.calls.coerce(checker.check(parse(text), Context.of(entity)), result)
    return checker.respelled(text)


@dataclass
class OpenList:
    """The records that an open rollup runs over. The first path that leads to a list decides which."""

    row: int
    #: The record that `hops` start from.
    origin: Place = field(default_factory=Place)
    hops: tuple[Member, ...] = ()


@dataclass(frozen=True)
class Context:
    #: Whose attributes a path starts from, and where that record is.
    entity: Entity
    place: Place
    #: The record that the formula belongs to, which `this` stands for.
    this: tuple[Entity, Place]
    #: The rollups that are open on this same record, outermost first.
    lists: tuple[OpenList, ...] = ()
    #: The formula attributes that are being written out, outermost first.
    computing: tuple[Member, ...] = ()
    is_own_text: bool = True
    depth: int = 0
    rollups: int = 0
    sees_all: bool = False
    #: The function whose arguments these are, if it is `old` or `next_number`.
    within: str = ""

    @classmethod
    def of(cls, entity: Entity) -> "Context":
        return cls(entity, Place(), (entity, Place()))


class Checker:
    def __init__(self, scope: Scope, key: str, *, renaming: bool = False) -> None:
        self.scope, self.key = scope, key
        #: Reads on past an error, and does not look into other formulas.
        self.renaming = renaming
        self.calls = Calls(self._enum_value)
        self.uses: set[Member] = set()
        self.respellings: dict[tuple[int, int], str] = {}
        self._parts, self._rows = count(1), count(1)

    def finish(self, tree: Node) -> Formula:
        if len({each for each in walk(tree) if isinstance(each, Read | Rollup | Given)}) > MAX_INPUTS:
            raise FormulaError(f"It reads more than {MAX_INPUTS} different values, with the formulas that it uses.")
        return Formula(tree, frozenset(self.uses))

    def respelled(self, text: str) -> str:
        """The text that has been checked, with the real name in place of each alias."""
        for (start, end), spelling in sorted(self.respellings.items(), reverse=True):
            text = text[:start] + spelling + text[end:]
        return text

    def check(self, syntax: Syntax, context: Context) -> Node:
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

    def _application(self, syntax: Application, context: Context) -> Node:
        is_first = syntax.name == FIRST and (self.key == "fill" or self.renaming)
        if (syntax.name in ROLLUPS or is_first) and len(syntax.arguments) == 1:
            return self._rollup(syntax, context)
        if syntax.where is not None:
            raise FormulaError(f"`where` goes only with {', '.join(ROLLUPS)} over one list.")
        if syntax.name in GIVEN_NAMES:
            return self._given(syntax, context)
        return self.calls.apply(syntax.name, [self.check(each, context) for each in syntax.arguments])

    def _given(self, syntax: Application, context: Context) -> Node:
        name = syntax.name
        if not self.renaming and (name not in GIVEN_BY_KEY[self.key] or not context.is_own_text):
            keys = ", ".join(f"`{key}`" for key, names in GIVEN_BY_KEY.items() if name in names)
            raise FormulaError(f"`{name}` has no meaning here. It may be used only under {keys}.")
        if name in ("old", "next_number"):
            if context.within or (name == "next_number" and context.rollups):
                raise FormulaError(
                    f"`{name}` cannot stand inside {f'`{context.within}`' if context.within else 'a rollup'}."
                )
            # Both are about the record that is being written, wherever they stand.
            context = replace(context, entity=context.this[0], place=context.this[1], lists=(), within=name)
        values = tuple(self.check(each, context) for each in syntax.arguments)
        match name, values:
            case "user", ():
                if settings.AUTH_USER_MODEL not in host_models():
                    raise FormulaError(
                        f"`user` needs a user model that can be linked to, and {settings.AUTH_USER_MODEL} is none."
                    )
                return Given(Type("record", settings.AUTH_USER_MODEL), "user")
            case "in_group", (Constant(value=str(group)),) if group.strip():
                return Given(BOOLEAN, "in_group", values)
            case "old", (value,):
                return Given(value.type, "old", values)
            case "next_number", _ if all(value.type.kind != "opaque" for value in values):
                return Given(NUMBER, "next_number", values)
        raise FormulaError(f"`{name}` takes {_GIVEN_ARGUMENTS[name]}.")

    def _rollup(self, syntax: Application, context: Context) -> Node:
        name, records = syntax.name, OpenList(next(self._rows))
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
        if value.type.kind not in kinds and name != FIRST:
            raise FormulaError(f"`{name}` does not work on {value.type}.")
        place, hops = self._start(records.origin, records.hops, context)
        result = NUMBER if name == "count" else value.type
        rollup = Rollup(result, name, place, hops, records.row, value, where, context.sees_all)
        return Call(NUMBER, "coalesce", (rollup, Constant(NUMBER, Decimal(0)))) if name in ("count", "sum") else rollup

    def _start(self, origin: Place, hops: tuple[Member, ...], context: Context) -> tuple[Place, tuple[Member, ...]]:
        """The record of the innermost open rollup that `hops` lead through, and the hops that remain."""
        for records in reversed(context.lists):
            if records.hops and records.origin == origin and hops[: len(records.hops)] == records.hops:
                return Place(records.row), hops[len(records.hops) :]
        return origin, hops

    def _path(self, path: NamePath, context: Context) -> Node:
        entity, origin, words = context.entity, context.place, path.words
        if self._is_this(words[0], context):
            (entity, origin), words = context.this, words[1:]
        members = self._resolve(entity, words, context)
        place, rest = self._start(origin, members, context)
        if lists := [at for at, member in enumerate(rest) if member.is_list]:
            title = ".".join(word.text for word in path.words)
            if not context.lists:
                raise FormulaError(f"{title} is a list. Put it in one of {', '.join(ROLLUPS)}.")
            if context.lists[-1].hops:
                raise FormulaError(f"One rollup runs over one list, and {title} is another. Give it its own.")
            context.lists[-1].hops = members[: len(members) - len(rest) + lists[-1] + 1]
            context.lists[-1].origin = origin
            place, rest = self._start(origin, members, context)
        if not rest:
            return self._record(self._target(members[-1]) if members else entity, place, context)
        place, member = Place(place.row, (*place.via, *rest[:-1])), rest[-1]
        if max(len(members), len(place.via)) > MAX_HOPS:
            raise FormulaError(f"A path may have {MAX_HOPS} steps at most, with those of the formulas that it uses.")
        if member.attribute.formula is None or self.renaming:
            return Read(Type.of(member.attribute), place, member, context.sees_all)
        return self._write_out(member, place, context)

    def _record(self, entity: Entity, place: Place, context: Context) -> Read:
        return Read(Type("record", entity.name), place, self.scope.members(entity)["id"], context.sees_all)

    def _is_this(self, word: Word, context: Context) -> bool:
        """An attribute of that name wins over the keyword."""
        is_alias = context.is_own_text and (context.entity.name, word.text) in self.scope.aliases.members
        return word.text.lower() == "this" and not is_alias and word.text not in self.scope.members(context.entity)

    def _resolve(self, start: Entity, words: tuple[Word, ...], context: Context) -> tuple[Member, ...]:
        found: list[Member] = []
        for word in words:
            entity = self._target(found[-1]) if found else start
            members = self._members(entity, context)
            name = (
                self.scope.aliases.members.get((entity.name, word.text), word.text)
                if context.is_own_text
                else word.text
            )
            if name not in members:
                raise self._unknown(entity, word, name, members)
            if name != word.text:
                self.respellings[word.start, word.end] = spell_name(name)
            found.append(members[name])
        if context.is_own_text:
            self.uses.update(found)
        return tuple(found)

    def _members(self, entity: Entity, context: Context) -> dict[str, Member]:
        return self.scope.members(entity)

    def _unknown(self, entity: Entity, word: Word, name: str, members: dict[str, Member]) -> Exception:
        hint = suggest(name, members)
        if any(reverse_name(each.owner, each.attribute) == name for each in self.scope.incoming.get(entity.name, ())):
            hint = " Several links would be called that, so give the one that you mean a `reverse` name."
        return FormulaError(f"{entity.name} has nothing named {quote(word.text)}.{hint}")

    def _target(self, member: Member) -> Entity:
        if member.leads_to and (entity := self.scope.entity(member.leads_to)):
            return entity
        raise FormulaError(f"{'.'.join(member.identity)} leads to no other record, so no dot can follow it.")

    def _write_out(self, member: Member, place: Place, context: Context) -> Node:
        title = ".".join(member.identity)
        if member in context.computing:
            cycle = (*context.computing[context.computing.index(member) :], member)
            raise CycleError(f"It goes round in a circle: {' uses '.join('.'.join(each.identity) for each in cycle)}.")
        inner = replace(
            context,
            entity=member.owner,
            place=place,
            this=(member.owner, place),
            sees_all=context.sees_all or _sees_all(member.attribute),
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
        # Where there is no such record, or it is hidden, there is no result either, even for a formula such as a count.
        link = self._record(member.owner, place, context)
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
