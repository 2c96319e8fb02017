"""SQL DDL. It is parsed, and never run."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.schema.names import counted
from dynmodel.transfer.limits import MAX_SQL_BYTES
from dynmodel.transfer.sources.ddl_tables import TableReader
from dynmodel.transfer.sources.encoding import TextFile
from dynmodel.transfer.sources.table import Contents

# It would log each statement that it does not know, and those become findings here.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_SIGNS = {
    "postgres": r"::|\b(big)?serial\b|\bAS ENUM\b|\$\$|\bjsonb\b|\btimestamptz\b",
    "mysql": r"`|\bAUTO_INCREMENT\b|\bENGINE\s*=|\bUNSIGNED\b|(?<!AS )\bENUM\s*\(",
    "sqlite": r"\bAUTOINCREMENT\b|\bWITHOUT ROWID\b|\bTABLE\s+(IF NOT EXISTS\s+)?\[|\bPRAGMA\b",
}
#: What `pg_dump` writes for `psql` and is not SQL: rows, and commands with a backslash.
_PSQL = re.compile(r"(?<=FROM stdin;)\r?\n(?s:.*?)(?:^\\\.|\Z)|^\\\w.*", re.MULTILINE)
#: These say nothing of the schema.
_HOUSEKEEPING = re.compile(
    r"(SET|BEGIN|START|COMMIT|END|USE|PRAGMA|LOCK|UNLOCK|DROP\s+\w+\s+IF\s+EXISTS|SELECT\s+pg_catalog)\b"
    r"|DELIMITER$|(CREATE|ALTER)\s+SEQUENCE\b|ALTER\s.{1,200}\sOWNER\s+TO\s",
    re.IGNORECASE,
)
#: `mysqldump` writes these inside comments that only MySQL reads.
_CONDITIONAL = re.compile(r"/\*!\d{5} (?:CREATE )?(VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT) [`\"]?([^\s`\"(]{1,100})")
_ROWS = re.compile(r"(INSERT|REPLACE|COPY)\b", re.IGNORECASE)


def read_ddl(text: TextFile) -> Contents:
    if text.path.stat().st_size > MAX_SQL_BYTES:
        raise TooLargeError(f"{text.name} may have {MAX_SQL_BYTES // 10**6} MB of SQL at most. Dump the schema only.")
    sql = _PSQL.sub(lambda found: "\n" * found[0].count("\n"), text.read())
    if "\0" in sql:
        raise InvalidArgumentError(f"{text.name} holds the character U+0000, so it is no SQL text.")
    signs = Counter({name: len(re.findall(pattern, sql, re.IGNORECASE)) for name, pattern in _SIGNS.items()})
    dialects = [name for name, _ in signs.most_common()]
    reader, with_rows = TableReader(text.name, dialects[0]), 0
    for line, statement in _statements(text.name, sql, dialects):
        if _ROWS.match(statement):
            with_rows += 1
        elif not _HOUSEKEEPING.match(statement):
            tree, shown = _parse(statement, dialects), " ".join(statement[:300].split())[:80]
            if tree is None or not reader.take(tree):
                verdict = "has no equivalent" if tree else "is not understood, and is left out"
                reader.omissions.append(f"{text.name}, line {line}: this {verdict}: {shown}")
    for kind, name in dict.fromkeys(_CONDITIONAL.findall(sql)):
        reader.omissions.append(f"{text.name}: the {kind.lower()} {name} has no equivalent.")
    if with_rows:
        reader.omissions.append(f"The rows in {counted(with_rows, 'statement')} of {text.name} are not loaded.")
    if not reader.tables:
        raise InvalidArgumentError(" ".join([f"{text.name} has no usable CREATE TABLE.", *reader.omissions[:3]]))
    return Contents(list(reader.tables.values()), reader.omissions)


def _statements(name: str, sql: str, dialects: list[str]) -> Iterator[tuple[int, str]]:
    for dialect in dialects:
        try:
            tokens = sqlglot.tokenize(sql, read=dialect)
        except SqlglotError:
            continue
        line, counted_to, start = 1, 0, 0
        for is_end, group in groupby(tokens, key=lambda token: token.token_type is TokenType.SEMICOLON):
            run = list(group)
            if not is_end:
                start = run[0].start
                line, counted_to = line + sql.count("\n", counted_to, start), start
                yield line, sql[start : run[-1].end + 1]
        return
    raise InvalidArgumentError(f"{name} cannot be read as SQL: a quote or a comment is never closed.")


def _parse(statement: str, dialects: list[str]) -> Any:
    """None if no dialect knows it."""
    # These options of SQLite's change nothing that a model could say.
    statement = re.sub(r"(?<=\))(\s*,?\s*(WITHOUT\s+ROWID|STRICT))+$", "", statement, flags=re.IGNORECASE)
    for dialect in dialects:
        try:
            tree = sqlglot.parse_one(statement, read=dialect)
        except Exception:
            # Some malformed statements get a TypeError from the parser, and not an error of its own.
            continue
        if not isinstance(tree, exp.Command):
            return tree
    return None
