"""Loading records so that drawing their values takes no further query."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from dynmodel.admin.links import link_prefetches
from dynmodel.records.access import Access
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass


def records_showing(access: Access, entity_class: EntityClass, fields: Iterable[AttributeField]) -> QuerySet[Any]:
    """The records that the user sees, with a fixed number of queries for their names and those attributes."""
    shown = list(fields)
    return access.named_rows(entity_class, shown).prefetch_related(*link_prefetches(access, shown))
