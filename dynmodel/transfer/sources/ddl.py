"""SQL DDL. It is parsed, and never run."""

import logging
import re
from collections import Counter

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.schema.names import counted
from dynmodel.transfer.limits import MAX_SQL_BYTES
from dynmodel.transfer.sources.ddl_tables import TableReader
from dynmodel.transfer.sources.encoding import TextFile
from dynmodel.transfer.sources.sql_parsing import CREATE_TABLE, parse, parse_part, parse_table
from dynmodel.transfer.sources.sql_statements import ROUTINE, statements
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
    r"|(CREATE|ALTER)\s+SEQUENCE\b|ALTER\s.{1,200}\sOWNER\s+TO\s",
    re.IGNORECASE,
)
#: `mysqldump` writes these inside comments that only MySQL reads.
_CONDITIONAL = re.compile(r"/\*!\d{5} (?:CREATE )?(VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT) [`\"]?([^\s`\"(]{1,100})")
_DOMAIN = re.compile(r"CREATE\s+DOMAIN\s+((?:\"[^\"]*\"|[\w.])+)\s+(?:AS\b)?", re.IGNORECASE)
#: As in a `DO` block, or after a missing semicolon.
_HIDDEN_TABLE = re.compile(r"\sCREATE\s+TABLE\s[^;(]{1,200}\(", re.IGNORECASE)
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
    lost: list[str] = []
    for line, statement in statements(text.name, sql, dialects):
        place, shown = f"{text.name}, line {line}", " ".join(statement[:400].split())
        if _ROWS.match(statement):
            with_rows += 1
        elif ROUTINE.match(statement):
            reader.omissions.append(f"{place}: this has no equivalent: {shown[:80]}")
        elif domain := _DOMAIN.match(statement):
            reader.take_domain(domain[1], parse_part(f"x {statement[domain.end() :]}", dialects))
        elif CREATE_TABLE.match(statement):
            tree = parse_table(statement, dialects)
            if tree is None or not reader.take(tree):
                lost.append(f"{place}: this table cannot be read, and is left out: {shown[:300]}")
        elif _HIDDEN_TABLE.search(statement):
            lost.append(f"{place}: a table is left out, since it is inside this statement: {shown[:300]}")
        elif not _HOUSEKEEPING.match(statement):
            tree = parse(statement, dialects)
            if tree is None or not reader.take(tree):
                verdict = "has no equivalent" if tree else "is not understood, and is left out"
                reader.omissions.append(f"{place}: this {verdict}: {shown[:80]}")
    for kind, name in dict.fromkeys(_CONDITIONAL.findall(sql)):
        reader.omissions.append(f"{text.name}: the {kind.lower()} {name} has no equivalent.")
    if with_rows:
        reader.omissions.append(f"The rows in {counted(with_rows, 'statement')} of {text.name} are not loaded.")
    if not reader.tables:
        raise InvalidArgumentError(
            " ".join([f"{text.name} has no usable CREATE TABLE.", *[*lost, *reader.omissions][:3]])
        )
    return Contents(list(reader.tables.values()), reader.omissions, lost)
