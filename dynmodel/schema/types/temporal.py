"""Days, times of day and moments."""

from datetime import UTC, date, datetime, time
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from dynmodel.schema.parsing import parse_date, parse_datetime, parse_time
from dynmodel.schema.types.definition import BOUNDED_OPTIONS, AttributeType, ExportFormat, ImportFormat, Spelling

_PERIOD_LOOKUPS = ("gte", "lt", "isnull")


def _iso(value: Any) -> str:
    return str(value.isoformat())


def _iso_utc(value: datetime) -> str:
    return value.astimezone(UTC).isoformat()


def _to_day(value: Any, source: AttributeType, text: str) -> tuple[date, bool]:
    """The day as it is written, which is not always the day in UTC."""
    moment = datetime.fromisoformat(text.strip())
    return moment.date(), moment.time() == time() and not moment.utcoffset()


def _to_time_of_day(value: Any, source: AttributeType, text: str) -> tuple[time, bool] | None:
    return (value.time(), False) if source is DATETIME else None


def _fits_excel(text: str) -> bool:
    """Excel has no earlier dates, takes 1900 for a leap year, and keeps no microseconds."""
    return text >= "1901" and "." not in text


DATE = AttributeType(
    name="date",
    label=_("Date"),
    advice="a day.",
    parse=parse_date,
    dump=_iso,
    json_schema={"type": "string", "format": "date"},
    options=BOUNDED_OPTIONS | {"date_order"},
    formula_kind="date",
    field=models.DateField,
    host_field=models.DateField,
    log_spelling=Spelling(date.isoformat, date.fromisoformat),
    original_spelling=Spelling(str, date.fromisoformat),
    convert=_to_day,
    admin_lookups=_PERIOD_LOOKUPS,
    import_format=ImportFormat(notation="day"),
    export_format=ExportFormat(
        xlsx=lambda text: date.fromisoformat(text) if _fits_excel(text) else text, xlsx_number_format="yyyy-mm-dd"
    ),
)

TIME = AttributeType(
    name="time",
    label=_("Time"),
    advice="a time of day.",
    parse=parse_time,
    dump=_iso,
    # The format `time` would call for a time zone.
    json_schema={
        "type": "string",
        "pattern": r"^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?$",
        "examples": ["14:30"],
    },
    options=BOUNDED_OPTIONS,
    formula_kind="time",
    field=models.TimeField,
    host_field=models.TimeField,
    log_spelling=Spelling(time.isoformat, time.fromisoformat),
    original_spelling=Spelling(str, time.fromisoformat),
    convert=_to_time_of_day,
    import_format=ImportFormat(notation="time_of_day"),
    export_format=ExportFormat(
        xlsx=lambda text: text if "." in text else time.fromisoformat(text), xlsx_number_format="hh:mm:ss"
    ),
)

DATETIME: AttributeType = AttributeType(
    name="datetime",
    label=_("Date and time"),
    advice="a moment.",
    parse=parse_datetime,
    dump=lambda value: _iso_utc(value).replace("+00:00", "Z"),
    json_schema={"type": "string", "format": "date-time"},
    options=BOUNDED_OPTIONS | {"date_order"},
    formula_kind="datetime",
    field=models.DateTimeField,
    host_field=models.DateTimeField,
    name_suffixes=("_0", "_1"),
    log_spelling=Spelling(_iso_utc, datetime.fromisoformat),
    original_spelling=Spelling(str, datetime.fromisoformat),
    admin_lookups=_PERIOD_LOOKUPS,
    import_format=ImportFormat(notation="moment"),
    export_format=ExportFormat(
        xlsx=lambda text: datetime.fromisoformat(text.removesuffix("Z")) if _fits_excel(text) else text,
        # A cell has no zone of its own. This tells it to the reader, and to an import in any installation.
        xlsx_number_format='yyyy-mm-dd hh:mm:ss "UTC"',
    ),
)
