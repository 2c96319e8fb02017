"""Cuts a SQL script into statements, as its database's own client would."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import sqlglot
from sqlglot import TokenType
from sqlglot.errors import SqlglotError

from dynmodel.errors import InvalidArgumentError

#: Its body has statements of its own, which are not part of the schema.
ROUTINE = re.compile(
    r"CREATE\s+(OR\s+\w+\s+)?(DEFINER\s*=\s*\S+\s+)?(TEMP\w*\s+|CONSTRAINT\s+)?(PROCEDURE|FUNCTION|TRIGGER|EVENT)\b",
    re.IGNORECASE,
)
_DELIMITER = re.compile(r"^[ \t]*DELIMITER[ \t]+([^\w\s'\"]{1,8})[ \t]*\r?$", re.IGNORECASE | re.MULTILINE)
#: An `END` before one of these closes a block that no `BEGIN` or `CASE` opened.
_OTHER_BLOCKS = ("IF", "LOOP", "WHILE", "REPEAT")


def tokens_of(sql: str, dialects: Sequence[str]) -> list[Any] | None:
    """None if a quote or a comment is never closed."""
    for dialect in dialects:
        try:
            return sqlglot.tokenize(sql, read=dialect)
        except SqlglotError:
            continue
    return None


def statements(name: str, sql: str, dialects: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each with the line that it starts in."""
    line, counted_to = 1, 0
    for offset, piece, is_delimited in _pieces(sql):
        if (tokens := tokens_of(piece, dialects)) is None:
            raise InvalidArgumentError(f"{name} cannot be read as SQL: a quote or a comment is never closed.")
        is_whole = is_delimited and tokens and ROUTINE.match(piece, tokens[0].start)
        for start, end in [(tokens[0].start, len(piece))] if is_whole else _spans(piece, tokens):
            line, counted_to = line + sql.count("\n", counted_to, offset + start), offset + start
            yield line, piece[start:end]


def _pieces(sql: str) -> Iterator[tuple[int, str, bool]]:
    """Where each starts, its text, and whether MySQL's `DELIMITER` says where it ends."""
    start, delimiter = 0, ";"
    for change in [*_DELIMITER.finditer(sql), None]:
        end = change.start() if change else len(sql)
        if delimiter != ";":
            for mark in re.compile(rf"{re.escape(delimiter)}[ \t]*(-- .*)?\r?$", re.MULTILINE).finditer(
                sql, start, end
            ):
                yield start, sql[start : mark.start()], True
                start = mark.end()
        yield start, sql[start:end], False
        if change:
            start, delimiter = change.end(), change[1]


def _spans(sql: str, tokens: Sequence[Any]) -> Iterator[tuple[int, int]]:
    first = depth = 0
    is_routine = False
    words = ["", *(sql[each.start : each.end + 1].upper() for each in tokens), ""]
    for at, token in enumerate(tokens):
        before, word, after = words[at : at + 3]
        if at == first:
            is_routine = bool(ROUTINE.match(sql, token.start))
        if token.token_type is TokenType.SEMICOLON:
            # Should a name such as `begin` have upset the count, the next statement at the margin ends the routine.
            if depth <= 0 or (after == "CREATE" and sql[tokens[at + 1].start - 1] == "\n" and before == "END"):
                if at > first:
                    yield tokens[first].start, token.start
                first, depth = at + 1, 0
        elif is_routine and before != ".":
            depth += word == "BEGIN" or (word == "CASE" and before != "END")
            depth -= word == "END" and after not in _OTHER_BLOCKS
    if first < len(tokens):
        yield tokens[first].start, len(sql)
