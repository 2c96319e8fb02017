"""What the admin and the REST API both need to know about records: who may touch them, and how to find them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db.models import Q, QuerySet

from dynmodel.errors import ProtectedRecordError
from dynmodel.schema.document import Action, Entity
from dynmodel.schema.parsing import INTEGER_RANGE, parse_integer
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


def is_record_id(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 20 and int(text) in INTEGER_RANGE


@contextmanager
def refusing_deep_cascades() -> Iterator[None]:
    """Django follows a cascade by recursion, so a chain of some hundred records is more than it can delete."""
    try:
        yield
    except RecursionError:
        message = "Too long a chain of records depends on this, so nothing was deleted. Delete from its far end first."
        raise ProtectedRecordError(message) from None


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
