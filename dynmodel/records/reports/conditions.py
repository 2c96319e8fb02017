"""The formulas that select the records behind a figure."""

import re
from datetime import date, time
from decimal import Decimal
from typing import Any

from dynmodel.schema.formulas.summaries import Column
from dynmodel.schema.formulas.syntax import Application, Literal, NamePath, parse
from dynmodel.schema.hosts import key_type

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\w+|[()]""")


def equals(column: Column, value: Any) -> str | None:
    """The condition that a `by` has this result. None if the language cannot say it."""
    syntax, subject = parse(column.text), column.text.strip()
    is_operation = isinstance(syntax, Application) and not re.match(rf"(?i){re.escape(syntax.name)}\(", subject)
    if is_operation or isinstance(syntax, Literal) or column.type.kind == "boolean":
        subject = subject if isinstance(syntax, NamePath) else f"({subject})"
    if value is None:
        return f"{subject} is null"
    if column.type.kind == "record" and key_type(str(column.type.target)) != "integer":
        return f"{subject}.id = {_literal(value)}" if isinstance(syntax, NamePath) else None
    return f"{subject} = {_literal(value)}"


def aggregate_parts(column: Column) -> tuple[str, str]:
    """If a value is just one aggregate: the texts of its argument and of its `where`. Either may be empty."""
    syntax, text = parse(column.text), column.text
    if not (column.function and isinstance(syntax, Application)):
        return "", ""
    depth, parts, start = 0, [], 0
    for token in _TOKEN.finditer(text, syntax.start or 0):
        depth += {"(": 1, ")": -1}.get(word := token[0].lower(), 0)
        if (word, depth) in (("where", 1), (")", 0)):
            parts.append(text[start : token.start()].strip())
        if (word, depth) in (("where", 1), ("(", 1)):
            start = token.end()
    return parts[0], "".join(parts[1:])


def _literal(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case Decimal():
            digits = f"{value:f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case int():
            return str(value)
        case date() | time():
            return f"'{value.isoformat()}'"
    return "'{}'".format(str(value).replace("'", "''"))
