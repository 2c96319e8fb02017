"""What a list's filter offers."""

from typing import Any

from dynmodel.records.access import Access
from dynmodel.storage.classes.entity_class import AttributeField


def values_in_use(access: Access, field: AttributeField, limit: int) -> list[Any]:
    """The lowest values that the attribute has in the records which the user may see. Those of a link are ids."""
    rows, name = access.rows(access.state.classes[field.entity.name]), field.field.attname
    if field.is_many:
        rows, name = field.field.remote_field.through.objects.filter(source__in=rows.values("pk")), "target_id"
    if field.attribute.to:
        rows = rows.filter(**{f"{name}__in": access.link_targets(field).values("pk")})
    values = rows.filter(**{f"{name}__isnull": False}).values_list(name, flat=True)
    return list(values.order_by(name).distinct()[:limit])
