"""What a list's filter offers."""

from typing import Any

from dynmodel.records.access import Access
from dynmodel.storage.classes.entity_class import AttributeField


def values_in_use(access: Access, each: AttributeField, limit: int) -> list[Any]:
    """The lowest values that the attribute has in the records which the user may see. Those of a link are ids."""
    rows, name = access.rows(access.state.classes[each.entity.name]), each.field.attname
    if each.is_many:
        rows, name = each.field.remote_field.through.objects.filter(source__in=rows.values("pk")), "target_id"
    if each.attribute.to:
        rows = rows.filter(**{f"{name}__in": access.link_targets(each).values("pk")})
    values = rows.filter(**{f"{name}__isnull": False}).values_list(name, flat=True)
    return list(values.order_by(name).distinct()[:limit])
