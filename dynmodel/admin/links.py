"""Loading the records that links lead to, and naming those that are hidden."""

from typing import Any

from django.db.models import Prefetch
from django.utils.text import capfirst

from dynmodel.records.access import Access
from dynmodel.storage.classes.entity_class import AttributeField


def link_prefetches(access: Access, fields: list[AttributeField]) -> list[Any]:
    """Loads the linked records that the user may see. A reference to another then has its id and no record."""
    targets = ((each, access.state.classes.get(each.attribute.to)) for each in fields if each.attribute.to)
    return [Prefetch(each.name, access.named_rows(target) if target else None) for each, target in targets]


def stand_in(field: AttributeField, key: Any) -> str:
    """What a hidden record is called."""
    return f"{capfirst(field.field.related_model._meta.verbose_name)} {key}"
