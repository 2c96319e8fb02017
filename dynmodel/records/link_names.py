"""Links as texts that a person can read, and that lead back to the same records.

A record goes by its name if that finds it and no other. Otherwise its id follows: "Ada Lovelace (#7)".
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import CharField

from dynmodel.records.access import Access
from dynmodel.records.tables import batched
from dynmodel.records.users import is_user_model, may_pick_users, user_name
from dynmodel.records.wording.display import link_names
from dynmodel.records.wording.values import compose_name
from dynmodel.schema.parsing import parse_integer
from dynmodel.storage.classes.entity_class import AttributeField

_WITH_ID = re.compile(r"(?P<name>.*) \(#(?P<key>[^()]+)\)", re.DOTALL)
_USERNAME = re.compile(r".* \((?P<username>[^()]+)\)")
#: A first name is looked for among so many of a name's words.
_FIRST_WORDS = 4


def link_texts(access: Access, link: AttributeField, keys: Collection[Any]) -> dict[Any, str]:
    """By id, for values of a link that the user may see."""
    names = _names(access, link, keys)
    found = _find_by_name(access, link, set(names.values()))
    # An import would take digits for an id, and so it would the end of "Ada (#7)".
    return {
        key: name if found.get(name) == key and not (name.isdigit() or _WITH_ID.fullmatch(name)) else f"{name} (#{key})"
        for key, name in names.items()
    }


def find_linked(access: Access, link: AttributeField, texts: Collection[str]) -> dict[str, Any]:
    """The id for each text that names a record which the user may link to. None if it names several."""
    return _find_by_name(access, link, texts) | find_with_id(access, link, texts) if _may_ask(access, link) else {}


def find_with_id(access: Access, link: AttributeField, texts: Collection[str]) -> dict[str, Any]:
    """For the texts that end in an id. The name must fit too, so that one that was typed over is not passed over."""
    claims = {}
    for found in filter(None, map(_WITH_ID.fullmatch, texts)) if _may_ask(access, link) else ():
        with suppress(ValueError):
            claims[found[0]] = found["name"], link.rules.parse_key(found["key"])
    if not claims:
        return {}
    batches, targets = (
        batched({key for _, key in claims.values()}),
        access.link_targets(link).values_list("pk", flat=True),
    )
    names = _names(access, link, [key for batch in batches for key in targets.filter(pk__in=batch)])
    return {text: key for text, (name, key) in claims.items() if names.get(key) == name}


def _may_ask(access: Access, link: AttributeField) -> bool:
    """Whether the user may learn that a name exists. Those of other records are only ever what the user sees."""
    return (
        not is_user_model(link.attribute.to)
        or access.may_browse(str(link.attribute.to))
        or may_pick_users(access, link)
    )


def _names(access: Access, link: AttributeField, keys: Collection[Any]) -> dict[Any, str]:
    target = access.state.classes.get(str(link.attribute.to))
    if target is None and not is_user_model(link.attribute.to):
        return {key: name.strip() for key, name in link_names(access, link, list(keys)).items()}
    found = dict(_named(access, link, "pk", keys))
    return {key: found.get(key) or (compose_name(target, key, {}) if target else str(key)) for key in keys}


def _find_by_name(access: Access, link: AttributeField, names: Collection[str]) -> dict[str, Any]:
    """It may miss a record, such as one that is named by a date. That one is then written with its id."""
    found: dict[str, Any] = {}
    wanted = set(names)
    for key, name in _named(access, link, *_candidates(access, link, wanted)):
        user = _USERNAME.fullmatch(name) if is_user_model(link.attribute.to) else None
        for text in wanted.intersection([name, user["username"]] if user else [name]):
            found[text] = None if text in found else key
    return found


def _candidates(access: Access, link: AttributeField, names: Collection[str]) -> tuple[str, set[Any]]:
    """A field of the target, and values of it that the records with these names may have."""
    if is_user_model(link.attribute.to):
        model: Any = get_user_model()
        usernames = {found["username"] for found in map(_USERNAME.fullmatch, names) if found} | set(names)
        is_text = isinstance(model._meta.get_field(model.USERNAME_FIELD), CharField)
        return model.USERNAME_FIELD, usernames if is_text else set()
    if (target := access.state.classes.get(str(link.attribute.to))) is None:
        return "pk", set()
    fields = access.name_fields(target)
    if not fields or target.naming.is_number:
        numbers = set()
        for name in names:
            with suppress(ValueError):
                numbers.add(parse_integer(name.rpartition(" ")[2].removeprefix("#")))
        return fields[0].name if fields else "pk", numbers
    if not fields[0].attribute.definition.is_text:
        return "pk", set()
    counts = range(1, _FIRST_WORDS + 1) if fields[1:] else ()
    starts = {" ".join(name.split(" ")[:count]) for name in names for count in counts} | set(names)
    return fields[0].name, {each for each in starts if "\0" not in each}


def _named(access: Access, link: AttributeField, by: str, values: Collection[Any]) -> Iterator[tuple[Any, str]]:
    """The id and the whole name of each linkable record whose `by` is among the values."""
    target = access.state.classes.get(str(link.attribute.to))
    for batch in batched(values):
        records = access.link_targets(link).filter(**{f"{by}__in": batch})
        if target is None:
            yield from ((user.pk, user_name(user)) for user in records)
            continue
        fields = access.name_fields(target)
        for key, *row in records.values_list("pk", *(each.name for each in fields)):
            yield key, compose_name(target, key, dict(zip(fields, row, strict=True)))
