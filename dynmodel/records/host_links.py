"""Carries out `on_delete` when a record of a host model is deleted.

Django finds what depends on a record through its app registry, which holds no entity. So this listens for the
deletion, in whichever process it happens, and asks the live model.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.db.models.signals import pre_delete

from dynmodel.records.orm import delete_as_django
from dynmodel.records.tables import batched
from dynmodel.records.transactions import write_transaction
from dynmodel.schema.hosts import host_models
from dynmodel.storage.state import current_state


def listen() -> None:
    for model in apps.get_models():
        if host_label(model) in host_models():
            pre_delete.connect(_release, sender=model)


def host_label(model: Any) -> str:
    return str(model._meta.concrete_model._meta.label)


def lock_host_records(model: Any, keys: Sequence[Any]) -> None:
    """Nothing comes to link to them until the transaction ends."""
    for batch in batched(keys):
        list(model._base_manager.select_for_update().filter(pk__in=batch).order_by("pk").values_list("pk"))


def _release(sender: Any, instance: Any, origin: Any = None, **kwargs: Any) -> None:
    # Deleting many records sends one signal for each. The live model is asked about the first only.
    unlinked: set[Any] = getattr(origin, "_dynmodel_unlinked", set())
    if sender in unlinked:
        return
    if not current_state().links_to(host_label(sender)):
        with suppress(AttributeError):
            origin._dynmodel_unlinked = unlinked | {sender}
        return
    with write_transaction() as write:
        delete_as_django(write, host_label(sender), [sender._meta.pk.to_python(instance.pk)], origin)
