"""Parses a formula's text. Names and texts keep their places, so that a rename can rewrite just those."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from dynmodel.schema.names import quote

MAX_LENGTH = 2000

_KEYWORDS = ("and", "or", "not", "in", "is", "where", "true", "false", "null")
_SPELLINGS = {"==": "=", "<>": "!="}


class FormulaError(ValueError):
    """The message is one or more whole sentences."""

    #: The offset in the text of the part that is wrong, if the message does not give it.
    start: int | None = None


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Literal:
    #: A Word for a text.
    value: Word | Decimal | bool | None


@dataclass(frozen=True)
class NamePath:
    words: tuple[Word, ...]


@dataclass(frozen=True)
class Application:
    """Of a function or an operator."""

    name: str
    arguments: tuple["Syntax", ...]
    where: "Syntax | None" = None
    #: The offset of its name or sign, if the parser keeps that.
    start: int | None = field(default=None, compare=False)


Syntax = Literal | NamePath | Application


def start_of(syntax: Syntax) -> int | None:
    """The offset in the text that best stands for this part."""
    if isinstance(syntax, NamePath):
        return syntax.words[0].start
    if isinstance(syntax, Literal):
        return syntax.value.start if isinstance(syntax.value, Word) else None
    return start_of(syntax.arguments[0]) if syntax.start is None else syntax.start


def spell_name(name: str) -> str:
    return f"`{name}`" if name.lower() in _KEYWORDS else name


@lru_cache(maxsize=4096)
def parse(text: str) -> Syntax:
    """Raises FormulaError."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"A formula may have {MAX_LENGTH:,} characters at most, and this has {len(text):,}.")
    try:
        tree: Any = _parser().parse(text)
    except UnexpectedCharacters as error:
        cause = "starts a text that never ends" if error.char in "'\"" else "has no meaning here"
        raise FormulaError(
            f"The character {error.char} at position {(error.pos_in_stream or 0) + 1} {cause}."
        ) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise FormulaError("It ends too early: a value or a closing bracket is missing.") from None
        hint = f" As a name, write it in backticks: `{error.token}`." if error.token.lower() in _KEYWORDS else ""
        raise FormulaError(
            f"{quote(error.token)} at position {error.token.start_pos + 1} is out of place.{hint}"
        ) from None
    return tree  # type: ignore[no-any-return]


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", lexer="basic", transformer=_Builder())


def _word(token: Token, text: str) -> Word:
    return Word(text, token.start_pos or 0, token.end_pos or 0)


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def or_(self, *operands: Syntax) -> Syntax:
        return Application("or", operands)

    def and_(self, *operands: Syntax) -> Syntax:
        return Application("and", operands)

    def not_(self, operand: Syntax) -> Syntax:
        return Application("not", (operand,))

    def binary(self, left: Syntax, operator: Token, right: Syntax) -> Syntax:
        return Application(_SPELLINGS.get(operator, str(operator)), (left, right), start=operator.start_pos)

    def is_null(self, operand: Syntax) -> Syntax:
        return Application("=", (operand, Literal(None)))

    def is_not_null(self, operand: Syntax) -> Syntax:
        return Application("!=", (operand, Literal(None)))

    def in_(self, operand: Syntax, choices: tuple[Syntax, ...]) -> Syntax:
        return Application("in", (operand, *choices))

    def not_in(self, operand: Syntax, choices: tuple[Syntax, ...]) -> Syntax:
        return self.not_(self.in_(operand, choices))

    def negative(self, minus: Token, operand: Syntax) -> Syntax:
        if isinstance(operand, Literal) and isinstance(operand.value, Decimal):
            return Literal(operand.value.copy_negate())
        return Application("-", (Literal(Decimal(0)), operand), start=minus.start_pos)

    def number(self, token: Token) -> Syntax:
        return Literal(Decimal(token))

    def string(self, token: Token) -> Syntax:
        return Literal(_word(token, token[1:-1].replace(token[0] * 2, token[0])))

    def true(self) -> Syntax:
        return Literal(True)

    def false(self) -> Syntax:
        return Literal(False)

    def null(self) -> Syntax:
        return Literal(None)

    def path(self, *tokens: Token) -> Syntax:
        return NamePath(tuple(_word(token, token.strip("`")) for token in tokens))

    def call(self, name: Token, arguments: tuple[Syntax, ...] | None, where: Syntax | None) -> Syntax:
        return Application(name.lower(), arguments or (), where, name.start_pos)

    def arguments(self, *items: Syntax) -> tuple[Syntax, ...]:
        return items
