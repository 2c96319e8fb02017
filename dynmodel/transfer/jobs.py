"""An import into a live entity, as a job that others can follow and cancel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dynmodel.publishing.jobs import running_job
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.locks import importing


@contextmanager
def import_job(user: Any, entity_class: EntityClass, *, is_preview: bool) -> Iterator[None]:
    """Goes around the import's transaction."""
    label = str(entity_class.model._meta.verbose_name_plural)
    with running_job("preview" if is_preview else "import_into", user, label), importing():
        yield
