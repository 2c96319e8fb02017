"""What the admin and the REST API both need to know about records: who may touch them, and how to find them."""

from contextlib import suppress
from typing import Any

from django.db.models import Q, QuerySet

from dynmodel.schema.document import Action, Entity
from dynmodel.schema.parsing import parse_integer
from dynmodel.storage.classes import EntityClass

MAX_SEARCH_WORDS = 10


def is_allowed(user: Any, entity: Entity, action: Action) -> bool:
    """The document alone decides. Whoever may change a record may view it, as elsewhere in Django."""
    if not user.is_active or user.is_superuser:
        return bool(user.is_active)
    if not hasattr(user, "_dynmodel_groups"):
        user._dynmodel_groups = set(user.groups.values_list("name", flat=True))
    granted = getattr(entity.permissions, action) + (entity.permissions.change if action == "view" else ())
    return not user._dynmodel_groups.isdisjoint(granted)


def search(records: QuerySet[Any], entity_class: EntityClass, text: str) -> QuerySet[Any]:
    """The records in which each word occurs in some text attribute, or is the id."""
    names = [each.name for each in entity_class.fields.values() if each.attribute.definition.is_text]
    # Past the limit, the rest of the text is looked for as one phrase.
    for word in text.strip().split(maxsplit=MAX_SEARCH_WORDS - 1):
        matches = Q(*[(f"{name}__icontains", word) for name in names], pk__in=[], _connector=Q.OR)
        with suppress(ValueError):
            matches |= Q(pk=parse_integer(word))
        records = records.filter(matches)
    return records
