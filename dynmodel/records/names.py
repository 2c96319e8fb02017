"""What a message calls a record, for one user."""

from collections.abc import Collection
from typing import Any

from django.db.models import Max
from django.utils.text import Truncator, capfirst

from dynmodel.records.access import Access
from dynmodel.records.changelog.encoding import decode
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.changelog.visibility import RowVisibility
from dynmodel.records.models import Change
from dynmodel.records.tables import StoredTable, batched
from dynmodel.schema.clock import in_active_zone
from dynmodel.schema.conversions import Fidelity
from dynmodel.storage.classes.entity_class import EntityClass


def record_names(access: Access, entity_class: EntityClass, keys: Collection[int]) -> dict[int, str]:
    """A name for each id: the display value, that which a deleted record last had, or else "Customer 7"."""
    names: dict[int, Any] = {}
    if (display := entity_class.display) and access.may_see_names(entity_class):
        for batch in batched(keys):
            names |= access.rows(entity_class).filter(pk__in=batch).values_list("pk", display.name)
            if display.is_column and (gone := [key for key in batch if key not in names]):
                names |= _last_values(access, entity_class, display.attribute.uid, gone)
        labels = dict(display.field.flatchoices)
        shown = {key: labels.get(name, in_active_zone(name)) for key, name in names.items() if name is not None}
        names = {key: Truncator(name).chars(100) for key, name in shown.items()}
    return {key: names.get(key) or f"{capfirst(entity_class.model._meta.verbose_name)} {key}" for key in keys}


def keys_named(access: Access, entity_class: EntityClass, name: str) -> list[int]:
    """The ids of up to two records whose display value is this text."""
    display = entity_class.display
    if not (display and display.attribute.definition.is_text and access.may_see_names(entity_class)):
        return []
    return list(access.rows(entity_class).filter(**{display.name: name}).values_list("pk", flat=True)[:2])


def _last_values(access: Access, entity_class: EntityClass, uid: str, keys: list[int]) -> dict[int, Any]:
    table, shapes, found = StoredTable.of(entity_class), ShapeReader(access.state), {}
    deletes = Change.objects.filter(entity=entity_class.entity.uid, record_id__in=keys, action=Change.Action.DELETE)
    deletes = deletes.filter(RowVisibility.of(access).of_known_record(entity_class))
    for change in Change.objects.filter(id__in=deletes.values("record_id").annotate(last=Max("id")).values("last")):
        logged, then = change.before.get(uid), shapes[change.shape_set_id].get(uid)
        if logged is not None and then is not None and change.record_id is not None:
            value, fidelity = shapes.converted(logged, then, table.shapes[uid])
            is_exact = fidelity is Fidelity.EXACT
            found[change.record_id] = (
                table.python_value(table.fields[uid], value) if is_exact else then.dump(decode(logged, then))
            )
    return found
