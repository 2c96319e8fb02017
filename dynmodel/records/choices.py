"""What a list's filters offer."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.text import capfirst

from dynmodel.records.access import Access
from dynmodel.records.ordering import order_term
from dynmodel.records.picking import sorted_choices
from dynmodel.records.search import search
from dynmodel.records.users import is_user_model, user_name, users_named
from dynmodel.records.wording.display import link_names
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.storage.text.sorting import sort_key

#: So many of the newest records are looked at, so that a list opens as quickly however long it is.
MAX_SAMPLED_RECORDS = 5000


class ValuesInUse(NamedTuple):
    values: list[Any]
    #: False if the records may have others.
    is_complete: bool


def values_in_use(access: Access, field: AttributeField, limit: int) -> ValuesInUse:
    """The values that the attribute has in the newest records which the user may see, in order. A link's are ids."""
    rows = access.rows(access.state.classes[field.entity.name])
    older = list(rows.order_by("-id").values_list("id", flat=True)[MAX_SAMPLED_RECORDS : MAX_SAMPLED_RECORDS + 1])
    values = _values(access, field, rows.filter(pk__gt=older[0]) if older else rows)
    # For DISTINCT or another order, a database may read the attribute's whole index.
    sample = list(values.order_by("-id")[: MAX_SAMPLED_RECORDS + 1])
    found = list(dict.fromkeys(sample))
    is_complete = not older and len(sample) <= MAX_SAMPLED_RECORDS and len(found) <= limit
    is_text = field.attribute.definition.is_text
    return ValuesInUse(sorted(found[:limit], key=lambda value: sort_key(value) if is_text else value), is_complete)


def find_choices(access: Access, link: AttributeField, term: str, limit: int) -> list[str]:
    """The ids of records to pick from. Where the user may not search the target, `term` can only be an id."""
    target = str(link.attribute.to)
    if is_user_model(target):
        found = _known_users(access, link, users_named(term, inactive_too=True))
    elif (entity_class := access.state.classes.get(target)) and access.may_browse(target):
        order = [order_term(each) for each in access.name_fields(entity_class) if not each.attribute.to]
        found = search(access.rows(entity_class), entity_class, access, term, by_name=True)
        found = sorted_choices(found, [*order, "id"])
    else:
        keys = _keys(link, [term.strip()]).values() if term.strip() else values_in_use(access, link, limit).values
        return list(map(str, keys))
    return [str(key) for key in found.values_list("pk", flat=True)[:limit]]


def choice_names(access: Access, link: AttributeField, texts: Iterable[str]) -> dict[str, str]:
    """A name for each text, which may be any that the user has typed as an id. It tells nothing that is hidden."""
    noun = capfirst(link.field.related_model._meta.verbose_name)
    names = {text: f"{noun} {text}" for text in texts}
    keys = _keys(link, names)
    if is_user_model(link.attribute.to):
        users = _known_users(access, link, access.link_targets(link).filter(pk__in=keys.values()))
        found = {user.pk: user_name(user) for user in users}
    else:
        found = link_names(access, link, list(keys.values()))
    return names | {text: found[key] for text, key in keys.items() if key in found}


def _keys(link: AttributeField, texts: Iterable[str]) -> dict[str, Any]:
    keys = {}
    for text in texts:
        with suppress(ValueError):
            keys[text] = link.rules.parse_key(text)
    return keys


def _known_users(access: Access, link: AttributeField, users: QuerySet[Any]) -> QuerySet[Any]:
    """Somebody who may not view users knows only those whom their records link to."""
    if access.may_browse(str(link.attribute.to)):
        return users
    return users.filter(pk__in=_values(access, link, access.rows(access.state.classes[link.entity.name])))


def _values(access: Access, field: AttributeField, rows: QuerySet[Any]) -> QuerySet[Any]:
    name = "target_id" if field.is_many else field.field.attname
    if field.is_many:
        rows = field.field.remote_field.through.objects.filter(source__in=rows.values("pk"))
    if access.hides_links(field):
        rows = rows.filter(**{f"{name}__in": access.link_targets(field).values("pk")})
    return rows.filter(**{f"{name}__isnull": False}).values_list(name, flat=True)
