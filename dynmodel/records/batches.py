"""Writes many records, where one that is refused must not stop the others."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db import transaction

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.constraints import InvalidRecordError
from dynmodel.records.joint_writes import JointWriter, Row, may_write_jointly
from dynmodel.records.rules.locked import RecordLockedError
from dynmodel.records.saving import RecordWriter
from dynmodel.records.tables import BATCH_SIZE
from dynmodel.records.transactions import WriteTransaction
from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import EntityClass, Record

Refusal = InvalidRecordError | PermissionDeniedError | RecordLockedError


class _BufferedLog(ChangeLog):
    def __init__(self, write: WriteTransaction, entity_class: EntityClass) -> None:
        super().__init__(write, entity_class)
        self.pending: list[tuple[str, Any]] = []

    def _append(self, action: str, entries: Iterable[Any]) -> None:
        self.pending += [(action, entry) for entry in entries]
        if self._write.fires_automations:
            self.flush()

    def take_back(self, kept: int) -> None:
        """After a rollback, which may have taken the row of the log's shapes with it."""
        del self.pending[kept:]
        self._shape_set = None

    def flush(self) -> None:
        for action, group in groupby(self.pending, itemgetter(0)):
            super()._append(action, map(itemgetter(1), group))
        self.pending.clear()


class BatchWriter(RecordWriter):
    """A context manager. It logs many records with one statement, so the log is whole only once the block has ended."""

    _log: _BufferedLog

    def __init__(
        self,
        write: WriteTransaction,
        entity_class: EntityClass,
        *,
        links_exist: bool = False,
        fire_automations: bool = False,
    ) -> None:
        """With `fire_automations`, each write is logged at once, since its automations follow from that."""
        write = replace(write, fires_automations=fire_automations)
        super().__init__(write, entity_class, links_exist=links_exist)
        self._log = _BufferedLog(write, entity_class)
        self._joint = JointWriter(write, self._log) if may_write_jointly(write, entity_class) else None
        #: How many rows to try at once. It shrinks where rows are refused, so that little work is done twice.
        self._reach = BATCH_SIZE

    def __enter__(self) -> "BatchWriter":
        return self

    def __exit__(self, error_class: type[BaseException] | None, *rest: object) -> None:
        if error_class is None:
            self._log.flush()

    def write_all(self, rows: Sequence[Row]) -> list[int | Refusal]:
        """For each row, its record's id or why it was not written. The results are those of writing them in turn."""
        self.lock_related([row.key for row in rows if not row.is_new], (row.inputs for row in rows))
        results, records = list[int | Refusal](), dict[int, Record]()
        while run := rows[len(results) : len(results) + (self._reach if self._joint else 1)]:
            if self._joint and len(run) > 1:
                keys = self._joint.write(run)
                results += keys or ()
                self._log.flush()
                self._reach = min(self._reach * 2, BATCH_SIZE) if keys else max(len(run) // 4, 1)
            else:
                if not run[0].is_new and run[0].key not in records:
                    # An automation may change the records of later rows, so then none is read ahead.
                    ahead = run if self._joint or self._write.fires_automations else rows[len(results) :]
                    wanted = [row.key for row in ahead if not row.is_new]
                    records = self._access.all_rows(self.entity_class).in_bulk(wanted)
                results.append(result := self._write_one(run[0], records))
                self._reach = max(self._reach, 2) if isinstance(result, int) else 1
        return results

    def _write_one(self, row: Row, records: dict[int, Record]) -> int | Refusal:
        try:
            with self.savepoint():
                if row.is_new:
                    return int(self.create(row.inputs, key=row.key).pk)
                self.update(records[row.key], row.inputs)
                return int(row.key)
        except (InvalidRecordError, PermissionDeniedError, RecordLockedError) as error:
            return error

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
            self._log.take_back(kept)
            raise

    def reserve_ids(self, up_to: int) -> None:
        """Keeps records that get their ids from the database clear of those that the caller is about to give."""
        bulk.reserve_ids(self.entity_class.model, up_to)
