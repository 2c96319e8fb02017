"""The values that programs write for each other: UUIDs and JSON."""

import json
import uuid
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from dynmodel.schema.parsing import parse_json, parse_uuid
from dynmodel.schema.types.definition import (
    EQUALITY_LOOKUPS,
    UNCHANGED,
    AttributeType,
    ExportFormat,
    ImportFormat,
    Spelling,
    as_json_text,
)


class JSONField(models.JSONField[Any, Any]):
    # An empty list or object is a value.
    empty_values = (None, "")


UUID = AttributeType(
    name="uuid",
    label=_("UUID"),
    advice="another system's identifier.",
    parse=parse_uuid,
    dump=str,
    json_schema={"type": "string", "format": "uuid"},
    formula_kind="uuid",
    field=models.UUIDField,
    host_field=models.UUIDField,
    log_spelling=Spelling(str, uuid.UUID),
    original_spelling=Spelling(str, uuid.UUID),
    lookups=EQUALITY_LOOKUPS,
)

JSON = AttributeType(
    name="json",
    label=_("JSON"),
    advice="any JSON value.",
    parse=parse_json,
    json_schema={},
    options=frozenset({"default", "fill"}),
    formula_kind="opaque",
    field=JSONField,
    log_spelling=UNCHANGED,
    original_spelling=Spelling(json.dumps, json.loads),
    lookups=("isnull",),
    is_opaque=True,
    is_long=True,
    import_format=ImportFormat(notation="json"),
    export_format=ExportFormat(csv=as_json_text, xlsx=as_json_text),
)
