"""Finding records by words."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django.db.models import Q, QuerySet

from dynmodel.records.access import Access
from dynmodel.schema.parsing import parse_integer
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.text.matching import Holds, fold, search_terms


def _searched_fields(entity_class: EntityClass, access: Access, by_name: bool) -> Iterator[Callable[[str], Q]]:
    """For each searched attribute, what makes the condition that it holds a word."""
    listed = entity_class.entity.views.list.search
    for name, each in access.visible(entity_class).items():
        if not (name in listed if listed is not None else each.is_column or each is entity_class.display):
            continue
        target = access.state.classes.get(str(each.attribute.to)) if listed else None
        if each.attribute.definition.is_text:
            yield partial(_holds, each.name)
        elif target:
            display = [target.display] if target.display and access.may_see_display(target) else []
            for part in dict.fromkeys([*display, *(access.name_fields(target) if by_name else ())]):
                if part.attribute.definition.is_text:
                    yield partial(_target_holds, each.name, access.rows(target), part.name)
    if by_name:
        yield from _name_conditions(entity_class, access)


def _name_conditions(entity_class: EntityClass, access: Access) -> Iterator[Callable[[str], Q]]:
    fields, listed = access.name_fields(entity_class), entity_class.entity.views.list.search
    if entity_class.naming.is_number:
        yield from (partial(_is_number, each.name) for each in fields)
    elif listed is not None:
        yield from (partial(_holds, each.name) for each in fields if each.attribute.definition.is_text)


def _is_number(name: str, word: str) -> Q:
    try:
        return Q((name, parse_integer(word)))
    except ValueError:
        return Q(pk__in=[])


def _holds(name: str, word: str) -> Q:
    return Q(Holds(name, word))


def _target_holds(link: str, targets: QuerySet[Any], name: str, word: str) -> Q:
    return Q((f"{link}__in", targets.filter(_holds(name, word)).values("pk")))


def search(
    records: QuerySet[Any], entity_class: EntityClass, access: Access, text: str, *, by_name: bool = False
) -> QuerySet[Any]:
    """The records in which each word or quoted phrase occurs in a searched, visible attribute, or is the id.

    With `by_name`, a record is also found by what the screens call it, such as "Invoice 98".
    """
    conditions = list(_searched_fields(entity_class, access, by_name)) if text.strip() else []
    words = [
        Q(*[holds(word) for holds in conditions], _is_number("pk", word), _connector=Q.OR)
        for word in search_terms(text)
    ]
    return records.filter(Q(*words) | _is_called(entity_class, access, text) if by_name and words else Q(*words))


def _is_called(entity_class: EntityClass, access: Access, text: str) -> Q:
    """The condition that a record which goes by its number has just this name."""
    label, _space, number = text.strip().rpartition(" ")
    fields = access.name_fields(entity_class)
    is_numbered = entity_class.naming.is_number or not fields
    if not (is_numbered and fold(label.strip()) == fold(str(entity_class.model._meta.verbose_name))):
        return Q(pk__in=[])
    return _is_number(fields[0].name if fields and not number.startswith("#") else "pk", number.removeprefix("#"))
