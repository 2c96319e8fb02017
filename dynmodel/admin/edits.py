"""Tells the fields that a user changed from those that only came back with the form.

A browser does not return what it was given: it trims text, rewrites line breaks and drops fractions of seconds. The
record may also have been written since. So a form carries a fingerprint of each value that it showed, and a field that
comes back the same is left alone.
"""

import json
from datetime import UTC, datetime, time
from decimal import Decimal
from hashlib import sha256
from typing import Any

from django.http import HttpRequest

from dynmodel.storage.classes import EntityClass, Record

SHOWN_INPUT = "_shown"


def shown_values(request: HttpRequest, entity_class: EntityClass, record: Any) -> dict[str, str]:
    """By attribute uid: the fingerprints that the form came with, and the record's own for any that it lacks."""
    own = {
        each.attribute.uid: _fingerprint(getattr(record, each.field.attname)) for each in entity_class.fields.values()
    }
    sent = dict(pair.partition(":")[::2] for pair in request.POST.get(SHOWN_INPUT, "").split())
    return {uid: sent.get(uid, fingerprint) for uid, fingerprint in own.items()}


def saving_only_edits(form_class: Any, entity_class: EntityClass, shown: dict[str, str]) -> Any:
    class EditsForm(form_class):  # type: ignore[misc]
        shown_input = " ".join(f"{uid}:{fingerprint}" for uid, fingerprint in shown.items())

        def clean(self) -> None:
            super().clean()
            for each in entity_class.fields.values():
                if _fingerprint(self.cleaned_data.get(each.name)) == shown[each.attribute.uid]:
                    self.cleaned_data.pop(each.name, None)
            self.changed_data = list(self.cleaned_data)

    return EditsForm


def _fingerprint(value: Any) -> str:
    match value:
        case Record():
            value = value.pk
        case str():
            value = value.replace("\r\n", "\n").replace("\r", "\n").strip() or None
        case datetime():
            value = value.astimezone(UTC).replace(microsecond=0)
        case time():
            value = value.replace(microsecond=0)
        case Decimal():
            value = value.as_integer_ratio()
    return sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:16]
