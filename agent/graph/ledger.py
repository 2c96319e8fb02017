"""Every change to a run. Each is made in one transaction, under the run's lock."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from agent.graph import notifications, queue
from agent.graph.errors import NodeError, UnknownRunError
from agent.graph.models import ChunkRow, NestedOperation, Run, Task
from agent.graph.topology import Agent, find_agent
from agent.graph.values import Chunk, NestedOp, RunStatus, as_json, as_text
from dynmodel.errors import DynmodelError

logger = logging.getLogger(__name__)


class RunContext:
    """What a hook is given: the run as it stands in the hook's transaction."""

    def __init__(self, ledger: "Ledger") -> None:
        run = ledger.run
        self._ledger = ledger
        self.id: UUID = run.id
        self.metadata: dict[str, Any] = run.metadata
        self.status = RunStatus(run.status)
        self.result: Any = run.result
        self.error: str = run.error
        self.error_code: str = run.error_code

    def stream_chunk(self, value: Any) -> None:
        self._ledger.add_chunk(value)


@contextmanager
def open_ledger(run_id: UUID) -> Iterator["Ledger"]:
    with transaction.atomic():
        run = Run.objects.select_for_update(no_key=True).filter(id=run_id).first()
        if run is None:
            raise UnknownRunError(f"There is no run {run_id}.")
        ledger = Ledger(run)
        yield ledger
        ledger.save()


class Ledger:
    def __init__(self, run: Run) -> None:
        self.run = run
        # An agent that a deploy has removed has no nodes and no hooks, and its runs can still be ended.
        self.agent = find_agent(run.agent) or Agent(run.agent, max_steps=0)
        self._saved = self._values()

    @property
    def is_active(self) -> bool:
        return RunStatus(self.run.status).is_active

    def save(self) -> None:
        if changed := {name: value for name, value in self._values().items() if value != self._saved[name]}:
            Run.objects.filter(id=self.run.id).update(**changed)
            self._saved |= changed
            notifications.notify(self.run.id)

    def _values(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self.run).items() if not name.startswith("_")}

    def start(self, args: Sequence[Any], timeout: timedelta | None) -> None:
        self.run.time_left = timeout
        self._start_clock()
        self.agent.call_hook("start", RunContext(self))
        self.dispatch(self.new_task(next(iter(self.agent.nodes)), args))

    def new_task(self, node: str, args: Sequence[Any]) -> Task:
        self.run.steps += 1
        return Task(run=self.run, node=node, args=as_json(args))

    def dispatch(self, task: Task) -> None:
        """Queues the task, and shuts out whichever attempt had it."""
        task.status, task.attempt, task.worker = Task.Status.PENDING, None, ""
        task.dispatch += 1
        task.queued_at = timezone.now()
        task.save()
        queue.enqueue_task(task.id, task.dispatch)

    def claim(self, task: Task, worker: str, attempt: UUID) -> None:
        task.status, task.attempt, task.worker = Task.Status.RUNNING, attempt, worker
        task.started_at = task.started_at or timezone.now()
        task.save()

    def set_aside(self, task: Task, status: Task.Status) -> None:
        """Takes the task from its attempt, for good or until a person answers."""
        finished_at = None if status is Task.Status.WAITING else timezone.now()
        Task.objects.filter(id=task.id).update(status=status, attempt=None, finished_at=finished_at)

    def settle(self) -> None:
        """Brings the run's status in line with its tasks'. The clock stands still while only people are awaited."""
        run = self.run
        statuses = set(run.tasks.filter(status__in=Task.OPEN).values_list("status", flat=True))
        if not statuses:
            self.fail("Every node has returned, and none of them gave a result.", "NO_RESULT")
        elif statuses == {Task.Status.WAITING}:
            run.status = RunStatus.WAITING
            if run.deadline:
                run.time_left, run.deadline = run.deadline - timezone.now(), None
        elif run.status == RunStatus.WAITING:
            run.status = RunStatus.RUNNING
            self._start_clock()

    def _start_clock(self) -> None:
        run = self.run
        if run.time_left is not None:
            run.deadline, run.time_left = timezone.now() + run.time_left, None
            queue.enqueue_deadline(run.id, run.deadline)

    def check_deadline(self) -> None:
        if self.is_active and self.run.deadline and self.run.deadline <= timezone.now():
            self.fail("The run took longer than it may.", "TIMED_OUT")

    def add_chunk(self, value: Any) -> None:
        run = self.run
        chunk = Chunk(sequence=run.last_sequence + 1, occurred_at=timezone.now(), value=as_json(value))
        ChunkRow.objects.create(run=run, **vars(chunk))
        run.last_sequence = chunk.sequence
        if run.retained_chunks and chunk.sequence - run.first_sequence >= run.retained_chunks:
            run.first_sequence = chunk.sequence - run.retained_chunks + 1
            run.chunks.filter(sequence__lt=run.first_sequence).delete()
        self.agent.call_hook("chunk", RunContext(self), chunk)

    def add_nested_op(self, task: Task, operation: NestedOp) -> None:
        NestedOperation.objects.create(task=task, **vars(operation))
        self.agent.call_hook("nested_op", RunContext(self), operation)

    def fail(self, error: str, code: str) -> None:
        self.finish(RunStatus.FAILED, error=error, code=code)

    def finish(self, status: RunStatus, *, result: Any = None, error: str = "", code: str = "") -> None:
        run, now = self.run, timezone.now()
        run.status, run.result, run.error, run.error_code = status, result, as_text(error), code
        run.finished_at, run.deadline = now, None
        run.tasks.filter(status__in=Task.OPEN).update(status=Task.Status.CANCELLED, attempt=None, finished_at=now)
        sequences = run.first_sequence, run.last_sequence
        try:
            with transaction.atomic():
                self.agent.call_hook("finish", RunContext(self))
        except Exception as failure:
            logger.exception("The on_finish hook of run %s failed", run.id)
            run.first_sequence, run.last_sequence = sequences
            run.status, run.result = RunStatus.FAILED, None
            run.error, run.error_code = describe_failure(failure)


def describe_failure(error: Exception) -> tuple[str, str]:
    """The message and the code to store for an exception."""
    code = getattr(error, "code", None)
    if isinstance(error, NodeError | DynmodelError) and isinstance(code, str):
        return as_text(str(error)), code[:64]
    return as_text(f"{type(error).__name__}: {error}"), "ERROR"
