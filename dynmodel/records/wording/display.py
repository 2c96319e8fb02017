"""Logged values as a person reads them, in the type that each had."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from django.utils import formats
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _

from dynmodel.records.access import Access
from dynmodel.records.changelog.encoding import decode
from dynmodel.records.names import record_names
from dynmodel.records.tables import StoredTable, batched
from dynmodel.records.users import is_user_model, user_name
from dynmodel.records.wording.labels import grouped
from dynmodel.schema.clock import moment_text, time_text
from dynmodel.schema.conversions import Shape
from dynmodel.schema.hosts import HOST_MARK, host_models
from dynmodel.storage.classes.entity_class import AttributeField

MAX_LINKS = 20
MAX_LENGTH = 5000


class Names:
    """The names of records, fetched together. A target is an entity's uid, or a host model's marked label."""

    def __init__(self, access: Access, wanted: Iterable[tuple[str, Any]]) -> None:
        self._access = access
        keys = defaultdict(set)
        for target, key in wanted:
            keys[target].add(key)
        self._names = {target: self._fetch(target, each) for target, each in keys.items()}

    def of(self, target: str, key: Any) -> str:
        return self._names[target][key]

    def _fetch(self, target: str, keys: set[Any]) -> dict[Any, str]:
        if entity_class := self._access.state.class_with(target):
            return record_names(self._access, entity_class, keys)
        label, found = target.removeprefix(HOST_MARK), dict[str, str]()
        model = host_models().get(label)
        may_browse = model is not None and self._access.may_browse(label)
        name: Callable[[Any], str] = str if may_browse else user_name
        for batch in batched(keys) if may_browse or is_user_model(label) else ():
            found |= {str(each.pk): name(each) for each in host_models()[label]._base_manager.filter(pk__in=batch)}
        noun = capfirst(model._meta.verbose_name) if model else _("Record")
        return {key: found.get(str(key)) or f"{noun} {key}" for key in keys}


def link_names(access: Access, field: AttributeField, keys: Sequence[Any]) -> dict[Any, str]:
    """By id, for values of a link that the user may see."""
    target = str(field.layout.shape(field.attribute).target)
    names = Names(access, [(target, key) for key in keys])
    return {key: names.of(target, key) for key in keys}


def links_in(logged: Any, shape: Shape) -> list[tuple[str, Any]]:
    """The records that `value_in_words` will name."""
    if logged is None or not shape.is_link:
        return []
    return [(str(shape.target), key) for key in (logged[:MAX_LINKS] if shape.type == "many" else [logged])]


def value_in_words(logged: Any, then: Shape, field: AttributeField, names: Names) -> str | None:
    """None for an empty value. `field` is the attribute as it is today."""
    if logged is None:
        return None
    if then.is_link:
        text = ", ".join(names.of(*link) for link in links_in(logged, then))
        if then.type == "many" and (more := len(logged) - MAX_LINKS) > 0:
            return _("%(names)s and %(count)s more") % {"names": text, "count": grouped(more)}
        return text
    text = _enum_label(logged, then, field) if then.type == "enum" else _plain(decode(logged, then), then)
    return Truncator(text).chars(MAX_LENGTH) if len(text) > MAX_LENGTH else text


def _enum_label(code: str, then: Shape, field: AttributeField) -> str:
    """Today's label if the value still exists, and otherwise the one that it had."""
    now = StoredTable.of(field.field.model._entity_class).shapes[field.attribute.uid]
    if now.family == then.family and (label := dict(field.field.flatchoices).get(now.names_by_code.get(code))):
        return str(label)
    return next((next(iter(choice.labels), choice.name) for choice in then.choices if choice.code == code), code)


def _plain(value: Any, shape: Shape) -> str:
    match shape.type:
        case "boolean":
            return _("Yes") if value else _("No")
        case "json":
            return json.dumps(value, ensure_ascii=False)
        case "file":
            return str(shape.dump(value))
        case "datetime":
            return moment_text(value, seconds=True)
        case "time":
            return time_text(value)
    return str(formats.localize(value))
