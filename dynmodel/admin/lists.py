"""The columns of an entity's list."""

from dynmodel.admin.default_columns import default_columns
from dynmodel.records.access import Access
from dynmodel.storage.classes.entity_class import EntityClass


def column_names(entity_class: EntityClass, access: Access) -> list[str]:
    """Attribute names, and perhaps `id`."""
    visible, listed = access.visible(entity_class), entity_class.entity.views.list.columns
    if listed is not None:
        return [name for name in listed if name == "id" or name in visible] or ["id"]
    return default_columns(entity_class, access)
