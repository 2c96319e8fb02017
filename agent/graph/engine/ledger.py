"""Every change to a run. Each is made in one transaction, under the lock that the run shares with its subagents."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from agent.graph import registry
from agent.graph.analytics import model_call_columns
from agent.graph.definition import Agent
from agent.graph.encoding import as_json, as_text, excerpt, millis
from agent.graph.engine import notifications, queue
from agent.graph.errors import UnknownRunError
from agent.graph.models import ChunkRow, HumanInput, NestedOperation, Run, Task
from agent.graph.replay.exceptions import describe_failure
from agent.graph.results import ACTIVE, Chunk, NestedOp, NestedOpType, RunStatus
from agent.graph.users import as_part_of
from agent.logs import logged_as

logger = logging.getLogger(__name__)

#: Passing through a queue is no news, so `on_queued` hears only of a wait that lasts.
NOTABLE_WAIT = timedelta(seconds=1)
PARENT_ENDED = "The run that started it has ended."


class RunContext:
    """What a hook is given: the run as it stands in the hook's transaction."""

    def __init__(self, ledger: "Ledger") -> None:
        run = ledger.run
        self._ledger = ledger
        self.id: UUID = run.id
        self.agent: str = run.agent
        self.metadata: dict[str, Any] = run.metadata
        self.status = RunStatus(run.status)
        self.result: Any = run.result
        self.error: str = run.error
        self.error_code: str = run.error_code
        self.in_experiment = run.experiment_id is not None

    def stream_chunk(self, value: Any) -> None:
        self._ledger.add_chunk(as_json(value, for_clients=True))


@contextmanager
def open_ledger(run_id: UUID) -> Iterator["Ledger"]:
    """One lock for a whole family, since a cancel goes from parent to child and a result the other way."""
    with logged_as(run_id), transaction.atomic():
        locking = Run.objects.select_for_update(no_key=True)
        if (run := next(iter(locking.filter(id=run_id, root=None)), None)) is None:
            row = Run.objects.filter(id=run_id)
            run = row.first() if locking.filter(id__in=row.values("root")).values_list("id").first() else None
        if run is None:
            raise UnknownRunError(f"There is no run {run_id}.")
        ledger = Ledger(run, {})
        yield ledger
        ledger.save()


