"""Links that are given by a unique attribute of their target, as in `{"customer": {"crm_id": "A-17"}}`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.access import Access
from dynmodel.records.tables import batched
from dynmodel.records.users import may_pick_users, users_named
from dynmodel.schema.hosts import host_entity
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.values import MAX_LINKS
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass


@dataclass(frozen=True)
class _Key:
    """A unique attribute of a link's target, and the records that the user may find by it."""

    column: str
    parse: Callable[[Any], Any]
    rows: QuerySet[Any]


def key_attributes(entity_class: EntityClass) -> dict[str, AttributeField]:
    """By name: the attributes of which one value is enough to find a record."""
    alone = {each.attributes[0] for each in entity_class.entity.unique if len(each.attributes) == 1 and not each.where}
    return {name: each for name, each in entity_class.fields.items() if each.attribute.unique or name in alone}


def resolve_link(access: Access, field: AttributeField, given: Any) -> Any:
    """The value of a link, with an id in place of each object. Raises ValueError or PermissionDeniedError.

    A hidden record is refused in the same words as a missing one.
    """
    if not (field.is_many and isinstance(given, list)):
        return given if field.is_many else _ids(access, field, [given])[0]
    return _ids(access, field, given) if len(given) <= MAX_LINKS else given


def with_known_links(access: Access, entity_class: EntityClass, items: Sequence[Any]) -> list[Any]:
    """Copies of the records, with ids for the links that can be found already, so that those can be locked together.

    The others are left to each record's write, since an earlier one may create their target.
    """
    links = {name: each for name, each in access.visible(entity_class).items() if each.attribute.to}
    copies = [dict(item) if isinstance(item, dict) else item for item in items]
    for item in (each for each in copies if isinstance(each, dict)):
        for name in links.keys() & item.keys():
            with suppress(ValueError, PermissionDeniedError):
                item[name] = resolve_link(access, links[name], item[name])
    return copies


def _ids(access: Access, field: AttributeField, links: list[Any]) -> list[Any]:
    ids, wanted = list(links), defaultdict[str, list[int]](list)
    for at, link in enumerate(links):
        if not isinstance(link, dict):
            continue
        if link.get("id") is not None:
            # A record that was read with its links expanded can be sent back as it is.
            ids[at] = link["id"]
        elif len(link) == 1:
            wanted[str(next(iter(link)))].append(at)
        else:
            raise ValueError('Expected an id, or an object with one unique attribute, such as {"code": "A-17"}.')
    for name, positions in wanted.items():
        key = _key(access, field, name)
        values = {at: key.parse(next(iter(links[at].values()))) for at in positions}
        if None in values.values():
            raise ValueError(f"No record can be found by an empty {name}. For no link, give null.")
        found = {
            value: pk
            for batch in batched(set(values.values()))
            for value, pk in key.rows.filter(**{f"{key.column}__in": batch}).values_list(key.column, "pk")
        }
        if missing := [quote(str(value)) for value in values.values() if value not in found]:
            raise ValueError(f"{field.attribute.to} has no record whose {name} is {' or '.join(missing[:10])}.")
        for at, value in values.items():
            ids[at] = found[value]
    return ids


def _key(access: Access, field: AttributeField, name: str) -> _Key:
    target = str(field.attribute.to)
    if entity_class := access.state.classes.get(target):
        access.require("view", entity_class.entity)
        keys = {
            each.attribute.name: _Key(each.field.attname, each.rules.parse, access.link_targets(field))
            for each in key_attributes(entity_class).values()
            if access.may_see(each)
        }
    else:
        keys = _host_keys(access, field, target)
    if name not in keys:
        hint = suggest(name, keys) or " Give its id."
        raise ValueError(f"{target} has no unique attribute {quote(name)}.{hint}")
    return keys[name]


def _host_keys(access: Access, field: AttributeField, target: str) -> dict[str, _Key]:
    model, described = field.field.related_model, host_entity(target)
    unique = [each for each in (described.attributes if described else ()) if model._meta.get_field(each.name).unique]
    if access.may_browse(target):
        rows = access.link_targets(field)
    elif may_pick_users(access, field):
        # No more than the picker shows: the names of active users.
        rows, unique = users_named(""), [each for each in unique if each.name == model.USERNAME_FIELD]
    else:
        raise PermissionDeniedError(f"You may not view {target}, so give {field.attribute.name} by its id.")
    return {each.name: _Key(each.name, each.definition.parse, rows) for each in unique if not each.to}
