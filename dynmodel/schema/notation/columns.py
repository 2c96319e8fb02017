"""The parser of each notation that an attribute type can name. It reads a column's cells a batch at a time."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from functools import partial
from typing import Any, get_args

from dynmodel.conf import installation_zone
from dynmodel.schema import parsing
from dynmodel.schema.clock import from_wall_time
from dynmodel.schema.notation.booleans import BOOLEANS, read_boolean
from dynmodel.schema.notation.dates import has_time, read_moment, read_time, usual_orders
from dynmodel.schema.notation.formats import ColumnNotation, DateOrder, DecimalMark, Notation, Verbatim
from dynmodel.schema.notation.headers import latest_day
from dynmodel.schema.notation.numbers import read_number
from dynmodel.schema.types import TYPES, TypeName
from dynmodel.schema.types.numbers import PLAIN_WHOLE_NUMBER

#: These mean "no value" in a column of any type but text.
EMPTY_MARKS = frozenset(
    {"na", "n/a", "null", "none", "nan", "nil", "\\n", "-", "--", "\u2013", "\u2014"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)

#: The values, with None for an empty or a refused cell, and the reason for each refusal by position.
Parsed = tuple[list[Any], dict[int, str]]


@dataclass(frozen=True)
class Parser:
    #: Reads one filled cell, or raises ValueError.
    read: Callable[[str], Any]
    #: The commonest spelling, and a quicker function that gives the same as `read` for it.
    plain: str | None = None
    read_plain: Callable[[str], Any] = str
    takes_marks: bool = True
    #: What an empty cell means.
    blank: Any = None

    def is_plain(self, cells: Sequence[str]) -> bool:
        """One match over the whole batch is many times quicker than one for each cell."""
        if self.plain is None:
            return False
        joined = "\n".join(cells) + "\n"
        return joined.count("\n") == len(cells) and bool(re.fullmatch(f"(?:(?:{self.plain})?\n)*+", joined))

    def parse(self, cells: Sequence[str]) -> Parsed:
        if self.is_plain(cells):
            with suppress(ValueError, OverflowError):
                read = self.read_plain
                return [read(cell) if cell else self.blank for cell in cells], {}
        values: list[Any] = []
        known: dict[tuple[type, str], Any] = {}
        refusals = {}
        for at, cell in enumerate(cells):
            if (key := (type(cell), cell)) not in known:
                try:
                    known[key] = self.read(cell) if cell else self.blank
                except (ValueError, OverflowError) as error:
                    if not (self.takes_marks and cell.strip().lower() in EMPTY_MARKS):
                        refusals[at] = str(error)
            values.append(known.get(key))
        return values, refusals

    def then(self, finish: Callable[[Any], Any]) -> "Parser":
        read, read_plain = self.read, self.read_plain
        return Parser(lambda cell: finish(read(cell)), self.plain, lambda cell: finish(read_plain(cell)))


class OpenFormatError(ValueError):
    """The cell can be read, but only once its column has a format."""


def _either_way(read: Callable[[str, Any], Any], ways: Sequence[str], what: str, cell: str) -> Any:
    results, refusals = [], []
    for way in ways:
        try:
            results.append(read(cell, way))
        except ValueError as error:
            refusals.append(error)
    if not results:
        raise refusals[0]
    if refusals or len(set(results)) > 1:
        raise OpenFormatError(f"Its meaning depends on the {what}, which this column does not show. Choose one.")
    return results[0]


def number_parser(mark: DecimalMark | None) -> Parser:
    if mark is None:
        return Parser(
            partial(_either_way, read_number, get_args(DecimalMark), "decimal mark"), PLAIN_WHOLE_NUMBER, Decimal
        )
    plain = rf"(?:{PLAIN_WHOLE_NUMBER}|-0(?=\.0*[1-9]))(?:\.[0-9]{{1,30}})?" if mark == "point" else PLAIN_WHOLE_NUMBER
    return Parser(partial(read_number, mark=mark), plain, Decimal)


def moment_parser(order: DateOrder | None, latest: date | None = None) -> Parser:
    clock = r"[T ](?:[01][0-9]|2[0-3]):[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?(?:Z|[+-][0-9]{2}:[0-9]{2})?"
    in_order = partial(read_moment, latest=latest or latest_day())

    def read(cell: str) -> Any:
        return in_order(cell, order) if order else _either_way(in_order, usual_orders([cell]), "date order", cell)

    return Parser(read, rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:{clock})?", datetime.fromisoformat)


def _day(moment: datetime) -> date:
    if has_time(moment) and has_time(moment.replace(tzinfo=None)):
        raise ValueError("Expected a date with no time of day.")
    return moment.date()


def in_utc(zone: tzinfo, moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else from_wall_time(moment, zone)


def _read_json(cell: str) -> Any:
    if not isinstance(cell, Verbatim):
        try:
            return parsing.parse_json(json.loads(cell))
        except RecursionError:
            raise ValueError("The JSON is nested too deeply.") from None
        except json.JSONDecodeError:
            if cell.startswith(("[", "{")):
                raise ValueError("Expected valid JSON.") from None
    return parsing.parse_text(cell)


def parser_for(type_name: TypeName, notation: Notation) -> Parser:
    """An enum value or a link is read as text, for the caller to look up."""
    definition = TYPES[type_name]
    cells = definition.import_format
    column = notation if isinstance(notation, ColumnNotation) else ColumnNotation()
    match cells.notation:
        case "exact":
            return Parser(definition.parse, cells.plain, cells.read_plain)
        case "text":
            return Parser(parsing.parse_text, r"[^\n\x00\ud800-\udfff]++", takes_marks=False)
        case "number":
            numbers = number_parser(notation.decimal_mark)
            return Parser(numbers.then(definition.parse).read, cells.plain or numbers.plain, cells.read_plain)
        case "yes_or_no":
            return Parser(
                read_boolean, "true|false|yes|no|0|1", BOOLEANS.__getitem__, blank=False if column.has_ticks else None
            )
        case "day":
            return moment_parser(notation.date_order, column.latest).then(_day)
        case "time_of_day":
            return Parser(read_time)
        case "moment":
            return moment_parser(notation.date_order, column.latest).then(partial(in_utc, installation_zone()))
        case "json":
            return Parser(_read_json, takes_marks=False)
