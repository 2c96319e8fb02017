"""One call of `Records` for a node: made as the run's user, and recorded in the journal and the trace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import OperationalError

from agent.graph import NestedOpType
from agent.graph.encoding import as_json, digest, millis
from agent.graph.engine.ledger import Ledger
from agent.graph.privacy import note_origins
from agent.graph.replay.exceptions import describe_failure
from agent.graph.replay.journal import RECORDS, Journal, Recorder
from agent.graph.users import active_user
from agent.records import origins
from agent.records.erasure import hold_off_erasure
from agent.records.needs import needs_of
from agent.records.sandboxes import in_sandbox
from dynmodel.errors import BusyError, PermissionDeniedError, is_query_cancelled
from dynmodel.http.paging import Page
from dynmodel.records import Records
from dynmodel.records.access import Access
from dynmodel.records.door import door_transaction
from dynmodel.records.models import agent_source
from dynmodel.records.queries import is_record_id
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.state import ModelState, current_state

#: Their answers are records, which name themselves.
_GIVING_RECORDS = ("query", "get", "create", "update", "update_many", "upsert", "press")
#: Their answers hold values of records that they do not name.
_GIVING_OTHERS = ("summarise", "undo")


@dataclass
class Call:
    journal: Journal
    entity: str
    method: str
    #: The record that it names, if it names one.
    id: int | str | None
    writes: bool
    perform: Callable[[Records], Any]
    _user: Any = None

    def make(self, arguments: Any) -> dict[str, Any]:
        """`{value, change_set, etag}`, from the journal if it is there. Of the `arguments` only a digest is kept."""
        self._started = millis()
        action = f"{RECORDS}({self.entity!r}).{self.method}({'' if self.id is None else self.id})"
        outcome: dict[str, Any] = self.journal.transact(
            action, self._work, self._note_failure, digest(arguments), only_reads=not self.writes
        )
        return outcome

    def _work(self, record: Recorder) -> None:
        try:
            if sandbox_id := self.journal.task.run.sandbox_id:
                self._call_in_sandbox(record, sandbox_id)
            elif self.writes:
                self._write(record)
            else:
                self._read(record)
        except (BusyError, OperationalError) as error:
            if isinstance(error, OperationalError) and is_query_cancelled(error):
                raise BusyError.instead_of(error) or error from None
            # A lock that a publish holds is no refusal to remember. As an outage, it makes the node run again.
            if isinstance(error, BusyError) and isinstance(error.__cause__, OperationalError):
                raise error.__cause__ from error.__cause__.__cause__
            raise

    @retry_deadlocks
    def _read(self, record: Recorder) -> None:
        records = self._records()
        with writing_rows() as state:
            hold_off_erasure()
            self._record(record, records, self.perform(records), state)

    @retry_deadlocks
    def _write(self, record: Recorder) -> None:
        """The locks are those of any write, and then the run's, which is the order that erasure takes too."""
        records = self._records()
        with door_transaction(records.user, records.source) as write:
            self._record(record, records, self.perform(records), write.state)

    @retry_deadlocks
    def _call_in_sandbox(self, record: Recorder, sandbox_id: UUID) -> None:
        records = self._records()
        with writing_rows() as state:
            hold_off_erasure()
            with in_sandbox(sandbox_id, state, self.method, writes=self.writes):
                answer = self.perform(records)
            self._record(record, records, answer, state)

    def _records(self) -> Records:
        run, user = self.journal.task.run, None
        if run.user_key is not None and (user := active_user(run.user_key, run.user_scope)) is None:
            raise PermissionDeniedError(
                "The user who started this run is deleted, not active or not known, so it may not use records."
            )
        self._user = user
        return Records(self.entity, user, source=agent_source(run.agent, run.id))

    def _record(self, record: Recorder, records: Records, answer: Any, state: ModelState) -> None:
        value = as_json(answer)
        items = value["results"] if isinstance(answer, Page) else value if isinstance(value, list) else [value]
        items = items if self.method in _GIVING_RECORDS else []
        facts: dict[str, Any] = {"ids": [each["id"] for each in items if isinstance(each, Mapping) and "id" in each]}
        facts |= {"change_set": records.change_set} if records.change_set else {}
        outcome = {"value": value, "change_set": records.change_set, "etag": records.etag}
        record(outcome, lambda ledger: self._note(ledger, state, items, facts))

    def _note_failure(self, ledger: Ledger, error: Exception) -> None:
        self._note(ledger, current_state(), [], {"failure": describe_failure(error)[0]})

    def _note(self, ledger: Ledger, state: ModelState, items: list[Any], facts: dict[str, Any]) -> None:
        """The trace says which records, and leaves the values to their history."""
        named = [int(self.id)] if self.id is not None and is_record_id(str(self.id)) else []
        if entity_class := state.classes.get(self.entity):
            given = [*items, *({"id": key} for key in named)]
            names = set(origins.of_records(state, entity_class, given))
            if self.method in _GIVING_OTHERS:
                names.update(origins.within_reach(state, entity_class))
            needs = needs_of(Access(self._user, state), names) if self._user else ()
            note_origins(ledger.run, [*names, *needs])
        info = {"operation": self.method, "entity": self.entity, **facts, "ids": facts.get("ids") or named}
        kind = NestedOpType.DB_WRITE if self.writes else NestedOpType.DB_READ
        ledger.add_nested_op(self.journal.task, kind, self._started, millis(), info)
