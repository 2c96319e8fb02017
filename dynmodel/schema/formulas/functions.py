"""What each function and operator takes, and what it means.

These definitions are the reference. SQLite calls them as they are, and `storage.formulas.postgresql` says the same in
SQL. Numbers are exact decimals. Whatever has no result, such as a division by zero, is None.
"""

import calendar
import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from functools import reduce
from typing import Any

from django.utils.timezone import now

from dynmodel.conf import installation_zone
from dynmodel.schema.formulas.tree import Kind

#: Decimal places of a quotient.
QUOTIENT_PLACES = 40
#: Wider than any span of dates or length of text, and within every database's plain integers.
MAX_COUNT = 10**8
MAX_PAD_WIDTH = 100
WHITESPACE = " \t\r\n\u00a0"
NUMBER_PATTERN = r"[+-]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})"

_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)

#: By name: the kinds of the arguments, the kind of the result, and the operation. The checker adds the functions
#: that take any kind: comparisons, `if`, `coalesce`, `concat`, `text` and the rollups.
SIGNATURES: dict[str, list[tuple[tuple[Kind, ...], Kind, str]]] = {
    "+": [
        (("number", "number"), "number", "add"),
        (("date", "number"), "date", "add_days"),
        (("datetime", "number"), "datetime", "add_time"),
    ],
    "-": [
        (("number", "number"), "number", "subtract"),
        (("date", "number"), "date", "subtract_days"),
        (("datetime", "number"), "datetime", "subtract_time"),
        (("date", "date"), "number", "subtract_dates"),
        (("datetime", "datetime"), "number", "subtract_moments"),
    ],
    "*": [(("number", "number"), "number", "multiply")],
    "/": [(("number", "number"), "number", "divide")],
    "%": [(("number", "number"), "number", "remainder")],
    "and": [(("boolean", "boolean"), "boolean", "and")],
    "or": [(("boolean", "boolean"), "boolean", "or")],
    "not": [(("boolean",), "boolean", "not")],
    "round": [(("number",), "number", "round"), (("number", "number"), "number", "round_to")],
    **{name: [(("number",), "number", name)] for name in ("abs", "floor", "ceil")},
    **{name: [(("text",), "text", name)] for name in ("upper", "lower", "trim")},
    **{name: [(("text", "text"), "text", name)] for name in ("before", "after")},
    **{name: [(("text", "number"), "text", name)] for name in ("left", "right")},
    **{name: [(("text", "text"), "boolean", name)] for name in ("contains", "starts_with", "ends_with")},
    "replace": [(("text", "text", "text"), "text", "replace")],
    **{name: [(("text",), "number", name)] for name in ("length", "number")},
    "pad": [(("number", "number"), "text", "pad")],
    "today": [((), "date", "today")],
    "now": [((), "datetime", "now")],
    "date": [(("datetime",), "date", "date"), (("date",), "date", "same")],
    **{name: [(("date",), "number", name)] for name in ("year", "month", "day", "weekday")},
    "add_months": [(("date", "number"), "date", "add_months")],
    **{name: [(("date", "date"), "number", name)] for name in ("days_between", "years_between")},
    "hours_between": [
        (("datetime", "datetime"), "number", "hours_between"),
        (("time", "time"), "number", "hours_between"),
    ],
}

_ACTOR = ("user", "in_group")
#: By the key that holds a formula: the functions that it may use beside the others, whose values the caller supplies.
GIVEN_BY_KEY: dict[str, tuple[str, ...]] = {
    "formula": (),
    "default_formula": (*_ACTOR, "next_number"),
    "fill": ("next_number",),
    "on_save": (*_ACTOR, "old"),
    "rules": (*_ACTOR, "old"),
    "locked": _ACTOR,
    "permissions": _ACTOR,
    "automations": (*_ACTOR, "old"),
    "where": _ACTOR,
}
GIVEN_NAMES = (*_ACTOR, "old", "next_number")

#: Read once for each query, so that all its rows see the same moment.
CLOCKS: dict[str, Callable[[], Any]] = {"today": lambda: _local_date(now()), "now": now}


def _round(number: Decimal, places: int = 0) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-places), context=_EXACT)


def _count(number: Decimal, limit: int = MAX_COUNT) -> int:
    return int(_round(max(Decimal(-limit), min(number, Decimal(limit)))))


def _divide(dividend: Decimal, divisor: Decimal | int) -> Decimal:
    return _round(_EXACT.divide(dividend, divisor), QUOTIENT_PLACES)


def _sum(numbers: Sequence[Decimal]) -> Decimal:
    return reduce(_EXACT.add, numbers)


def _fit(number: Decimal, places: Decimal, lowest: Decimal, highest: Decimal) -> Decimal | None:
    rounded = _round(number, int(places))
    return rounded if lowest <= rounded <= highest else None


def _each_letter(change: Callable[[str], str]) -> Callable[[str], str]:
    # As in PostgreSQL, a letter stays one letter: the capital of ß is ß.
    return lambda text: (
        change(text)
        if text.isascii()
        else "".join(new if len(new := change(letter)) == 1 else letter for letter in text)
    )


