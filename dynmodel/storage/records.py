"""What the admin and the REST API both need to know about records: how to find them, and why one cannot be deleted."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db.models import ProtectedError, Q, QuerySet

from dynmodel.errors import ProtectedRecordError
from dynmodel.schema.names import counted
from dynmodel.schema.parsing import INTEGER_RANGE, parse_integer
from dynmodel.storage.access import Access
from dynmodel.storage.entity_class import EntityClass, Record

MAX_SEARCH_WORDS = 10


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


def protection(error: ProtectedError, what: str) -> ProtectedRecordError | None:
    """The refusal to give if it is entity records that stand in the way of deleting `what`."""
    holders = [each._entity_class.entity.name for each in error.protected_objects if isinstance(each, Record)]
    if not holders:
        return None
    return ProtectedRecordError(
        f"{what} is still needed by {counted(len(holders), 'record')} of {', '.join(sorted(set(holders)))}. "
        "Delete those first, or point them elsewhere."
    )


def _searched_fields(entity_class: EntityClass, access: Access) -> Iterator[str]:
    listed = entity_class.entity.views.list.search
    for name, each in access.visible(entity_class).items():
        if not (name in listed if listed is not None else each.is_column or each is entity_class.display):
            continue
        target = access.state.classes.get(str(each.attribute.to)) if listed else None
        if each.attribute.definition.is_text:
            yield each.name
        elif target and target.display and target.display.attribute.definition.is_text and access.may_see_names(target):
            yield f"{each.name}__{target.display.name}"


def search(records: QuerySet[Any], entity_class: EntityClass, access: Access, text: str) -> QuerySet[Any]:
    """The records in which each word occurs in a searched attribute that the user may see, or is the id."""
    names = list(_searched_fields(entity_class, access)) if text.strip() else []
    # Past the limit, the rest of the text is looked for as one phrase.
    for word in text.strip().split(maxsplit=MAX_SEARCH_WORDS - 1):
        matches = Q(*[(f"{name}__icontains", word) for name in names], pk__in=[], _connector=Q.OR)
        with suppress(ValueError):
            matches |= Q(pk=parse_integer(word))
        records = records.filter(matches)
    return records
