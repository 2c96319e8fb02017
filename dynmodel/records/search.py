"""Finding records by words."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from django.db.models import Q, QuerySet

from dynmodel.records.access import Access
from dynmodel.schema.parsing import parse_integer
from dynmodel.storage.classes.entity_class import EntityClass

MAX_SEARCH_WORDS = 10


def _searched_fields(entity_class: EntityClass, access: Access) -> Iterator[Callable[[str], Q]]:
    """For each searched attribute, what makes the condition that it holds a word."""
    listed = entity_class.entity.views.list.search
    for name, each in access.visible(entity_class).items():
        if not (name in listed if listed is not None else each.is_column or each is entity_class.display):
            continue
        target = access.state.classes.get(str(each.attribute.to)) if listed else None
        if each.attribute.definition.is_text:
            yield partial(_holds, each.name)
        elif target and target.display and target.display.attribute.definition.is_text and access.may_see_names(target):
            yield partial(_target_holds, each.name, access.rows(target), target.display.name)


def _holds(name: str, word: str) -> Q:
    return Q((f"{name}__icontains", word))


def _target_holds(link: str, targets: QuerySet[Any], name: str, word: str) -> Q:
    return Q((f"{link}__in", targets.filter(_holds(name, word)).values("pk")))


def search(records: QuerySet[Any], entity_class: EntityClass, access: Access, text: str) -> QuerySet[Any]:
    """The records in which each word occurs in a searched attribute that the user may see, or is the id."""
    conditions = list(_searched_fields(entity_class, access)) if text.strip() else []
    # Past the limit, the rest of the text is looked for as one phrase.
    for word in text.strip().split(maxsplit=MAX_SEARCH_WORDS - 1):
        matches = Q(*[holds(word) for holds in conditions], pk__in=[], _connector=Q.OR)
        with suppress(ValueError):
            matches |= Q(pk=parse_integer(word))
        records = records.filter(matches)
    return records