class Ledger:
    def __init__(self, run: Run, family: dict[UUID, "Ledger"]) -> None:
        self.run = run
        # An agent that a deploy has removed has no nodes and no hooks, and its runs can still be ended.
        self.agent = registry.agents.get(run.agent) or Agent(run.agent, max_steps=0)
        self.family = family
        family[run.id] = self
        self._saved = self._values()

    @property
    def is_active(self) -> bool:
        return self.run.status in ACTIVE

    def of(self, run_id: UUID) -> "Ledger":
        """The ledger of another run under the same lock."""
        return self.family.get(run_id) or Ledger(Run.objects.get(id=run_id), self.family)

    def save(self) -> None:
        for each in self.family.values():
            if changed := {name: value for name, value in each._values().items() if value != each._saved[name]}:
                Run.objects.filter(id=each.run.id).update(**changed)
                each._saved |= changed
                if changed.keys() != {"steps"}:
                    notifications.notify(each.run.id)

    def _values(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self.run).items() if not name.startswith("_")}

    def _call_hook(self, name: str, *args: Any) -> None:
        if hook := self.agent.hooks.get(name):
            with logged_as(self.run.id), as_part_of(self.run):
                hook(RunContext(self), *args)

    def start(self, timeout: timedelta | None) -> None:
        self.begin(timeout)
        self.dispatch(self.new_task(self.agent.entry.name, self.run.args))

    def begin(self, timeout: timedelta | None) -> None:
        """All of a start but its first task."""
        self.run.time_left = timeout
        self._start_clock()
        self._call_hook("start")

    def new_task(self, node: str, args: Sequence[Any], **more: Any) -> Task:
        self.run.steps += 1
        return Task(run=self.run, number=self.run.steps, node=node, args=args, **more)

    def dispatch(self, task: Task, delay: timedelta = timedelta(0), *, calls_model: bool = False) -> None:
        """Queues the task, and shuts out whichever attempt had it. One that `calls_model` can have no delay."""
        task.status, task.attempt, task.worker = Task.Status.PENDING, None, ""
        task.dispatch += 1
        task.due_at = timezone.now() + delay
        task.save()
        if not calls_model:
            queue.enqueue_task(task.id, self.run.id, task.dispatch, task.due_at if delay else None)
            return
        queue.enqueue_model_task(task.id, task.dispatch)
        if "queued" in self.agent.hooks:
            queue.enqueue_visit(self.run.id, task.due_at + 1.1 * NOTABLE_WAIT)

    def claim(self, task: Task, worker: str, attempt: UUID) -> Task:
        task.run, task.status, task.attempt, task.worker = self.run, Task.Status.RUNNING, attempt, worker
        task.starts += 1
        task.started_at = task.started_at or timezone.now()
        task.save()
        return task

    def set_aside(self, task: Task, status: Task.Status, **more: Any) -> None:
        """Takes the task from its attempt, for good or until what it waits for has come."""
        finished_at = None if status in Task.OPEN else timezone.now()
        Task.objects.filter(id=task.id).update(status=status, attempt=None, finished_at=finished_at, **more)

    def settle(self) -> None:
        """Brings the run's status in line with its tasks'. The clock stands still while only people are awaited."""
        run, now = self.run, timezone.now()
        statuses = set(run.tasks.filter(status__in=Task.OPEN).values_list("status", flat=True).distinct())
        if not statuses:
            return self._end_without_result()
        is_busy = bool(statuses & {Task.Status.PENDING, Task.Status.RUNNING})
        if not is_busy and Task.Status.WAITING_FOR_AGENT in statuses:
            awaited = run.tasks.filter(status=Task.Status.WAITING_FOR_AGENT).values("awaited_run_id")
            is_busy = Run.objects.filter(id__in=awaited, status=RunStatus.RUNNING).exists()
        if is_busy == (run.status == RunStatus.RUNNING):
            return None
        if is_busy:
            run.status = RunStatus.RUNNING
            self._start_clock()
        else:
            run.status, run.waiting_since = RunStatus.WAITING, now
            if run.deadline:
                run.time_left, run.deadline = run.deadline - now, None
        return self._tell_parent()

    def _end_without_result(self) -> None:
        """In a fork, a branch that was taken over may have given one."""
        for output in self.run.tasks.exclude(taken_over_from=None).values_list("output", flat=True).iterator(100):
            if "result" in output:
                return self.finish(RunStatus.SUCCEEDED, result=output["result"])
        return self.fail("Every node has returned, and none of them gave a result.", "NO_RESULT")

    def _start_clock(self) -> None:
        run = self.run
        self._count_wait()
        if run.time_left is not None:
            run.deadline, run.time_left = timezone.now() + run.time_left, None
            queue.enqueue_visit(run.id, run.deadline)

    def _count_wait(self) -> None:
        if self.run.waiting_since:
            self.run.waited += timezone.now() - self.run.waiting_since
            self.run.waiting_since = None

    def _tell_parent(self) -> None:
        if self.run.parent_id and (parent := self.of(self.run.parent_id)).is_active:
            self.save()
            if not self.is_active:
                for task in parent.run.tasks.filter(status=Task.Status.WAITING_FOR_AGENT, awaited_run_id=self.run.id):
                    parent.dispatch(task)
            parent.settle()

    def close_request(self, request: HumanInput, answer: str | None, answered_by: str | None = None) -> None:
        """Lets the node that asked go on, with the answer or with none."""
        request.answer, request.answered_by, request.closed_at = answer, answered_by, timezone.now()
        request.save(update_fields=["answer", "answered_by", "closed_at"])
        outcome = {"timed_out": True} if answer is None else {"answer": excerpt(answer), "answered_by": answered_by}
        info = {"request_id": request.id, "prompt": excerpt(request.prompt), **outcome}
        self.add_nested_op(request.task, NestedOpType.HUMAN_INPUT, millis(request.asked_at), millis(), info)
        self.dispatch(request.task)
        self.settle()

    def check_deadline(self) -> None:
        if self.is_active and self.run.deadline and self.run.deadline <= timezone.now():
            self.fail("The run took longer than it may.", "TIMED_OUT")

    def visit(self) -> None:
        """Does whatever has come due: a timeout, word of a wait, or the report of the run's end."""
        self.check_deadline()
        for request in HumanInput.objects.filter(task__run=self.run, closed_at=None, expires_at__lte=timezone.now()):
            self.close_request(request, None)
        self.report_wait()
        if self._saved["unreported"]:
            self._report()

    def report_wait(self) -> None:
        if "queued" in self.agent.hooks and self.run.is_queued(at_least=NOTABLE_WAIT):
            self._try_hook("queued")

    def _try_hook(self, name: str) -> Exception | None:
        """Returns what the hook raised, if anything. Its writes are then undone."""
        sequences = self.run.first_sequence, self.run.last_sequence
        try:
            with transaction.atomic():
                self._call_hook(name)
        except Exception as failure:
            logger.exception("The on_%s hook of run %s failed", name, self.run.id)
            self.run.first_sequence, self.run.last_sequence = sequences
            return failure
        return None

    def _report(self) -> None:
        """A hook that fails holds up no other, and is the only one to be called again."""
        run = self.run
        run.unreported = False
        for name, observer in registry.observers.items():
            if name not in run.reported_to and observer.hears_of(run):
                try:
                    with transaction.atomic(), as_part_of(run):
                        observer.call(RunContext(self))
                    run.reported_to = [*run.reported_to, name]
                except Exception:
                    logger.exception("The hook %s failed for run %s, and will be called again", name, run.id)
                    run.unreported = True

    def add_chunk(self, value: Any, task: Task | None = None, index: int | None = None, **more: Any) -> None:
        run = self.run
        origin = {"node": task.node, "step_id": task.id} if task else {}
        fields = {"sequence": run.last_sequence + 1, "occurred_at": timezone.now(), "value": value, **origin, **more}
        ChunkRow.objects.create(run=run, index=index, **fields)
        run.last_sequence += 1
        if run.retained_chunks and run.last_sequence - run.first_sequence >= run.retained_chunks:
            run.first_sequence = run.last_sequence - run.retained_chunks + 1
            run.chunks.filter(sequence__lt=run.first_sequence).delete()
        self._call_hook("chunk", Chunk(**fields))

    def reset_chunks(self, task: Task, index: int) -> None:
        """Takes back the task's chunks from that one on."""
        first = self.run.chunks.filter(step_id=task.id, index=index).order_by("sequence").last()
        self.add_chunk(None, task, reset_from=first.sequence if first else self.run.first_sequence if index else 1)

    def add_nested_op(self, task: Task, type: NestedOpType, start: int, finish: int, info: Mapping[str, Any]) -> None:
        operation = NestedOp(type=type, start_time_millis=start, finish_time_millis=finish, info=as_json(info))
        columns = model_call_columns(operation.info) if type is NestedOpType.MODEL_CALL else {}
        NestedOperation.objects.create(task=task, **vars(operation), **columns)
        self._call_hook("nested_op", operation)

    def fail(self, error: str, code: str) -> None:
        self.finish(RunStatus.FAILED, error=error, code=code)

    def finish(self, status: RunStatus, *, result: Any = None, error: str = "", code: str = "") -> None:
        run, now = self.run, timezone.now()
        self._count_wait()
        run.status, run.result, run.error, run.error_code = status, result, as_text(error), code
        run.finished_at, run.deadline = now, None
        run.latency_millis = max(int((now - run.started_at - run.waited).total_seconds() * 1000), 0)
        if run.tasks.filter(status__in=Task.OPEN).update(status=Task.Status.CANCELLED, attempt=None, finished_at=now):
            HumanInput.objects.filter(task__run=run, closed_at=None).update(closed_at=now)
        self._call_finish_hook()
        self._cancel_subagents()
        if any(observer.hears_of(run) for observer in registry.observers.values()):
            run.unreported = True
            queue.enqueue_visit(run.id)
        self._tell_parent()

    def _call_finish_hook(self) -> None:
        run = self.run
        if "finish" in self.agent.hooks and (failure := self._try_hook("finish")) is not None:
            run.status, run.result = RunStatus.FAILED, None
            run.error, run.error_code = describe_failure(failure)

    def _cancel_subagents(self) -> None:
        """After a success, one that a finished node started and that nobody waits for may carry on."""
        run = self.run
        active = Run.objects.filter(root=run.root_id or run.id, status__in=ACTIVE).values_list("id", "ancestors")
        below = [(run_id, ancestors) for run_id, ancestors in active if str(run.id) in ancestors]
        if below and run.status == RunStatus.SUCCEEDED:
            cut_short = run.tasks.filter(status=Task.Status.CANCELLED).values_list("id", "awaited_run_id")
            unneeded = {each for pair in cut_short for each in pair}
            below = [each for each in below if {each[0], self.of(each[0]).run.started_by} & unneeded]
        for run_id, _ in sorted(below, key=lambda each: len(each[1])):
            if (child := self.of(run_id)).is_active:
                child.finish(RunStatus.CANCELLED, error=PARENT_ENDED)
