"""How a type change reads the texts of a column: as an import would, and all of them in one format."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any, get_args

from dynmodel.schema.notation.booleans import read_boolean
from dynmodel.schema.notation.columns import in_utc, moment_parser, number_parser
from dynmodel.schema.notation.dates import DASHED, depends_on_order, read_moment, read_time
from dynmodel.schema.notation.formats import ColumnNotation, DateOrder, DecimalMark, best_ways
from dynmodel.schema.notation.numbers import read_number
from dynmodel.schema.parsing import parse_decimal
from dynmodel.schema.types.definition import AttributeType

_number_parser, _moment_parser = lru_cache(number_parser), lru_cache(moment_parser)


def format_option(definition: AttributeType) -> str | None:
    """The key of an attribute, and of a notation, that says how texts are read as this type."""
    return next((key for key in ("date_order", "decimal_mark") if key in definition.options), None)


def fitting_ways(option: str, texts: Iterable[tuple[str, int]]) -> tuple[str, ...]:
    """The formats that fit the most records. Each text comes with the number of records that have it."""
    misfits, is_dashed = Counter[str](), False
    read: Any = read_number if option == "decimal_mark" else read_moment
    ways = get_args(DecimalMark if option == "decimal_mark" else DateOrder)
    for text, count in texts:
        if option == "date_order" and not depends_on_order(text):
            continue
        is_dashed = is_dashed or bool(DASHED.match(text))
        for way in ways:
            try:
                read(text, way)
            except (ValueError, OverflowError):
                misfits[way] += count
    return best_ways({way: misfits[way] for way in ways if is_dashed or way != "ymd"})


def settled_by(notation: ColumnNotation, definition: AttributeType, text: Any) -> ColumnNotation:
    """For a value that is converted on its own. If the format is open, the value itself may show it."""
    option = format_option(definition)
    if option is None or getattr(notation, option) or not isinstance(text, str):
        return notation
    ways = fitting_ways(option, [(text, 1)])
    return notation.model_copy(update={option: ways[0]}) if len(ways) == 1 else notation


def read_stored_number(text: str, notation: ColumnNotation) -> Any:
    """Raises ValueError. What the API reads stays that number, unless the column has decimal commas."""
    if notation.decimal_mark != "comma" or "." not in text:
        with suppress(ValueError):
            return parse_decimal(text)
    return _number_parser(notation.decimal_mark).read(text)


def read_stored_moment(text: str, notation: ColumnNotation, zone: tzinfo) -> datetime:
    """In UTC. Raises ValueError, also for a time that the clocks of `zone` skip or repeat."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = _moment_parser(notation.date_order, notation.latest).read(text)
    return in_utc(zone, moment)


def respelled(text: str, definition: AttributeType, notation: ColumnNotation) -> str:
    """A boolean, a date, a time or a moment that a person wrote, as the API would spell it. Raises ValueError."""
    match definition.import_format.notation:
        case "yes_or_no":
            return str(read_boolean(text))
        case "time_of_day":
            return read_time(text).isoformat()
        case "day" | "moment":
            moment: datetime = _moment_parser(notation.date_order, notation.latest).read(text)
            return moment.isoformat()
    raise ValueError