def _number(text: str) -> Decimal | None:
    digits = text.strip(WHITESPACE)
    return Decimal(digits) if re.fullmatch(NUMBER_PATTERN, digits) else None


def _number_text(number: Decimal) -> str:
    return f"{(number or Decimal(0)).normalize(_EXACT):f}"


def _local_date(moment: datetime) -> date:
    return moment.astimezone(installation_zone()).date()


def _add_time(moment: datetime, days: Decimal) -> datetime:
    return moment + timedelta(seconds=int(_round(_EXACT.multiply(days, 86400))))


def _add_months(day: date, months: Decimal) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + _count(months), 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _years_between(first: date, last: date) -> Decimal:
    if last < first:
        return -_years_between(last, first)
    return Decimal(last.year - first.year - ((last.month, last.day) < (first.month, first.day)))


def _seconds_between(first: Any, last: Any) -> Decimal:
    if isinstance(first, time):
        first, last = (datetime.combine(date.min, each) for each in (first, last))
    return Decimal((last - first) // timedelta(microseconds=1)).scaleb(-6)


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*values: Any) -> Any:
        if None in values:
            return None
        try:
            result = function(*values)
        except (ArithmeticError, ValueError):
            return None
        return None if result == "" else result

    return call


def _present(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _any(*values: bool | None) -> bool | None:
    return True if True in values else None if None in values else False


def _if(*values: Any) -> Any:
    return next((values[at + 1] for at in range(0, len(values) - 1, 2) if values[at]), values[-1])


#: These give None if any argument is None.
_STRICT: dict[str, Callable[..., Any]] = {
    "add": _EXACT.add,
    "subtract": _EXACT.subtract,
    "multiply": _EXACT.multiply,
    "divide": _divide,
    "remainder": _EXACT.remainder,
    "abs": Decimal.copy_abs,
    "floor": lambda number: number.to_integral_value(ROUND_FLOOR),
    "ceil": lambda number: number.to_integral_value(ROUND_CEILING),
    "round": _round,
    "round_to": lambda number, places: _round(number, _count(places, QUOTIENT_PLACES)),
    "fit": _fit,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "not": operator.not_,
    "same": lambda value: value,
    "upper": _each_letter(str.upper),
    "lower": _each_letter(str.lower),
    "trim": lambda text: text.strip(WHITESPACE),
    "unless_blank": lambda text: text if text.strip(WHITESPACE) else None,
    "before": lambda text, mark: text.partition(mark)[0],
    "after": lambda text, mark: text.partition(mark)[2],
    "left": lambda text, size: text[: max(_count(size), 0)],
    "right": lambda text, size: text[max(len(text) - _count(size), 0) :],
    "contains": operator.contains,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
    "replace": lambda text, old, new: text.replace(old, new) if old else text,
    "length": lambda text: Decimal(len(text)),
    "number": _number,
    "number_text": _number_text,
    "pad": lambda number, width: _number_text(number).zfill(_count(width, MAX_PAD_WIDTH)),
    "boolean_text": lambda value: "true" if value else "false",
    "date_text": date.isoformat,
    "time_text": lambda value: value.isoformat("seconds"),
    "datetime_text": lambda value: value.astimezone(UTC).isoformat("T", "seconds").replace("+00:00", "Z"),
    "uuid_text": str,
    "date": _local_date,
    "year": lambda day: Decimal(day.year),
    "month": lambda day: Decimal(day.month),
    "day": lambda day: Decimal(day.day),
    "weekday": lambda day: Decimal(day.isoweekday()),
    "add_days": lambda day, days: day + timedelta(days=_count(days)),
    "subtract_days": lambda day, days: day - timedelta(days=_count(days)),
    "add_time": _add_time,
    "subtract_time": lambda moment, days: _add_time(moment, days.copy_negate()),
    "add_months": _add_months,
    "subtract_dates": lambda last, first: Decimal((last - first).days),
    "subtract_moments": lambda last, first: _divide(_seconds_between(first, last), 86400),
    "days_between": lambda first, last: Decimal((last - first).days),
    "years_between": _years_between,
    "hours_between": lambda first, last: _divide(_seconds_between(first, last), 3600),
}

OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: _strict(function) for name, function in _STRICT.items()},
    "and": lambda *values: False if False in values else None if None in values else True,
    "or": _any,
    "in": lambda value, *choices: _any(*(None if None in (value, each) else value == each for each in choices)),
    "is_null": lambda *values: values[0] is None,
    # Conditions and their results in turn, then the result for when none holds.
    "if": _if,
    "coalesce": lambda *values: (*_present(values), None)[0],
    "least": lambda *values: min(_present(values), default=None),
    "greatest": lambda *values: max(_present(values), default=None),
    "concat": lambda *texts: "".join(_present(texts)) or None,
}

#: Each takes the values that are not None, of which there is at least one.
ROLLUPS: dict[str, Callable[[list[Any]], Any]] = {
    "count": lambda values: Decimal(len(values)),
    "sum": _sum,
    "avg": lambda values: _divide(_sum(values), len(values)),
    "min": min,
    "max": max,
}
