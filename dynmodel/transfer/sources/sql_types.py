"""From the types and defaults of SQL to those of attributes."""

import re
from typing import Any

_TYPES = {
    "boolean": r"bool(ean)?|bit",
    "integer": r"u?(tiny|small|medium|big)?(int(eger)?|serial)[248]?|unsigned big int|year",
    "decimal": r"u?(decimal|numeric|dec|number|money)",
    "float": r"u?(real|float[48]?|double( precision)?)",
    "string": r"(n|var|nvar|bp)?char(acter)?2?( varying)?|(varying|native) character|string",
    "text": r"(tiny|medium|long|n|ci)?text|clob",
    "datetime": r"(small)?datetime2?|timestamp(n?tz|ltz)?( with(out)? time zone)?",
    "date": r"date",
    "time": r"time( without time zone)?",
    "uuid": r"uuid|uniqueidentifier",
    "json": r"jsonb?",
    "file": r"(tiny|medium|long)?blob|bytea|(var)?binary|image",
}
_NOW = re.compile(r"(current_timestamp|now|localtimestamp)(\(\d?\))?|datetime\('now'\)", re.IGNORECASE)
_TODAY = re.compile(r"(current_date|curdate)(\(\))?|date\('now'\)", re.IGNORECASE)
_LITERAL = re.compile(r"'((?:[^']|'')*)'|(-?[0-9.]+|true|false)", re.IGNORECASE)


def attribute_keys(sql_type: str) -> dict[str, Any]:
    """Empty for a type that has no equivalent."""
    text = sql_type.lower().strip()
    sizes = [int(size) for size in re.findall(r"[(,]\s*([0-9]{1,9})", text)]
    base = " ".join(re.sub(r"\(.*?\)|\b(unsigned|signed|zerofill)\b(?! big)", " ", text).split())
    kind = next((name for name, pattern in _TYPES.items() if re.fullmatch(pattern, base)), None)
    if kind is None or (base == "bit" and sizes not in ([], [1])):
        return {}
    if (base, sizes) == ("tinyint", [1]):
        return {"type": "boolean"}
    if kind == "string":
        return {"type": "string", "length": sizes[0]} if sizes and 0 < sizes[0] <= 10**7 else {"type": "text"}
    if kind == "decimal" and sizes and sizes[0]:
        digits = min(sizes[0], 38)
        return {"type": "decimal", "digits": digits, "places": min(sizes[1] if len(sizes) > 1 else 0, digits)}
    return {"type": kind}


def default_keys(sql: str, type_name: str) -> dict[str, Any] | None:
    """None for a default that has no equivalent."""
    text = sql.strip()
    while text.startswith("(") and text.endswith(")"):
        text = text[1:-1].strip()
    if text.lower() in ("null", "''"):
        return {}
    if literal := _LITERAL.fullmatch(text):
        return {"default": literal[2] or literal[1].replace("''", "'")}
    if type_name in ("date", "datetime") and (_NOW.fullmatch(text) or _TODAY.fullmatch(text)):
        return {"default_formula": "today()" if type_name == "date" else "now()"}
    return None
