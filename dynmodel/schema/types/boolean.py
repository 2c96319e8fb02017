"""Yes or no."""

from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from dynmodel.schema.parsing import parse_boolean
from dynmodel.schema.types.definition import (
    EQUALITY_LOOKUPS,
    UNCHANGED,
    AttributeType,
    ExportFormat,
    ImportFormat,
    Spelling,
    as_it_is,
    as_json_text,
)


def _from_zero_or_one(value: Any, source: AttributeType, text: str) -> tuple[bool, bool] | None:
    return (bool(value), True) if source.is_number and value in (0, 1) else None


BOOLEAN = AttributeType(
    name="boolean",
    label=_("Yes or no"),
    advice='make it required with a default, unless "unknown" is a real answer.',
    parse=parse_boolean,
    json_schema={"type": "boolean"},
    formula_kind="boolean",
    field=models.BooleanField,
    host_field=models.BooleanField,
    log_spelling=UNCHANGED,
    original_spelling=Spelling(str, "True".__eq__),
    convert=_from_zero_or_one,
    lookups=EQUALITY_LOOKUPS,
    is_categorical=True,
    admin_lookups=("exact", "isnull"),
    import_format=ImportFormat(notation="yes_or_no"),
    export_format=ExportFormat(csv=as_json_text, xlsx=as_it_is),
)
