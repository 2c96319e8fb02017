"""Finding one record."""

from typing import Any

from django.db.models import Model, QuerySet

from dynmodel.errors import NotFoundError
from dynmodel.schema.names import quote
from dynmodel.schema.parsing import INTEGER_RANGE
from dynmodel.storage.classes.entity_class import EntityClass


def is_record_id(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 20 and int(text) in INTEGER_RANGE


def lock_records(records: QuerySet[Any]) -> list[Any]:
    """Nobody else can change them until the transaction ends. Returns the ids of those that still exist."""
    return list(records.order_by("pk").select_for_update(no_key=True, of=["self"]).values_list("pk", flat=True))


def lock_instance(instance: Model) -> bool:
    """As `lock_records`, for one record of an entity or a host model. Returns whether it still exists."""
    return bool(lock_records(type(instance)._base_manager.filter(pk=instance.pk)))


def no_such_record(entity_class: EntityClass, key: int | str) -> NotFoundError:
    return NotFoundError(f"{entity_class.entity.name} has no record {quote(key)}.")


def find_record(records: QuerySet[Any, Any], entity_class: EntityClass, key: int | str) -> Any:
    """Raises NotFoundError, also for a key that is no id at all."""
    for found in records.filter(pk=int(key)) if is_record_id(str(key)) else ():
        return found
    raise no_such_record(entity_class, key)
