"""What a screen or a message calls a record, for one user."""

from collections.abc import Collection
from typing import Any

from django.db.models import Max
from django.utils.text import Truncator

from dynmodel.records.access import Access
from dynmodel.records.changelog.encoding import decode
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.changelog.visibility import RowVisibility
from dynmodel.records.models import Change
from dynmodel.records.tables import StoredTable, batched
from dynmodel.records.wording.values import compose_name
from dynmodel.schema.clock import in_active_zone
from dynmodel.schema.conversions import Fidelity
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record

MAX_LENGTH = 100


def record_name(access: Access, record: Record) -> str:
    """Such as "Ada Lovelace" or "Invoice 98". It takes no query for a record from `Access.named_rows`."""
    return access.name_of(record)


def record_names(access: Access, entity_class: EntityClass, keys: Collection[int]) -> dict[int, str]:
    """A name for each id, cut short for a message. A deleted record has the name that it last had."""
    values = _values(access, entity_class, access.name_fields(entity_class), keys)
    return {key: Truncator(compose_name(entity_class, key, values.get(key, {}))).chars(MAX_LENGTH) for key in keys}


def display_texts(access: Access, entity_class: EntityClass, keys: Collection[int]) -> dict[int, str]:
    """For each id, the display value as text, or else "Customer 7". Unlike a name, `keys_named` can find it again."""
    texts = {key: compose_name(entity_class, key, {}) for key in keys}
    if (display := entity_class.display) and access.may_see_display(entity_class):
        labels = dict(display.field.flatchoices)
        for key, values in _values(access, entity_class, [display], keys).items():
            if (value := values[display]) not in (None, ""):
                texts[key] = str(labels.get(value, in_active_zone(value)))
    return texts


def keys_named(access: Access, entity_class: EntityClass, name: str) -> list[int]:
    """The ids of up to two records whose display value is this text."""
    display = entity_class.display
    if not (display and display.attribute.definition.is_text and access.may_see_display(entity_class)):
        return []
    return list(access.rows(entity_class).filter(**{display.name: name}).values_list("pk", flat=True)[:2])


def _values(
    access: Access, entity_class: EntityClass, fields: list[AttributeField], keys: Collection[int]
) -> dict[int, dict[AttributeField, Any]]:
    values: dict[int, dict[AttributeField, Any]] = {}
    for batch in batched(keys) if fields else ():
        rows = access.rows(entity_class).filter(pk__in=batch).values_list("pk", *(each.name for each in fields))
        values |= {key: dict(zip(fields, row, strict=True)) for key, *row in rows}
        if (stored := [each for each in fields if each.is_column]) and (gone := set(batch) - values.keys()):
            values |= _last_values(access, entity_class, stored, gone)
    return values


def _last_values(
    access: Access, entity_class: EntityClass, fields: list[AttributeField], keys: Collection[int]
) -> dict[int, dict[AttributeField, Any]]:
    table, shapes = StoredTable.of(entity_class), ShapeReader(access.state)
    found: dict[int, dict[AttributeField, Any]] = {}
    deletes = Change.objects.filter(entity=entity_class.entity.uid, record_id__in=keys, action=Change.Action.DELETE)
    deletes = deletes.filter(RowVisibility.of(access).of_known_record(entity_class))
    for change in Change.objects.filter(id__in=deletes.values("record_id").annotate(last=Max("id")).values("last")):
        for each in fields:
            uid = each.attribute.uid
            logged, then = change.before.get(uid), shapes[change.shape_set_id].get(uid)
            if logged is not None and then is not None and change.record_id is not None:
                value, fidelity = shapes.converted(logged, then, table.shapes[uid], shapes.notation(change, uid))
                is_exact = fidelity is Fidelity.EXACT
                found.setdefault(change.record_id, {})[each] = (
                    table.python_value(table.fields[uid], value) if is_exact else then.dump(decode(logged, then))
                )
    return found
