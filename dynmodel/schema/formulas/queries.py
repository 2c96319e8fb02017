"""Checks a formula that somebody asks of the records, who may be allowed to name only some of the model."""

import math
import re
from dataclasses import replace
from typing import Protocol

from dynmodel.errors import PermissionDeniedError
from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.calls import Calls
from dynmodel.schema.formulas.checking import Checker, Context, Formula
from dynmodel.schema.formulas.syntax import Application, FormulaError, Literal, Syntax, Word, parse, start_of
from dynmodel.schema.formulas.tree import NUMBER, Constant, Node, Type
from dynmodel.schema.hosts import key_type
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.parsing import INTEGER_RANGE
from dynmodel.schema.scope import Member, Scope

#: How many times longer the calls of `replace` may make a text. Nested ones would otherwise fill any memory.
MAX_TEXT_GROWTH = 100
#: Of `*` and `/`. Many more could make a number that PostgreSQL refuses.
MAX_PRODUCTS = 100

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Asker(Protocol):
    def may_browse(self, target: str) -> bool: ...

    def may_name(self, member: Member) -> bool: ...


def check_where(scope: Scope, entity: Entity, text: str, asker: Asker | None = None) -> Formula:
    """A condition that selects records. No suggestion names what is hidden from `asker`.

    Raises FormulaError, or PermissionDeniedError if the text itself names something that is.
    """
    checker = QueryChecker(scope, asker)
    return checker.finish(checker.calls.condition(checker.check_text(entity, text), "The result"))


def where_without_aliases(scope: Scope, entity: Entity, text: str) -> str:
    """As `checking.without_aliases`, for a `where` or a summary's `by`."""
    return QueryChecker(scope, renaming=True).without_aliases(entity, text)


class _QueryCalls(Calls):
    def coerce(self, node: Node, wanted: Type) -> Node | None:
        """A query may give a record by its id, as in `customer = 7`. A document may not, since ids differ by site."""
        if isinstance(node, Constant) and node.type == NUMBER and wanted.kind == "record":
            is_id = node.value is not None and node.value == int(node.value) and int(node.value) in INTEGER_RANGE
            if is_id and key_type(str(wanted.target)) == "integer":
                return replace(node, type=wanted, value=int(node.value))
        return super().coerce(node, wanted)


class QueryChecker(Checker):
    def __init__(self, scope: Scope, asker: Asker | None = None, *, renaming: bool = False) -> None:
        super().__init__(scope, "where", renaming=renaming)
        self.asker, self.calls = asker, _QueryCalls(self._enum_value)

    def check_text(self, entity: Entity, text: str) -> Node:
        if found := _UNSTORABLE.search(text):
            raise FormulaError(f"The character at position {found.start() + 1} cannot be part of any text.")
        syntax = parse(text)
        tree = self.check(syntax, Context.of(entity))
        if not self.renaming and _text_growth(syntax) > MAX_TEXT_GROWTH:
            raise FormulaError(
                "In a query, the last value of `replace` must be a text in quotes, and all its calls together may "
                f"make a text {MAX_TEXT_GROWTH} times as long at most."
            )
        if not self.renaming and _products(syntax) > MAX_PRODUCTS:
            raise FormulaError(f"A query's formula may multiply or divide {MAX_PRODUCTS} times at most.")
        return tree

    def without_aliases(self, entity: Entity, text: str) -> str:
        try:
            self.check_text(entity, text)
        except FormulaError:
            return text
        return self.respelled(text)

    def check(self, syntax: Syntax, context: Context) -> Node:
        try:
            return super().check(syntax, context)
        except FormulaError as error:
            if error.start is None and context.is_own_text:
                error.start = start_of(syntax)
            raise

    def _members(self, entity: Entity, context: Context) -> dict[str, Member]:
        members = self.scope.members(entity)
        if self.asker is None or not context.is_own_text:
            return members
        if not self.asker.may_browse(entity.name):
            return {"id": members["id"]}
        return {name: member for name, member in members.items() if self.asker.may_name(member)}

    def _unknown(self, entity: Entity, word: Word, name: str, members: dict[str, Member]) -> Exception:
        if self.asker and not self.asker.may_browse(entity.name):
            return PermissionDeniedError(f"You may not view records of {entity.name}.")
        if name in self.scope.members(entity):
            return PermissionDeniedError(f"You may not view {entity.name}.{name}.")
        error = FormulaError(f"{entity.name} has nothing named {quote(word.text)}.{suggest(name, members)}")
        error.start = word.start
        return error


def _products(syntax: Syntax | None) -> int:
    if not isinstance(syntax, Application):
        return 0
    return (syntax.name in ("*", "/")) + sum(map(_products, (*syntax.arguments, syntax.where)))


def _text_growth(syntax: Syntax | None) -> float:
    if not isinstance(syntax, Application):
        return 1
    growth = max(map(_text_growth, (*syntax.arguments, syntax.where)))
    match syntax.name, syntax.arguments:
        case "replace", (_, Literal(value=Word(text=old)), Literal(value=Word(text=new))):
            return growth * max(1, len(new) / max(1, len(old)))
        case "replace", (_, _, Literal(value=Word(text=new))):
            return growth * max(1, len(new))
        case "replace", _:
            return math.inf
    return growth
