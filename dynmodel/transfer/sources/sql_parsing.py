"""Parses statements. A table that the parser refuses is parsed in parts, so that only the strange part is lost."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import TokenType, exp

from dynmodel.transfer.limits import check_width
from dynmodel.transfer.sources.sql_statements import tokens_of

CREATE_TABLE = re.compile(r"\bCREATE\s+(\w+\s+){0,3}?TABLE\s", re.IGNORECASE)

_TABLE_PART = re.compile(
    r"(CONSTRAINT|PRIMARY\s+KEY|FOREIGN\s+KEY|UNIQUE|CHECK|EXCLUDE|LIKE|FULLTEXT|SPATIAL|PERIOD\s+FOR)\b"
    r"|(KEY|INDEX)\s[^()]*\(\s*[^\d\s]",
    re.IGNORECASE,
)
#: Where a column's type ends, and each of its clauses starts.
_CLAUSE = re.compile(
    r"(CONSTRAINT|PRIMARY|NOT|NULL|UNIQUE|CHECK|DEFAULT|COLLATE|REFERENCES|GENERATED|AS|COMMENT|AUTO_INCREMENT)\b"
    r"|ON\s+CONFLICT\b|CHARACTER\s+SET\b",
    re.IGNORECASE,
)
_MAX_CLAUSES = 20
_BRACKETS = (TokenType.L_PAREN, TokenType.R_PAREN)


class Unread(exp.Expression):
    """A part of a table that is not understood, as its text."""


def parse(statement: str, dialects: Sequence[str]) -> Any:
    """None if no dialect knows it."""
    for dialect in dialects:
        try:
            tree = sqlglot.parse_one(statement, read=dialect)
        except Exception:
            # Some malformed statements get a TypeError from the parser, and not an error of its own.
            continue
        if not isinstance(tree, exp.Command):
            return tree
    return None


def parse_table(statement: str, dialects: Sequence[str]) -> Any:
    """None unless it has a name and a list of columns."""
    # These options of SQLite's change nothing that a model could say.
    statement = re.sub(r"(?<=\))(\s*,?\s*(WITHOUT\s+ROWID|STRICT))+\s*$", "", statement, flags=re.IGNORECASE)
    statement = re.sub(r"^CREATE\s+FOREIGN\b", "CREATE", statement, flags=re.IGNORECASE)
    if (tree := parse(statement, dialects)) is not None:
        return tree
    outer = [each for each, depth in _nested(statement, dialects) if depth == 0 and each.token_type in _BRACKETS]
    if len(outer) < 2:
        return None
    head, tail = statement[: outer[0].start], statement[outer[1].end + 1 :].strip()
    tree = parse(f"{head} (x INT) {tail}", dialects)
    whole, tree = tree, tree or parse(f"{head} (x INT)", dialects)
    if not isinstance(tree, exp.Create) or not isinstance(tree.this, exp.Schema) or CREATE_TABLE.search(tail):
        return None
    body = statement[outer[0].end + 1 : outer[1].start]
    commas = [each.start for each, depth in _nested(body, dialects) if not depth and each.token_type is TokenType.COMMA]
    texts = [body[start + 1 : end] for start, end in pairwise([-1, *commas, len(body)])]
    # Keys and checks may be as many as the columns.
    check_width(tree.this.this.name, len(texts) // 2)
    parts = [part for text in texts if (part := parse_part(text, dialects))]
    tree.this.set("expressions", parts if whole else [*parts, Unread(this=tail)])
    return tree


def parse_part(text: str, dialects: Sequence[str]) -> Any:
    """A column or a constraint. None if it is empty."""
    tokens = list(_nested(text, dialects))
    if not tokens:
        return None
    name, end = tokens[0][0], tokens[-1][0].end + 1
    if part := _as_part(text[name.start : end], dialects):
        return part
    if _TABLE_PART.match(text, name.start):
        return Unread(this=text[name.start : end])
    starts = [
        each.start
        for (before, _), (each, depth) in pairwise(tokens)
        if not depth
        and _CLAUSE.match(text, each.start)
        and before.text.upper() not in ("NOT", "SET", "BY", "DEFAULT", "ALWAYS")
    ]
    written, *clauses = (text[a:b].strip() for a, b in pairwise([name.end + 1, *starts[:_MAX_CLAUSES], end]))
    column = exp.ColumnDef(this=exp.to_identifier(name.text))
    if written:
        known = _as_part(f"x {written}", dialects)
        column.set(
            "kind", (known and known.args.get("kind")) or exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=written)
        )
    for clause in clauses:
        known = _as_part(f"x INT {clause}", dialects)
        for each in known.constraints if known else [Unread(this=clause)]:
            column.append("constraints", each)
    return column


def _as_part(text: str, dialects: Sequence[str]) -> Any:
    tree = parse(f"CREATE TABLE t ({text}\n)", dialects)
    return next(iter(tree.this.expressions), None) if isinstance(tree, exp.Create) else None


def _nested(sql: str, dialects: Sequence[str]) -> Iterator[tuple[Any, int]]:
    """Each token, and how many brackets are around it."""
    depth = 0
    for token in tokens_of(sql, dialects) or ():
        depth -= token.token_type is TokenType.R_PAREN
        yield token, depth
        depth += token.token_type is TokenType.L_PAREN
