"""Finds in the rows whatever a crash left undone, and queues it again."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agent.graph import queue
from agent.graph.ledger import open_ledger
from agent.graph.models import Run, Task

#: A task that has been pending this long may have lost its job.
LOST_JOB_AGE = timedelta(seconds=5)


def requeue(tasks: QuerySet[Task]) -> None:
    """Takes running tasks from their attempts, which can write nothing from then on."""
    running = tasks.filter(status=Task.Status.RUNNING)
    for task_id, run_id, attempt in list(running.values_list("id", "run_id", "attempt")):
        with open_ledger(run_id) as ledger:
            if task := running.filter(id=task_id, attempt=attempt).first():
                ledger.dispatch(task)


def enqueue_lost_jobs(older_than: timedelta = LOST_JOB_AGE) -> None:
    """Covers a crash between a commit and its enqueue, a job that ended before its claim, and a restored backup."""
    now = timezone.now()
    pending = Task.objects.filter(status=Task.Status.PENDING, queued_at__lte=now - older_than)
    for task_id, run_id, dispatch in list(pending.order_by("queued_at").values_list("id", "run_id", "dispatch")[:1000]):
        if not queue.is_task_queued(task_id, dispatch):
            with open_ledger(run_id) as ledger:
                if task := pending.filter(id=task_id, dispatch=dispatch).first():
                    ledger.dispatch(task)
    for run_id in list(Run.objects.filter(deadline__lte=now).values_list("id", flat=True)):
        with open_ledger(run_id) as ledger:
            ledger.check_deadline()
