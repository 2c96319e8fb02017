"""What a host project's own code needs in order to work with the records."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from dynmodel.storage.locks import writing_rows
from dynmodel.storage.saving import check_stored, store
from dynmodel.storage.state import current_state

__all__ = ["get_entity_class", "save_record", "writing"]


def get_entity_class(name: str) -> type[Any]:
    """The Django model class of a published entity. Raises LookupError.

    Each publish makes new classes, so ask again for every request or job.
    """
    return current_state().entity_class(name).model


@contextmanager
def writing() -> Iterator[None]:
    """A transaction during which no publish happens. Get the classes inside it."""
    with writing_rows():
        yield


def save_record(record: Any) -> None:
    """Saves with the checks that the admin and the API make, rules included. Raises ValidationError."""
    was_new, key = record._state.adding, record.pk
    try:
        with transaction.atomic():
            record.clean_fields()
            store(record)
            check_stored(record)
    except Exception:
        record._state.adding, record.pk = was_new, key
        raise
