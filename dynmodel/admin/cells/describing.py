"""What the page's script is told of a list's columns and rows. It knows a column by its attribute's uid."""

from collections.abc import Collection, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from django.utils.formats import get_format
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.edits import fingerprint
from dynmodel.admin.values import format_value
from dynmodel.admin.values.text import linked_records
from dynmodel.records.access import Access
from dynmodel.records.rules.locked import find_locks
from dynmodel.records.tables import StoredTable
from dynmodel.schema.clock import in_active_zone, is_repeated, offset_text
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record

Json = dict[str, Any]

#: Stands for the id where a column's uid is expected.
ID_COLUMN = "id"


def describe_column(field: AttributeField | None, *, is_editable: bool = False, search: str = "") -> Json:
    """`search` is the address that offers a link's records."""
    if field is None:
        return {"uid": ID_COLUMN, "name": ID_COLUMN, "label": _("ID"), "type": "integer", "editable": False}
    attribute = field.attribute
    column: Json = {
        "uid": attribute.uid,
        "name": attribute.name,
        "label": str(capfirst(field.field.verbose_name)),
        "type": attribute.type,
        "editable": is_editable,
        "required": attribute.required,
    }
    if attribute.type == "enum":
        column["choices"] = [
            {"key": each.uid, "name": format_value(field, each.name)} for each in field.rules.choices if is_editable
        ]
    elif attribute.type == "boolean":
        column["choices"] = [{"key": str(each), "name": format_value(field, each)} for each in (True, False)]
    elif attribute.to:
        column |= {"search": search, "target": link_target(field)}
    return column


def link_target(field: AttributeField) -> str:
    """An id that the user has picked counts only while the link still leads there."""
    return str(field.layout.shape(field.attribute).target)


def describe_rows(
    access: Access,
    entity_class: EntityClass,
    fields: Collection[AttributeField],
    records: Sequence[Record],
    *,
    may_change: bool,
) -> dict[int, Json]:
    """By id. The records are from `records_showing`, and the number of queries does not depend on theirs."""
    keys = [record.pk for record in records]
    changeable = access.allowed_among("change", entity_class, keys) if may_change else set()
    locked = find_locks(access.state, access.givens, entity_class, changeable) if changeable else {}
    return {
        record.pk: {
            "editable": record.pk in changeable and record.pk not in locked,
            "locked": record.pk in locked,
            "values": {
                ID_COLUMN: {"text": str(record.pk)},
                **{each.attribute.uid: describe_value(access, each, record) for each in fields},
            },
        }
        for record in records
    }


def describe_value(access: Access, field: AttributeField, record: Record) -> Json:
    """`text` is what the editor starts with and what is copied. `seen` comes back with an edit, to find a conflict."""
    if field.attribute.to:
        keys = linked_keys(access, field, record)
        names = [each.name for each in linked_records(access, field, record)]
        picks = [{"key": str(key), "name": name} for key, name in zip(keys, names, strict=True)]
        return {"text": "; ".join(names), "picks": picks, "seen": seal_value(field, keys)}
    value = getattr(record, field.name)
    described = {"text": editable_text(field, value)}
    return described | {"seen": seal_value(field, value)} if field.is_column else described


def linked_keys(access: Access, field: AttributeField, record: Record) -> list[Any]:
    """The ids of `linked_records`, in the same order."""
    if not field.is_many:
        return [] if (key := getattr(record, field.field.attname)) is None else [key]
    is_limited = access.hides_links(field)
    return [each.pk for each in getattr(record, field.name).all() if not is_limited or access.may_see_record(each)]


def seal_value(field: AttributeField, value: Any) -> str:
    """A fingerprint that outlasts a new name, label or number of places. A link is given as a list of ids."""
    if field.attribute.to:
        return fingerprint(sorted(map(str, value)))
    if isinstance(value, Decimal):
        return fingerprint(_without_trailing_zeros(f"{value:f}"))
    if value is None or value == "":
        return fingerprint(None)
    return fingerprint(StoredTable.of(field.field.model._entity_class).logged(field, value))


def editable_text(field: AttributeField, value: Any) -> str:
    """A spelling that reads back as the same value."""
    if value is None or field.attribute.type == "json":
        return format_value(field, value)
    match value:
        case datetime():
            local = in_active_zone(value)
            if is_repeated(local):
                return f"{local.date()} {local.time().isoformat()}{offset_text(local)}"
            return f"{local.date()} {editable_text(field, local.time())}"
        case date():
            return value.isoformat()
        case time():
            return value.isoformat("auto" if value.second or value.microsecond else "minutes")
        case int() | float() | Decimal() if not isinstance(value, bool):
            digits = f"{value:f}" if isinstance(value, Decimal) else str(value)
            return digits.replace(".", decimal_mark())
    return format_value(field, value)


def decimal_mark() -> str:
    return "," if get_format("DECIMAL_SEPARATOR") == "," else "."


def _without_trailing_zeros(digits: str) -> str:
    return digits.rstrip("0").rstrip(".") if "." in digits else digits
