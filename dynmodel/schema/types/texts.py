"""Free text, and the addresses that are checked texts."""

from dataclasses import replace
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from dynmodel.schema.parsing import parse_email, parse_text, parse_url
from dynmodel.schema.types.definition import (
    PLAIN_OPTIONS,
    TEXT_LOOKUPS,
    UNCHANGED,
    AttributeType,
    ImportFormat,
    Spelling,
)

_PLAIN_HOST = r"(?:[a-z0-9]{1,30}(?:-[a-z0-9]{1,30})?\.){1,3}[a-z]{2,20}"


class TextField(models.TextField[str | None, str | None]):
    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        kwargs.setdefault("empty_value", None)
        return super().formfield(*args, **kwargs)


STRING = AttributeType(
    name="string",
    label=_("Short text"),
    advice="one line, up to 255 characters unless `length` is given. Also for phone numbers, postcodes and codes.",
    parse=parse_text,
    json_schema={"type": "string"},
    options=PLAIN_OPTIONS | {"length", "pattern"},
    default_length=255,
    formula_kind="text",
    field=models.CharField,
    host_field=models.CharField,
    log_spelling=UNCHANGED,
    original_spelling=Spelling(str, str),
    is_free_text=True,
    lookups=TEXT_LOOKUPS,
    import_format=ImportFormat(notation="text"),
)

TEXT = replace(
    STRING,
    name="text",
    label=_("Long text"),
    advice="long text.",
    default_length=None,
    field=TextField,
    host_field=models.TextField,
    is_long=True,
)

# These two take addresses in any script, which the plain JSON formats `email` and `uri` do not.
EMAIL = replace(
    STRING,
    name="email",
    label=_("Email address"),
    advice="a checked string.",
    parse=parse_email,
    json_schema={"type": "string", "format": "idn-email", "examples": ["name@example.com"]},
    keeps_json_format=False,
    default_length=254,
    field=models.EmailField,
    host_field=None,
    is_free_text=False,
    import_format=ImportFormat(plain=rf"(?=.{{1,254}}\n)[A-Za-z0-9_+-]++(?:\.[A-Za-z0-9_+-]++)*+@{_PLAIN_HOST}"),
)

URL = replace(
    EMAIL,
    name="url",
    label=_("Web address"),
    parse=parse_url,
    json_schema={"type": "string", "format": "iri", "examples": ["https://example.com/"]},
    default_length=2000,
    field=models.URLField,
    import_format=ImportFormat(plain=rf"https?://{_PLAIN_HOST}(?:/[!-~]{{0,1000}})?"),
)
