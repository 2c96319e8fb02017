"""Finds in the rows whatever a crash left undone, and queues it again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from uuid import UUID

from django.db import OperationalError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent.graph import registry
from agent.graph.engine import queue
from agent.graph.engine.ledger import open_ledger
from agent.graph.errors import UnknownRunError
from agent.graph.models import HumanInput, Run, Task, WorkerHeartbeat
from dynmodel.errors import BusyError, is_connection_error

logger = logging.getLogger(__name__)

#: A task that has been due this long may have lost its job.
LOST_JOB_AGE = timedelta(seconds=5)
#: A node that kills each worker that it runs on must not do so for ever.
MAX_CRASHES = 20
_BATCH = 1000
_REPORTS_PER_ROUND = 200


@contextmanager
def _passing_over_locked(run_id: UUID) -> Iterator[None]:
    """A worker that has frozen may hold a run's lock. That run is left for the next round, and holds up no other."""
    try:
        with suppress(UnknownRunError), transaction.atomic():
            if connection.vendor == "postgresql":
                with connection.cursor() as cursor:
                    cursor.execute("SET LOCAL lock_timeout = '1s'")
            yield
    except OperationalError as error:
        if is_connection_error(error) or not BusyError.instead_of(error):
            raise
        logger.info("Run %s is locked, and will be looked at again", run_id)


def requeue(tasks: QuerySet[Task], *, crashed: bool = False) -> None:
    """Takes running tasks from their attempts, which can write nothing from then on."""
    running = tasks.filter(status=Task.Status.RUNNING)
    for task_id, run_id, attempt in list(running.values_list("id", "run_id", "attempt")):
        with _passing_over_locked(run_id), open_ledger(run_id) as ledger:
            if task := running.filter(id=task_id, attempt=attempt).first():
                task.crashes += crashed
                if task.crashes < MAX_CRASHES:
                    ledger.dispatch(task)
                else:
                    ledger.set_aside(task, Task.Status.FAILED)
                    message = f"The node {task.node!r} lost its worker or its database {MAX_CRASHES} times."
                    ledger.fail(message, "WORKER_LOST")


def visit(run_id: UUID) -> None:
    """A hook that fails here is called again on the next round, and holds up no other run."""
    try:
        with suppress(UnknownRunError), open_ledger(run_id) as ledger:
            ledger.visit()
    except Exception:
        logger.exception("What is due in run %s has failed, and will be tried again", run_id)


def enqueue_lost_jobs(older_than: timedelta = LOST_JOB_AGE) -> None:
    """Covers a crash between a commit and its enqueue, a job that ended before its claim, and a restored backup."""
    now, workers = timezone.now(), WorkerHeartbeat.objects.values_list("id", flat=True)
    # What a takeover passed over, and what a worker took after it had been given up for dead.
    requeue(Task.objects.exclude(worker__in=workers), crashed=True)
    pending = Task.objects.filter(status=Task.Status.PENDING, due_at__lte=now - older_than)
    oldest = list(pending.order_by("due_at").values_list("id", "dispatch", "run_id")[:_BATCH])
    queued = queue.queued_tasks([(task_id, dispatch) for task_id, dispatch, _ in oldest], set(workers))
    for task_id, dispatch, run_id in oldest:
        if task_id not in queued:
            with _passing_over_locked(run_id), open_ledger(run_id) as ledger:
                if task := pending.filter(id=task_id, dispatch=dispatch).first():
                    ledger.dispatch(task)
    due = {
        *Run.objects.filter(deadline__lte=now).values_list("id", flat=True),
        *Run.objects.filter(unreported=True, finished_at__lte=now - older_than).values_list("id", flat=True),
        *HumanInput.objects.filter(closed_at=None, expires_at__lte=now).values_list("task__run_id", flat=True),
    }
    for run_id in due:
        visit(run_id)


def report_waits() -> None:
    """Calls `on_queued` for the runs that have long been waiting, in whichever queue."""
    listening = [name for name, agent in registry.agents.items() if "queued" in agent.hooks]
    pending = Task.objects.filter(status=Task.Status.PENDING, due_at__lte=timezone.now() - LOST_JOB_AGE)
    # The newest first, since the oldest have been told before.
    runs = pending.filter(run__agent__in=listening).order_by("-due_at").values_list("run_id", flat=True)
    for run_id in set(runs[:_REPORTS_PER_ROUND]):
        with _passing_over_locked(run_id), open_ledger(run_id) as ledger:
            ledger.report_wait()
