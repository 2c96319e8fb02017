"""Whole numbers, exact decimals and floating-point numbers."""

from decimal import Decimal
from functools import partial
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from dynmodel.schema.parsing import parse_decimal, parse_float, parse_integer
from dynmodel.schema.types.definition import (
    BOUNDED_OPTIONS,
    UNCHANGED,
    AttributeType,
    ExportFormat,
    ImportFormat,
    Spelling,
)

DEFAULT_DIGITS = 15
DEFAULT_PLACES = 2
PLAIN_WHOLE_NUMBER = r"0|-?[1-9][0-9]{0,14}"
_EXCEL_DIGITS = 15
_OPTIONS = BOUNDED_OPTIONS | {"unit", "decimal_mark"}


def significant_digits(number: Decimal) -> str:
    return f"{number.copy_abs():e}".partition("e")[0].replace(".", "").strip("0")


def _in_a_sheet(value: Any, *, any_size: bool = False) -> float | str:
    number = Decimal(str(value))
    is_exact = len(significant_digits(number)) <= _EXCEL_DIGITS and (any_size or abs(number) < 10**_EXCEL_DIGITS)
    return float(number) if is_exact else str(value)


INTEGER = AttributeType(
    name="integer",
    label=_("Whole number"),
    advice="a whole number.",
    parse=parse_integer,
    json_schema={"type": "integer", "format": "int64"},
    options=_OPTIONS,
    formula_kind="number",
    field=models.BigIntegerField,
    host_field=models.IntegerField,
    log_spelling=UNCHANGED,
    original_spelling=Spelling(str, int),
    import_format=ImportFormat(notation="number", plain=PLAIN_WHOLE_NUMBER, read_plain=int),
    export_format=ExportFormat(xlsx=_in_a_sheet),
)

DECIMAL = AttributeType(
    name="decimal",
    label=_("Decimal or money"),
    advice=f"money and exact amounts, {DEFAULT_DIGITS} `digits` of which {DEFAULT_PLACES} are `places` unless given.",
    parse=parse_decimal,
    dump="{:f}".format,
    json_schema={"type": "string", "format": "decimal", "pattern": r"^-?[0-9]+(\.[0-9]+)?$", "examples": ["0"]},
    options=_OPTIONS | {"digits", "places"},
    formula_kind="number",
    field=models.DecimalField,
    host_field=models.DecimalField,
    log_spelling=Spelling("{:f}".format, Decimal),
    original_spelling=Spelling(str, Decimal),
    import_format=ImportFormat(notation="number", read_plain=Decimal),
    export_format=ExportFormat(csv=str, xlsx=_in_a_sheet),
)

FLOAT = AttributeType(
    name="float",
    label=_("Measurement"),
    advice="measurements.",
    parse=parse_float,
    json_schema={"type": "number", "format": "double"},
    options=_OPTIONS,
    formula_kind="number",
    field=models.FloatField,
    host_field=models.FloatField,
    # As text, because `jsonb` has no infinity and rewrites exponents.
    log_spelling=Spelling(lambda value: repr(float(value)), float),
    original_spelling=Spelling(str, float),
    import_format=ImportFormat(notation="number", read_plain=float),
    export_format=ExportFormat(xlsx=partial(_in_a_sheet, any_size=True)),
)
