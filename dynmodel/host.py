"""What a host project's own code needs in order to work with the records as Django models."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError

from dynmodel.records.constraints import InvalidRecordError
from dynmodel.records.instances import save_instance
from dynmodel.records.transactions import open_transaction, write_transaction
from dynmodel.storage.state import current_state

__all__ = ["get_entity_class", "save_record", "writing"]


def get_entity_class(name: str) -> type[Any]:
    """The Django model class of a published entity. Raises LookupError.

    Each publish makes new classes, so ask again for every request or job.
    """
    return current_state().entity_class(name).model


@contextmanager
def writing(*, actor: Any = None) -> Iterator[None]:
    """A transaction during which no publish happens, and one change set. Get the classes inside it.

    The change log names the user `actor` for its writes. It checks none of their permissions.
    """
    with write_transaction(actor=actor):
        yield


def save_record(record: Any, *, links: Mapping[str, Iterable[Any]] | None = None) -> None:
    """Saves with the checks that the admin and the API make, rules included. Raises ValidationError,
    or ProtectedRecordError for a record that is locked.

    `links` has the records or ids of each `many` that is to be set. Inside `writing()`, a new record may instead get
    its required links afterwards, since those are then checked as the block ends.
    """
    fields = record._entity_class.fields

    @contextmanager
    def as_django() -> Iterator[None]:
        try:
            yield
        except InvalidRecordError as error:
            problems = (error.fields or {}).items()
            raise ValidationError(
                {fields[key].name if key in fields else key: each for key, each in problems}
            ) from None

    links_may_follow = open_transaction() is not None and links is None
    listed = {name: list(linked) for name, linked in (links or {}).items()}
    with as_django():
        check_links = save_instance(record, listed, links_may_follow=links_may_follow)
    if check_links and (write := open_transaction()):
        write.last_checks.append(as_django()(check_links))
