"""Dates and times: ISO 8601, in any order, with month names, and as Excel's serial numbers."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from anyascii import anyascii

from dynmodel.schema.notation.formats import DateOrder
from dynmodel.schema.notation.headers import latest_day
from dynmodel.schema.notation.zones import ZONE, UnsureZoneError, read_zone

#: English, German, French, Spanish, Italian, Portuguese and Dutch. Any start of three letters or more will do.
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
_CLOCK = r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,9}))?)?| ?(?=[ap]))"
_HALF = r"(?: ?(?P<half>[ap])\.?m\.?)?"
_TIME = re.compile(_CLOCK + _HALF)
_ENDING = re.compile(rf"(?:,? |(?<=\d)t| at ){_CLOCK}{_HALF}(?: ?{ZONE})?$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)")
_IN_FIGURES = re.compile(r"(\d\d?)([-/]|\. ?)(\d\d?)\2(\d{4}|\d\d?)")
_DAY, _NAME, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<month>[a-z]{3,10})", r"(?P<year>\d{4}|\d\d)"
_GAP = r"(?:[-/., ]{0,2}| de | of )"
_NAMED = (
    re.compile(f"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}"),
    re.compile(f"{_NAME}{_GAP}{_DAY}[-/., ]{{1,2}}{_YEAR}"),
    re.compile(rf"(?P<year>\d{{4}}){_GAP}{_NAME}{_GAP}{_DAY}"),
)
#: From 1927 to 2173. Other numbers are too likely to be something else.
SERIAL = re.compile(r"[1-9][0-9]{4}(?:[.,][0-9]+)?")
#: Programs write this with the year first as often as last. It may also be a part number or a bank's sort code.
DASHED = re.compile(r"\s*\d\d-\d\d-\d\d(?!\d)")
_MAY_BE_IN_FIGURES = re.compile(r"(?<!\d)\d\d?[-/.]\s*\d\d?[-/.]")
_EXAMPLES = {"dmy": "30/01/2031", "mdy": "01/30/2031", "ymd": "31-01-30"}
_EXCEL_EPOCH = datetime.fromisoformat("1899-12-30")


def _plain(cell: str) -> str:
    text = cell if cell.isascii() else anyascii(unicodedata.normalize("NFKC", cell))
    return " ".join(text[:100].lower().split())


def depends_on_order(cell: str) -> bool:
    """A quick test, which is never wrong when it says no."""
    return not cell.isascii() or bool(_MAY_BE_IN_FIGURES.search(cell, endpos=200))


def usual_orders(cells: Iterable[str]) -> tuple[DateOrder, ...]:
    """The orders to reckon with, unless somebody says that the year comes first."""
    return ("dmy", "mdy", "ymd") if any(map(DASHED.match, cells)) else ("dmy", "mdy")


def read_moment(cell: str, order: DateOrder, latest: date | None = None) -> datetime:
    """It has a time zone only if the cell does. A year of two digits gives no day after `latest`. Raises ValueError."""
    text = _plain(cell)
    if SERIAL.fullmatch(text):
        return _EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    ending = _ENDING.search(text)
    try:
        year, month, day = _calendar_day(_WEEKDAY.sub("", text[: ending.start()] if ending else text), order)
        if len(year) == 2:
            year = _full_year(int(year), int(month), int(day), latest or latest_day())
        moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}")
        if ending is None:
            return moment
        if ending["zone"] and not ending["second"] and re.search(r"(?<![\dt])\d\d?:\d\d-[\d:]+$", text):
            raise ValueError  # 10:00-11:00 is a span of time, and no zone.
        return datetime.combine(moment, _clock_time(ending), read_zone(ending["zone"]) if ending["zone"] else None)
    except UnsureZoneError:
        raise
    except (ValueError, KeyError):
        raise ValueError(f"Expected a date, such as 2031-01-30 or {_EXAMPLES[order]}.") from None


def _full_year(year: int, month: int, day: int, latest: date) -> str:
    year += latest.year // 100 * 100
    return str(year - 100 if (year, month, day) > (latest.year, latest.month, latest.day) else year)


def _calendar_day(text: str, order: DateOrder) -> tuple[str, str, str]:
    if found := _YEAR_FIRST.fullmatch(text):
        return found[1], found[3], found[4]
    # 1.2.10 is a version number.
    if (found := _IN_FIGURES.fullmatch(text)) and (found[2] != "." or len(text) >= 8):
        parts = dict(zip(order, (found[1], found[3], found[4]), strict=True))
        return parts["y"], parts["m"], parts["d"]
    for pattern in _NAMED:
        if found := pattern.fullmatch(text):
            return found["year"], str(_MONTHS[found["month"]]), found["day"]
    raise ValueError


def _clock_time(found: re.Match[str]) -> time:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (found["half"] == "p")
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0), int(f"{found['part'] or '':0<6}"[:6]))


def read_time(cell: str) -> time:
    with suppress(ValueError):
        if found := _TIME.fullmatch(_plain(cell)):
            return _clock_time(found)
    raise ValueError("Expected a time, such as 14:30 or 2:30 PM.")


def unsure_zone(cell: str) -> str | None:
    """The refusal, if only the name of its zone keeps this cell from being a moment."""
    for order in usual_orders([cell]):
        with suppress(ValueError):
            try:
                read_moment(cell, order)
            except UnsureZoneError as error:
                return str(error)
    return None


def has_short_year(cell: str) -> bool:
    """Of a cell that is a date."""
    return not re.search(r"(?<!\d)\d{4}(?!\d)", _ENDING.sub("", _plain(cell)))


def has_time(moment: datetime) -> bool:
    return bool(moment.hour or moment.minute or moment.second or moment.microsecond or moment.tzinfo)
