"""Readers of single values. Each takes a JSON value or a text, and raises ValueError with what it expected."""

import math
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import EmailValidator, URLValidator

MAX_JSON_DEPTH = 32
#: Python itself reads no longer one.
MAX_JSON_DIGITS = 4_300
MAX_NUMBER_LENGTH = 400
INTEGER_RANGE = range(-(2**63), 2**63)

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]+")
INTEGER_LIMIT = f"Expected a whole number that fits in 64 bits: from {INTEGER_RANGE[0]:,} to {INTEGER_RANGE[-1]:,}."
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def storable(text: str) -> str:
    """Refuses the characters that PostgreSQL or UTF-8 cannot hold."""
    if found := _UNSTORABLE.search(text):
        raise ValueError(f"Text cannot hold the character U+{ord(found[0]):04X}.")
    return text


def parse_text(raw: Any) -> str:
    if isinstance(raw, bool) or not isinstance(raw, str | int | float | Decimal):
        raise ValueError("Expected text.")
    return storable(str(raw))


def parse_email(raw: Any) -> str:
    return _validated(raw, EmailValidator(), "Expected an email address.")


def parse_url(raw: Any) -> str:
    return _validated(raw, URLValidator(), "Expected a full URL, such as https://example.com/page.")


def _validated(raw: Any, validator: EmailValidator | URLValidator, expected: str) -> str:
    text = parse_text(raw).strip()
    try:
        validator(text)
    except ValidationError:
        raise ValueError(expected) from None
    return text


def parse_decimal(raw: Any) -> Decimal:
    text = str(raw).strip() if isinstance(raw, str | int | float | Decimal) else ""
    if len(text) > MAX_NUMBER_LENGTH:
        raise ValueError(f"Expected a number of {MAX_NUMBER_LENGTH} characters at most.")
    try:
        if _NUMBER.fullmatch(text):
            # A database would not keep the sign of -0.
            return Decimal(text) or Decimal(0)
    except InvalidOperation:
        pass
    raise ValueError("Expected a number, with a point before any decimal places.")


def parse_integer(raw: Any) -> int:
    try:
        number = parse_decimal(raw)
    except ValueError:
        raise ValueError(INTEGER_LIMIT if is_whole_number(raw) else "Expected a whole number.") from None
    if number != number.to_integral_value():
        raise ValueError("Expected a whole number.")
    if int(number) not in INTEGER_RANGE:
        raise ValueError(INTEGER_LIMIT)
    return int(number)


def is_whole_number(raw: Any) -> bool:
    """Of any length."""
    return type(raw) is int or (isinstance(raw, str) and bool(_WHOLE_NUMBER.fullmatch(raw.strip())))


def parse_json_integer(text: str) -> int:
    """For `json.loads`, whose own refusal tells the sender to change a setting of Python's."""
    if len(text.lstrip("-")) > MAX_JSON_DIGITS:
        raise ValueError(
            f"A number in JSON may have {MAX_JSON_DIGITS:,} digits at most, and an integer attribute takes 64 bits."
        )
    return int(text)


def parse_float(raw: Any) -> float:
    number = float(parse_decimal(raw))
    if not math.isfinite(number):
        raise ValueError("The number is too large.")
    return number


def parse_boolean(raw: Any) -> bool:
    try:
        return _BOOLEANS[str(raw).strip().lower()]
    except KeyError:
        raise ValueError("Expected true or false.") from None


def parse_date(raw: Any) -> date:
    try:
        return date.fromisoformat(str(raw).strip())
    except ValueError:
        raise ValueError("Expected a date, such as 2031-01-30.") from None


def parse_time(raw: Any) -> time:
    try:
        value = time.fromisoformat(str(raw).strip())
        if value.tzinfo is None and ":" in str(raw):
            return value
    except ValueError:
        pass
    raise ValueError("Expected a time with no time zone, such as 14:30:00.")


def parse_datetime(raw: Any) -> datetime:
    try:
        value = datetime.fromisoformat(str(raw).strip())
        return value.replace(tzinfo=UTC) if value.tzinfo is None else value.astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError("Expected a date and time, such as 2031-01-30T14:30:00Z.") from None


def parse_uuid(raw: Any) -> UUID:
    try:
        return UUID(str(raw).strip())
    except ValueError:
        raise ValueError("Expected a UUID.") from None


def parse_json(raw: Any, depth: int = 0) -> Any:
    if depth > MAX_JSON_DEPTH:
        raise ValueError(f"JSON may be nested {MAX_JSON_DEPTH} levels deep at most.")
    match raw:
        case None | bool() | int():
            return raw
        case str():
            return storable(raw)
        case float() | Decimal():
            return parse_float(raw)
        case list():
            return [parse_json(item, depth + 1) for item in raw]
        case dict():
            return {parse_text(key): parse_json(item, depth + 1) for key, item in raw.items()}
    raise ValueError("Expected a JSON value.")
