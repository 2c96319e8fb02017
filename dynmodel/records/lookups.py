"""Queries by the values of one attribute."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Count, QuerySet

from dynmodel.records.access import Access, unrestricted
from dynmodel.records.tables import batched
from dynmodel.schema import Attribute, Entity
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.state import ModelState, read_consistently


def find_link_targets(
    access: Access, link: AttributeField, by: AttributeField | None, values: Iterable[Any]
) -> dict[Any, Any]:
    """For each value of `by`, or each id, the id of the record that `link` may point at. None if several have it."""
    return _ids_by_value(access.link_targets(link), by, values)


def find_records(
    access: Access, entity_class: EntityClass, by: AttributeField | None, values: Iterable[Any]
) -> dict[Any, Any]:
    """Like `find_link_targets`, among the records that the user may view."""
    return _ids_by_value(access.rows(entity_class), by, values)


def _ids_by_value(targets: QuerySet[Any], by: AttributeField | None, values: Iterable[Any]) -> dict[Any, Any]:
    name = by.field.attname if by else "pk"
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


def distinct_texts(entity: Entity, attribute: Attribute, limit: int) -> list[str]:
    """The commonest values of a published attribute as text, for whoever manages the model. Commonest first."""

    def read(state: ModelState) -> list[str]:
        entity_class = state.class_with(entity.uid)
        for each in entity_class.fields.values() if entity_class else ():
            if entity_class and each.attribute.uid == attribute.uid:
                values = commonest_values(Access(unrestricted(), state), entity_class, each, limit)
                return [str(each.rules.dump(value)) for value in values]
        return []

    return read_consistently(read)
