"""Writes many records through `RecordWriter`, where one that is refused must not stop the others."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db import transaction

from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.saving import RecordWriter
from dynmodel.records.tables import BATCH_SIZE
from dynmodel.records.transactions import WriteTransaction
from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import EntityClass


class _BufferedLog(ChangeLog):
    def __init__(self, write: WriteTransaction, entity_class: EntityClass) -> None:
        super().__init__(write, entity_class)
        self.pending: list[tuple[str, Any]] = []

    def _append(self, action: str, entries: Iterable[Any]) -> None:
        self.pending += [(action, entry) for entry in entries]

    def flush(self) -> None:
        for action, group in groupby(self.pending, itemgetter(0)):
            super()._append(action, map(itemgetter(1), group))
        self.pending.clear()


class BatchWriter(RecordWriter):
    """A context manager. It logs many records with one statement, so the log is whole only once the block has ended."""

    _log: _BufferedLog

    def __init__(self, write: WriteTransaction, entity_class: EntityClass, *, links_exist: bool = False) -> None:
        super().__init__(write, entity_class, links_exist=links_exist)
        self._log = _BufferedLog(write, entity_class)

    def __enter__(self) -> "BatchWriter":
        return self

    def __exit__(self, error_class: type[BaseException] | None, *rest: object) -> None:
        if error_class is None:
            self._log.flush()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Put each write in one. If it raises, the write is taken back, and so is its entry in the log."""
        if len(self._log.pending) >= BATCH_SIZE:
            self._log.flush()
        kept = len(self._log.pending)
        try:
            with transaction.atomic():
                yield
        except BaseException:
            del self._log.pending[kept:]
            raise

    def reserve_ids(self, up_to: int) -> None:
        """Keeps records that get their ids from the database clear of those that the caller is about to give."""
        bulk.reserve_ids(self.entity_class.model, up_to)
