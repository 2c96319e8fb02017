"""Records what a node does that must not happen twice, and answers from the record when the node runs again."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from django.db import connection
from django.db.models import Max
from django.db.models.functions import Coalesce

from agent.graph.encoding import as_text
from agent.graph.engine.attempt import Attempt, fenced, is_outage
from agent.graph.engine.ledger import Ledger
from agent.graph.errors import AttemptEnded, GraphError, NodeError, UnknownRunError
from agent.graph.models import JournalEntry, Run, Task
from agent.graph.replay.exceptions import freeze, thaw
from agent.graph.replay.output import Reports
from agent.graph.results import RunStatus

logger = logging.getLogger(__name__)

State = JournalEntry.State
#: How the actions begin that a retry or a fork tells apart.
STARTING, ASKING, RECORDS = "starting the agent", "get_human_input", "records"


@dataclass
class Block:
    """A `once`, a model call or a tool: work outside the database. Its opener sets its value, unless it is done."""

    entry: JournalEntry
    outer: "Block | None"
    is_done: bool = False
    value: Any = None
    chunks: list[Any] = field(default_factory=list)
    #: Written in the transaction that records the outcome.
    also: Callable[[Ledger], None] = lambda ledger: None
    #: A tool may do all that its node may. What a replay must do in its place is noted in `effects`.
    is_tool: bool = False
    effects: list[tuple[str, Any]] = field(default_factory=list)
    #: Set if its outcome cannot be recorded. A replay then enters it again.
    stays_open: bool = False


#: Takes the value to record, and what else to write under the run's lock.
Recorder = Callable[[Any, Callable[[Ledger], None]], None]


_block: ContextVar[Block | None] = ContextVar("dynmodel_block", default=None)


def _blocks() -> Iterator[Block]:
    """Those that the caller is in, innermost first."""
    block = _block.get()
    while block:
        yield block
        block = block.outer


class Journal:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.task = attempt, attempt.task
        self.reports = Reports(self.task)
        entries = list(self.task.journal.order_by("position")) if self.task.starts > 1 else []
        self._position = entries[-1].position + 1 if entries else 0
        self._unused: dict[tuple[int | None, str], list[JournalEntry]] = defaultdict(list)
        for entry in entries:
            self._unused[entry.block, entry.action].append(entry)
        # What this try has done, it must do again. A retry is free to leave the path that failed.
        self._expected = {
            each.position: each for each in entries if each.block is None and each.failures == len(self.task.errors)
        }
        self._is_ordered = not any(each.overlapped for each in entries)
        self._open_blocks = 0

    @property
    def in_block(self) -> bool:
        """Tools do not count."""
        return any(not block.is_tool for block in _blocks())

    def note_effect(self, kind: str, value: Any = None) -> None:
        for block in _blocks():
            block.effects.append((kind, value))

    def stream(self, value: Any) -> None:
        self.attempt.exclusively(lambda: self._stream(value))

    def _stream(self, value: Any) -> None:
        self.reports.stream(value)
        for block in _blocks():
            block.chunks.append(value)

    def write(
        self, action: str, work: Callable[[Ledger], Any], fingerprint: str = "", *, only_reads: bool = False
    ) -> Any:
        """The JSON that `work` returns. Its writes and their record commit together."""

        def run() -> Any:
            entry = self._entry(action, fingerprint, only_reads=only_reads)
            if entry.state == State.BEGUN:
                try:
                    with fenced(self.task) as ledger:
                        self._close(entry, State.DONE, work(ledger))
                except Exception as error:
                    if is_outage(error) or isinstance(error, UnknownRunError):
                        raise
                    with fenced(self.task):
                        self._close(entry, State.FAILED, freeze(error))
                    raise
            return _outcome(entry)

        return self.attempt.exclusively(run)

    def transact(
        self,
        action: str,
        work: Callable[[Recorder], None],
        on_failure: Callable[[Ledger, Exception], None],
        fingerprint: str,
        *,
        only_reads: bool,
    ) -> Any:
        """As `write`, for work that opens its own transaction, and calls the recorder as the last thing in it.

        The run's lock is then taken after the work's own locks. The work may roll back and start again.
        """

        def run() -> Any:
            entry = self._entry(action, fingerprint, only_reads=only_reads)
            key = entry.pk

            def close(state: State, value: Any, also: Callable[[Ledger], None]) -> None:
                # An id from a transaction that was rolled back may be another entry's by now.
                entry.pk = key
                with fenced(self.task) as ledger:
                    also(ledger)
                    self._close(entry, state, value)

            if entry.state == State.BEGUN:
                try:
                    work(partial(close, State.DONE))
                except Exception as error:
                    if is_outage(error) or isinstance(error, UnknownRunError):
                        raise
                    # An `on_commit` callback can fail when the work has been done.
                    if not self.task.journal.filter(position=entry.position, state=State.DONE).exists():
                        failure = error
                        close(State.FAILED, freeze(error), lambda ledger: on_failure(ledger, failure))
                        raise
                    logger.exception("A callback failed after %s of run %s", action, self.task.run_id)
            return _outcome(entry)

        return self.attempt.exclusively(run)

    @contextmanager
    def block(self, action: str, fingerprint: str = "", *, is_tool: bool = False) -> Iterator[Block]:
        block = self.attempt.exclusively(lambda: self._begin(action, fingerprint))
        block.is_tool = is_tool
        if block.is_done:
            yield block
            return
        token = _block.set(block)
        try:
            yield block
        except Exception as error:
            frozen = freeze(error)
            self.attempt.exclusively(lambda: self._end(block, State.FAILED, frozen))
            raise
        else:
            if not block.stays_open:
                self.attempt.exclusively(lambda: self._end(block, State.DONE, block.value))
        finally:
            _block.reset(token)
            self._open_blocks -= block.outer is None

    def _begin(self, action: str, fingerprint: str) -> Block:
        entry, outer = self._entry(action, fingerprint), _block.get()
        if entry.state != State.BEGUN:
            for chunk in entry.chunks:
                self._stream(chunk)
            return Block(entry, outer, is_done=True, value=_outcome(entry))
        entry.overlapped = outer is None and self._open_blocks > 0
        with fenced(self.task):
            entry.save()
        self._open_blocks += outer is None
        return Block(entry, outer)

    def _end(self, block: Block, state: State, value: Any) -> None:
        block.entry.chunks = block.chunks
        with fenced(self.task) as ledger:
            block.also(ledger)
            self._close(block.entry, state, value)

    def require_can_wait(self, call: str) -> None:
        if self.in_block:
            raise GraphError(f"{call} cannot be called inside `once`, which would run again after the wait.")
        if connection.in_atomic_block:
            raise GraphError(f"{call} cannot be called inside a transaction, which the wait would roll back.")

    def set_aside(self, ledger: Ledger, status: Task.Status, **more: Any) -> None:
        """Within a write. Once that has committed, the caller must `leave`."""
        self.reports.take_back_the_rest(ledger)
        ledger.set_aside(self.task, status, **more)
        ledger.settle()

    def leave(self) -> NoReturn:
        self.attempt.has_ended = True
        raise AttemptEnded

    def require_all_replayed(self, instead: str) -> None:
        if skipped := next(iter(self._expected.values()), None):
            raise NodeError(
                f"The node {self.task.node!r} took another path when it ran again: it came to {instead:.300} "
                f"without {skipped.action:.300}, which it had done before.",
                code="REPLAY_DIVERGED",
            )

    def _entry(self, action: str, fingerprint: str = "", **more: Any) -> JournalEntry:
        """The entry that an earlier attempt made for this, or a new one that is not saved yet."""
        action, outer = as_text(action), _block.get()
        place = outer.entry.position if outer else None
        unused = self._unused[place, action]
        entry = next((each for each in unused if each.fingerprint == fingerprint), None)
        if entry is None and self._is_ordered:
            # Within one try it is the same call, even if a deploy has reworded its prompt or the time is in it.
            entry = next((each for each in unused if each.position in self._expected), None)
            if entry is None and outer and outer.is_tool:
                entry = next((each for each in unused if each.failures == len(self.task.errors)), None)
        if entry:
            unused.remove(entry)
            self._expected.pop(entry.position, None)
            return entry
        if self._is_ordered:
            self.require_all_replayed(action)
        self._position += 1
        return JournalEntry(
            task=self.task,
            position=self._position - 1,
            block=place,
            action=action,
            fingerprint=fingerprint,
            failures=len(self.task.errors),
            state=State.BEGUN,
            **more,
        )

    def _close(self, entry: JournalEntry, state: State, value: Any) -> None:
        entry.state, entry.value, entry.failures = state, value, len(self.task.errors)
        entry.save()


def _outcome(entry: JournalEntry) -> Any:
    if entry.state == State.FAILED:
        raise thaw(entry.value)
    return deepcopy(entry.value)


def prepare_for_retry(task: Task) -> None:
    """What failed is tried afresh, subagents included, and so are the reads that nothing has been built on."""
    subagents = Run.objects.filter(root=task.run.root_id or task.run_id, status=RunStatus.FAILED)
    if failed := set(subagents.values_list(Coalesce("original_id", "id"), flat=True)):
        task.journal.filter(value__in=list(map(str, failed)), action__startswith=STARTING).delete()
    reopen_failures(task)


def reopen_failures(task: Task) -> None:
    """As `prepare_for_retry`, but it leaves the subagents."""
    task.journal.filter(state=State.FAILED).update(state=State.BEGUN, value=None, chunks=[])
    last = task.journal.filter(state=State.DONE, only_reads=False).aggregate(last=Max("position"))["last"]
    task.journal.filter(only_reads=True, position__gt=-1 if last is None else last).delete()
