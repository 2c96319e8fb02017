"""Finding records by words."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.db.models import Q, QuerySet

from dynmodel.records.access import Access
from dynmodel.schema.parsing import parse_integer
from dynmodel.storage.classes.entity_class import EntityClass

MAX_SEARCH_WORDS = 10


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
