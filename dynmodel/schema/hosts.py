"""The host project's own models, described as entities so that references and formulas treat both alike."""

from functools import cache
from typing import Any

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, router

from dynmodel.schema.document import Attribute, Entity
from dynmodel.schema.types import TYPES, TypeName

#: No element's uid can start with this.
HOST_MARK = "@"

#: Their rows are bookkeeping or secrets.
_CLOSED_APPS = ("admin", "axes", "contenttypes", "sessions", "knox", "dynmodel", "dynmodel_history", "dynmodel_agent")
_TYPES_BY_FIELD = {definition.host_field: name for name, definition in TYPES.items() if definition.host_field}


def is_host(name: str | None) -> bool:
    """Whether `to` or `extends` means a host model. No entity has a dot in its name."""
    return name is not None and "." in name


@cache
def host_models() -> dict[str, Any]:
    """By label: the models that a document may name."""
    return {
        model._meta.label: model
        for model in apps.get_models()
        if model._meta.app_label not in _CLOSED_APPS
        and model._meta.managed
        and not model._meta.proxy
        and router.db_for_write(model) == DEFAULT_DB_ALIAS
        and _type_of(model._meta.pk) in ("integer", "uuid", "string", "text")
    }


def key_type(target: str) -> TypeName:
    """The type of the ids of an entity or a host model."""
    model = host_models().get(target) if is_host(target) else None
    return (model and _type_of(model._meta.pk)) or "integer"


@cache
def _describe(label: str) -> Entity:
    attributes = []
    for field in host_models()[label]._meta.local_concrete_fields:
        if field.primary_key or field.name == "password":
            continue
        target = field.related_model._meta.label if field.is_relation else None
        if target in host_models() and field.target_field.primary_key:
            attributes.append(Attribute(name=field.name, uid=field.column, type="reference", to=target))
        elif target is None and (type_name := _type_of(field)):
            attributes.append(Attribute(name=field.name, uid=field.column, type=type_name))
    return Entity(name=label, uid=HOST_MARK + label, attributes=tuple(attributes))


def host_entity(label: str) -> Entity | None:
    """What a formula may read of a host model. Each attribute's uid is its column."""
    return _describe(label) if label in host_models() else None


def _type_of(field: Any) -> TypeName | None:
    while field.is_relation:
        field = field.target_field
    return next((_TYPES_BY_FIELD[base] for base in type(field).__mro__ if base in _TYPES_BY_FIELD), None)
