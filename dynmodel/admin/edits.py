"""Tells the fields that a user changed from those that only came back with the form.

A browser does not return what it was given: it trims text, rewrites line breaks and drops fractions of seconds. The
record may also have been written since. So a form carries a fingerprint of each value that it showed, and a field that
comes back the same is left alone.
"""

import json
from collections.abc import Mapping
from datetime import UTC, datetime, time
from decimal import Decimal
from hashlib import sha256
from typing import Any

from django.core.files import File
from django.db.models import Model, QuerySet

from dynmodel.storage.classes.entity_class import AttributeField

SHOWN_INPUT = "_shown"


def read_shown(text: str) -> dict[str, str]:
    """Fingerprints by attribute uid."""
    return dict(pair.rpartition(":")[::2] for pair in text.split())


def write_shown(shown: Mapping[str, str]) -> str:
    return " ".join(f"{uid}:{each}" for uid, each in shown.items())


def is_edited(each: AttributeField, cleaned: Any, shown: str) -> bool:
    if each.attribute.type == "file":
        # With no new upload, the form hands back whichever file the record has now.
        return cleaned is False or (isinstance(cleaned, File) and not getattr(cleaned, "_committed", False))
    return fingerprint(each, cleaned) != shown


def fingerprint(each: AttributeField, value: Any) -> str:
    match value:
        case list() | QuerySet() if each.is_many:
            value = sorted(str(record.pk) for record in value)
        case Model():
            value = value.pk
        case str() if not each.attribute.to:
            value = value.replace("\r\n", "\n").replace("\r", "\n").strip() or None
        case datetime():
            value = value.astimezone(UTC).replace(microsecond=0)
        case time():
            value = value.replace(microsecond=0)
        case Decimal():
            value = value.as_integer_ratio()
    return sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:16]
