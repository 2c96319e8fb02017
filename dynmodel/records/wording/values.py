"""A value as a person reads it, in the active language and zone."""

import json
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from django.utils.formats import date_format, number_format
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.schema.clock import in_active_zone, moment_text, time_text
from dynmodel.schema.names import words_of
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

#: A whole number whose name has one of these words counts nothing, so its digits are not grouped.
_IDENTIFIERS = frozenset({"id", "number", "no", "nr", "code", "year", "zip", "postcode", "phone", "sku", "isbn"})
#: Below this a whole number may be a year, whatever it is called.
_SMALLEST_GROUPED = 10_000


def format_value(field: AttributeField, value: Any) -> str:
    """Plain text for a value of any type but a link, with its unit. It is empty for an empty value."""
    attribute = field.attribute
    if value is None:
        return ""
    if attribute.type == "json":
        return json.dumps(value, ensure_ascii=False)
    if attribute.type == "enum":
        return str(dict(field.field.flatchoices).get(value, value))
    if attribute.type == "file":
        return str(field.layout.shape(attribute).dump(str(value))) if value else ""
    if attribute.definition.is_number and isinstance(value, int | float | Decimal):
        places = field.field.decimal_places if attribute.definition.has_precision else None
        digits = number_format(value, places, force_grouping=True) if _is_quantity(field, value) else str(value)
        return f"{digits} {attribute.unit}" if attribute.unit else digits
    return plain_text(value)


def compose_name(entity_class: EntityClass, key: int | None, values: Mapping[AttributeField, Any]) -> str:
    """A record's name, from the values of those of its `name_fields` that the reader may see."""
    is_number = entity_class.naming.is_number
    parts = (
        str(value) if is_number else format_value(each, value) for each, value in values.items() if value is not None
    )
    name = " ".join(filter(None, map(str.strip, parts)))
    if name and not is_number:
        return name
    # Among numbered records, a bare id would read as another record's number.
    return f"{capfirst(entity_class.model._meta.verbose_name)} {name or (f'#{key}' if is_number else key)}"


def _is_quantity(field: AttributeField, number: Any) -> bool:
    if not isinstance(number, int) or field.attribute.unit:
        return True
    is_identifier = field.attribute.unique or not _IDENTIFIERS.isdisjoint(words_of(field.attribute.name.lower()))
    return abs(number) >= _SMALLEST_GROUPED and not is_identifier


def plain_text(value: Any) -> str:
    """For a value that belongs to no attribute, such as a formula's result."""
    match value:
        case bool():
            return _("Yes") if value else _("No")
        case datetime():
            local = in_active_zone(value)
            # Many systems store a day as its first moment.
            return date_format(local) if local.time() == time() else moment_text(value)
        case date():
            return date_format(value)
        case time():
            return time_text(value)
    return str(value)
