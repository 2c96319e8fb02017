"""Carries out `on_delete` when a record of a host model is deleted.

Django finds what depends on a record through its app registry, which holds no entity. So this listens for the
deletion, in whichever process it happens, and asks the live model.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.db.models import ProtectedError, QuerySet
from django.db.models.signals import pre_delete

from dynmodel.schema.hosts import host_models
from dynmodel.storage.entity_class import AttributeField
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.records import refusing_deep_cascades
from dynmodel.storage.state import ModelState, current_state


def listen() -> None:
    for model in apps.get_models():
        if _label(model) in host_models():
            pre_delete.connect(_release, sender=model)


def dependants(state: ModelState, model: Any, keys: Iterable[Any]) -> Iterator[tuple[AttributeField, QuerySet[Any]]]:
    """For each attribute that links to the host model: its records that point at `keys`, or for a `many` its links."""
    for entity_class, each in state.links_to(_label(model)):
        if each.is_many:
            yield each, each.field.remote_field.through.objects.filter(target__in=keys)
        else:
            yield each, entity_class.records().filter(**{f"{each.name}__in": keys})


def _label(model: Any) -> str:
    return str(model._meta.concrete_model._meta.label)


def _release(sender: Any, instance: Any, origin: Any = None, **kwargs: Any) -> None:
    # Deleting many records sends one signal for each. The live model is asked about the first only.
    unlinked: set[Any] = getattr(origin, "_dynmodel_unlinked", set())
    if sender in unlinked:
        return
    if not current_state().links_to(_label(sender)):
        with suppress(AttributeError):
            origin._dynmodel_unlinked = unlinked | {sender}
        return
    with writing_rows() as state, refusing_deep_cascades():
        found = list(dependants(state, sender, [instance.pk]))
        holders = [
            record
            for each, rows in found
            if not each.is_many and each.attribute.on_delete == "protect"
            for record in rows
        ]
        if holders:
            raise ProtectedError(
                f"Records of the data model still link to this {sender._meta.verbose_name}.", set(holders)
            )
        for each, rows in found:
            if each.attribute.on_delete == "set_null":
                rows.update(**{each.name: None})
            else:
                rows.delete()
