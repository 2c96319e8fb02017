"""Hands jobs to DBOS. A job names a row and nothing more, so one that is lost or repeated does no harm."""

import logging
import threading
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from agent.graph.places import start_here
from agent.graph.waking import wake_workers

if TYPE_CHECKING:
    from dbos import DBOSClient

logger = logging.getLogger(__name__)

APPLICATION = "dynmodel"
#: DBOS recovers only jobs of its own version. Jobs hold no logic, so every release can run those of any other.
JOB_FORMAT = "1"
TASK_QUEUE = "dynmodel-tasks"
#: Apart from the tasks, so that a timeout is noticed even while every thread is busy with a node.
TIMER_QUEUE = "dynmodel-timers"
RUN_TASK = "dynmodel.run_task"
VISIT_RUN = "dynmodel.visit_run"
_DISTANT = timedelta(minutes=2)

_connecting = threading.Lock()
_client: "DBOSClient | None" = None


def system_database_url() -> str:
    """A schema in our PostgreSQL database, or a file beside our SQLite one: in the same file it would deadlock."""
    from sqlalchemy import URL

    config = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"sqlite:///{Path(config['NAME']).with_suffix('.jobs.sqlite3')}"
    query = {key: value for key, value in config["OPTIONS"].items() if isinstance(value, str) and key != "assume_role"}
    query |= {key.lower(): str(config[key]) for key in ("HOST", "PORT") if config[key]}
    url = URL.create(
        "postgresql", config["USER"] or None, config["PASSWORD"] or None, database=config["NAME"], query=query
    )
    return url.render_as_string(hide_password=False)


def queue_of(job_id: str) -> str:
    """Only a task's job has a name that ends in the number of its dispatch."""
    return TASK_QUEUE if job_id.partition("/")[2].isdigit() else TIMER_QUEUE


def disconnect() -> None:
    global _client
    with _connecting:
        if _client is not None:
            _client.destroy()
            _client = None


def enqueue_task(task_id: UUID, run_id: UUID, dispatch: int, due: datetime | None) -> None:
    def hand_on() -> None:
        if due or not start_here(task_id, run_id):
            _enqueue(TASK_QUEUE, RUN_TASK, f"{task_id}/{dispatch}", task_id, due)

    transaction.on_commit(hand_on)


def queued_tasks(dispatches: Sequence[tuple[UUID, int]], workers: Collection[str]) -> set[UUID]:
    """Those of the tasks whose job for that dispatch is still to be taken, or is with one of the workers."""
    if not (ids := [f"{task_id}/{dispatch}" for task_id, dispatch in dispatches]):
        return set()
    jobs = _connect().list_workflows(workflow_ids=ids, load_input=False, load_output=False)
    return {
        UUID(job.workflow_id.partition("/")[0])
        for job in jobs
        if job.status in ("DELAYED", "ENQUEUED") or (job.status == "PENDING" and job.executor_id in workers)
    }


def enqueue_visit(run_id: UUID, due: datetime | None = None) -> None:
    """Has a worker look at the run then. Most distant timeouts never fall due, so the periodic round finds those."""
    if due is None or due - timezone.now() < _DISTANT:
        job_id = f"{run_id}/{due.timestamp() if due else 'ended'}"
        transaction.on_commit(lambda: _enqueue(TIMER_QUEUE, VISIT_RUN, job_id, run_id, due))


def _enqueue(queue: str, workflow: str, job_id: str, row_id: UUID, due: datetime | None) -> None:
    from dbos import EnqueueOptions

    options = EnqueueOptions(queue_name=queue, workflow_name=workflow, workflow_id=job_id, app_version=JOB_FORMAT)
    if due:
        options["delay_seconds"] = max((due - timezone.now()).total_seconds(), 0.001)
    try:
        _connect().enqueue(options, str(row_id))
        if not due:
            wake_workers(queue)
    except Exception as error:
        logger.warning("Job %s is not queued yet; a worker will find its row: %s", job_id, type(error).__name__)


def _connect() -> "DBOSClient":
    # Imported here, since most commands never queue a job and DBOS is slow to import.
    from dbos import DBOSClient, DBOSPortableJSONSerializer

    global _client
    with _connecting:
        if _client is None:
            _client = DBOSClient(
                system_database_url=system_database_url(),
                system_database_pool_size=2,
                serializer=DBOSPortableJSONSerializer(),
                application_name=APPLICATION,
                lazy=True,
                retry_connection_errors=False,
            )
        return _client
