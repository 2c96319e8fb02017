"""Queries by the values of one attribute."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Count

from dynmodel.records.access import Access
from dynmodel.records.tables import batched
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass


def find_link_targets(
    access: Access, link: AttributeField, by: AttributeField | None, values: Iterable[Any]
) -> dict[Any, Any]:
    """For each value of `by`, or each id, the id of the record that `link` may point at. None if several have it."""
    name, targets = by.field.attname if by else "pk", access.link_targets(link)
    found: dict[Any, Any] = {}
    for batch in batched(values):
        for value, key in targets.filter(**{f"{name}__in": batch}).values_list(name, "pk"):
            found[value] = None if value in found else key
    return found


def commonest_values(access: Access, entity_class: EntityClass, field: AttributeField, limit: int) -> list[Any]:
    """Commonest first, and none that is empty."""
    column = field.field.attname
    rows = access.rows(entity_class).filter(**{f"{column}__isnull": False}).values_list(column)
    return [value for value, _ in rows.annotate(_rows=Count("id")).order_by("-_rows", column)[:limit]]
