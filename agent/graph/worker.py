"""A worker: DBOS runs its jobs, and a heartbeat lets the others take over when it dies."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from dbos import DBOS, ScheduleInput
from dbos import error as dbos_errors
from django import db
from django.db.models.functions import Now
from django.utils import timezone

from agent.graph import registry
from agent.graph.engine import dbos_setup, queue, recovery, retention, wakeups
from agent.graph.engine.execution import run_task
from agent.graph.engine.slots import SlotKind, WorkerSlots
from agent.graph.models import Task, WorkerHeartbeat
from agent.graph.registry import PeriodicJob
from dynmodel.conf import installation_zone
from dynmodel.errors import is_connection_error
from dynmodel.startup import call_in_time

__all__ = ["Worker"]

logger = logging.getLogger(__name__)

#: As many again may call a language model.
MAX_PARALLEL_NODES = 16
MAX_PARALLEL_TIMERS = 3
#: One for each job, and one for the heartbeat. A node that waits for a model keeps none.
POOLED_CONNECTIONS = MAX_PARALLEL_NODES + MAX_PARALLEL_TIMERS + 1
HEARTBEAT_SECONDS = 2
DRAIN_SECONDS = 3
PRESUMED_DEAD_AFTER = timedelta(seconds=10)
#: How soon a job is noticed if no wake announces it. On SQLite none comes from another process.
POLL_SECONDS = {"postgresql": 1, "sqlite": 0.25}
_TASK_QUEUES = queue.TASK_QUEUE, queue.MODEL_QUEUE

#: Those of this process's worker.
_slots: WorkerSlots
_stopping = threading.Event()


@contextmanager
def _releasing_connections() -> Iterator[None]:
    try:
        yield
    finally:
        db.connections.close_all()


def _log_failure(error: Exception, message: str, *args: object) -> None:
    """An outage is no fault of ours, and needs no traceback."""
    if is_connection_error(error):
        logger.warning(f"{message}, since the database is away", *args)
    else:
        logger.error(message, *args, exc_info=error)


@_releasing_connections()
def _attempt_task(worker: str, task_id: UUID, attempt: UUID) -> None:
    try:
        run_task(task_id, worker, attempt)
    except Exception as error:
        # The row is left pending, or running under an attempt that is gone. Recovery finds both.
        _log_failure(error, "Task %s was cut short and will be queued again", task_id)


@DBOS.step()
def _run_task_step(task_id: str) -> None:
    _slots.run(UUID(task_id), SlotKind.GENERAL)


@DBOS.workflow(name=queue.RUN_TASK)
def _run_task(task_id: str) -> None:
    _run_task_step(task_id)


@DBOS.step()
def _run_model_task_step(task_id: str) -> None:
    _slots.run(UUID(task_id), SlotKind.MODEL)


@DBOS.workflow(name=queue.RUN_MODEL_TASK)
def _run_model_task(task_id: str) -> None:
    _run_model_task_step(task_id)


@DBOS.step()
@_releasing_connections()
def _visit_run_step(run_id: str) -> None:
    recovery.visit(UUID(run_id))


@DBOS.workflow(name=queue.VISIT_RUN)
def _visit_run(run_id: str) -> None:
    _visit_run_step(run_id)


def _look_after_queues() -> None:
    recovery.enqueue_lost_jobs()
    recovery.report_waits()


def _prune() -> None:
    retention.prune()


def _forget_finished_jobs() -> None:
    before = (timezone.now() - timedelta(minutes=10)).isoformat()
    while finished := DBOS.list_workflows(
        application_name=queue.APPLICATION,
        status=["SUCCESS", "ERROR"],
        end_time=before,
        limit=500,
        load_input=False,
        load_output=False,
    ):
        DBOS.delete_workflows([job.workflow_id for job in finished])


def _all_periodic_jobs() -> dict[str, PeriodicJob]:
    return {
        "dynmodel.enqueue-lost-jobs": PeriodicJob("*/10 * * * * *", _look_after_queues),
        "dynmodel.forget-finished-jobs": PeriodicJob("*/10 * * * *", _forget_finished_jobs),
        "dynmodel.prune-runs": PeriodicJob("7 * * * *", _prune),
        **registry.periodic_jobs,
    }


@DBOS.step()
@_releasing_connections()
def _run_periodic_step(name: str, scheduled_at: datetime) -> None:
    try:
        if (job := _all_periodic_jobs().get(name)) and not job.repeats_at(scheduled_at):
            job.call()
    except Exception as error:
        _log_failure(error, "The periodic job %s failed", name)


@DBOS.workflow(name="dynmodel.run_periodic")
def _run_periodic(scheduled_at: datetime, name: Any) -> None:
    _run_periodic_step(name, scheduled_at)


class Worker:
    """Runs nodes in this process for as long as the `with` block lasts. A process can have one at a time."""

    def __init__(self, *, alone: bool = False, nodes: int | None = None) -> None:
        """One that is not `alone` leaves the configured pool of connections to the rest of its process.

        It runs so many `nodes` at once, and as many again that call a language model.
        """
        self._nodes = nodes or MAX_PARALLEL_NODES
        self.id, self._alone = uuid4().hex, alone
        self._exits, self._openness = ExitStack(), ExitStack()
        self._slots = WorkerSlots(self._nodes, partial(_attempt_task, self.id))
        self._heart = threading.Thread(target=self._keep_beating, name="dynmodel-heartbeat", daemon=True)

    def __enter__(self) -> "Worker":
        """Raises StartupError, and then leaves nothing behind."""
        global _slots
        with ExitStack() as exits:
            self._dbos = dbos_setup.create(self.id, threads=2 * self._nodes + MAX_PARALLEL_TIMERS + 4)
            exits.callback(queue.disconnect)
            exits.callback(DBOS.destroy)
            _slots = self._slots
            _stopping.clear()
            exits.enter_context(self._slots.in_use())
            self._widen_pool(exits)
            call_in_time("the table of the workers' heartbeats", self._mark_alive)
            dbos_setup.launch(then=self._register_queues)
            exits.enter_context(wakeups.woken((*_TASK_QUEUES, queue.TIMER_QUEUE), dbos_setup.wake))
            self._heart.start()
            exits.callback(_stopping.set)
            call_in_time("the tables of the runs", partial(recovery.enqueue_lost_jobs, older_than=timedelta(0)))
            self._exits = exits.pop_all()
        self._openness.enter_context(self._slots.starting_directly())
        return self

    def _register_queues(self) -> None:
        poll = POLL_SECONDS[db.connection.vendor]
        for name in _TASK_QUEUES:
            DBOS.register_queue(name, worker_concurrency=self._nodes, polling_interval_sec=poll)
        DBOS.register_queue(queue.TIMER_QUEUE, worker_concurrency=MAX_PARALLEL_TIMERS)
        DBOS.apply_schedules(
            [
                ScheduleInput(
                    schedule_name=name,
                    workflow_fn=_run_periodic,
                    schedule=job.cron,
                    cron_timezone=installation_zone().key,
                    context=name,
                    queue_name=queue.TIMER_QUEUE,
                )
                for name, job in _all_periodic_jobs().items()
            ]
        )

    def __exit__(self, *exception: object) -> None:
        """Gives its nodes a moment to finish, and hands the rest back so that another worker starts them at once."""
        self._openness.close()
        self._stop_taking_jobs()
        self._drain()
        _stopping.set()
        self._heart.join(PRESUMED_DEAD_AFTER.total_seconds())
        try:
            recovery.requeue(Task.objects.filter(worker=self.id))
            self._drain()
            WorkerHeartbeat.objects.filter(id=self.id).update(seen_at=Now() - PRESUMED_DEAD_AFTER)
        except db.Error as error:
            _log_failure(error, "The worker leaves its tasks to be taken over")
        finally:
            self._exits.close()

    def _widen_pool(self, exits: ExitStack) -> None:
        """A node keeps its connection while it works, so slow nodes would otherwise leave none for anybody else."""
        if pool := getattr(db.connection, "pool", None):
            least, most = pool.min_size, pool.max_size
            needed = POOLED_CONNECTIONS + max(self._nodes - MAX_PARALLEL_NODES, 0)
            pool.resize(least, max(most, needed) if self._alone else most + needed)
            exits.callback(pool.resize, least, most)

    def _stop_taking_jobs(self) -> None:
        dbos_setup.stop_taking_jobs(self._dbos, DRAIN_SECONDS)

    def _drain(self) -> None:
        deadline = time.monotonic() + DRAIN_SECONDS

        def wait() -> None:
            for each in list(self._slots.threads):
                each.join(max(deadline - time.monotonic(), 0))
            with suppress(dbos_errors.DBOSException):
                while time.monotonic() < deadline and DBOS.list_workflows(
                    status="PENDING", executor_id=self.id, limit=1, load_input=False, load_output=False
                ):
                    time.sleep(0.02)

        # In a thread that can be left behind, since DBOS gives no answer for as long as the database is away.
        thread = threading.Thread(target=wait, name="dynmodel-drain", daemon=True)
        thread.start()
        thread.join(DRAIN_SECONDS + 1)

    def _mark_alive(self) -> None:
        # By the database's clock, since the workers' own may differ.
        WorkerHeartbeat(id=self.id, seen_at=Now()).save()

    @_releasing_connections()
    def _keep_beating(self) -> None:
        """Keeps its connection between beats, so that a crowded pool cannot make this worker look dead."""
        silence = PRESUMED_DEAD_AFTER.total_seconds()
        last_beat = judges_from = time.monotonic()
        while True:
            try:
                self._mark_alive()
                gap, last_beat = time.monotonic() - last_beat, time.monotonic()
                if gap > silence / 2:
                    # What kept this worker from the database has probably kept the others from it too.
                    judges_from = last_beat + silence
                if last_beat >= judges_from:
                    self._take_over()
                self._requeue_abandoned()
            except Exception as error:
                _log_failure(error, "A heartbeat failed")
                db.connections.close_all()
            if _stopping.wait(HEARTBEAT_SECONDS):
                return

    def _take_over(self) -> None:
        silent = WorkerHeartbeat.objects.filter(seen_at__lte=Now() - PRESUMED_DEAD_AFTER)
        if dead := list(silent.values_list("id", flat=True)):
            DBOS.recover_workflows(dead)
            recovery.requeue(Task.objects.filter(worker__in=dead), crashed=True)
            silent.filter(id__in=dead).delete()

    def _requeue_abandoned(self) -> None:
        # The rows are read first, so an attempt that is not in the set has made its last write.
        mine = Task.objects.filter(worker=self.id, status=Task.Status.RUNNING)
        if abandoned := set(mine.values_list("attempt", flat=True)) - self._slots.attempts:
            recovery.requeue(mine.filter(attempt__in=abandoned), crashed=True)
