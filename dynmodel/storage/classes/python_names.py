"""The name that each attribute has on its class. It is the attribute's own unless Django has a use for that."""

import re

from django.db import models
from django.db.models.base import ModelBase

from dynmodel.schema.document import Document, Entity
from dynmodel.schema.names import first_free

#: Names that Django would take for something of its own: on a model, in a call, in a lookup or in the admin.
_RESERVED = frozenset(
    {*dir(models.Model), *dir(ModelBase)}
    | {"id", "objects", "Meta", "DoesNotExist", "MultipleObjectsReturned", "NotUpdated", "self", "defaults"}
    | {"exact", "in", "gt", "gte", "lt", "lte", "isnull", "resolve_expression", "as_sql", "filterable"}
    | {"get_absolute_url", "natural_key", "action_checkbox", "csrfmiddlewaretoken", "do_not_call_in_templates"}
    | {"alters_data", "DELETE", "ORDER"}
)
_GENERATED_METHOD = re.compile(r"get_(\w+_display|(next|previous)_by_\w+)")


def python_names(document: Document) -> dict[str, dict[str, str]]:
    """For each entity, by attribute uid: its field names, and under `<uid>+` the reverse names of references to it."""
    wanted = {entity.name: {each.uid: each.name for each in entity.all_attributes} for entity in document.entities}
    for _, attribute in document.attributes():
        if attribute.to in wanted and attribute.reverse:
            wanted[attribute.to][f"{attribute.uid}+"] = attribute.reverse
    return {entity.name: _free_names(entity, wanted[entity.name]) for entity in document.entities}


def _free_names(entity: Entity, wanted: dict[str, str]) -> dict[str, str]:
    greedy = {each.uid: ("", *more) for each in entity.all_attributes if (more := each.definition.name_suffixes)}
    taken = set(_RESERVED)
    names = {}
    for uid, name in sorted(wanted.items(), key=lambda pair: (pair[0] not in greedy, pair[1])):
        suffixes = greedy.get(uid, ("",))

        def is_taken(candidate: str, suffixes: tuple[str, ...] = suffixes) -> bool:
            return any(candidate + suffix in taken for suffix in suffixes)

        if is_taken(name) or name.endswith("_") or _GENERATED_METHOD.fullmatch(name):
            name = first_free(f"attr_{name.rstrip('_')}", is_taken)
        taken.update(name + suffix for suffix in suffixes)
        names[uid] = name
    return names
