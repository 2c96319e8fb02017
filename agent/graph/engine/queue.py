"""Hands jobs to DBOS. A job names a row and nothing more, so one that is lost or repeated does no harm."""

import logging
import threading
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from agent.graph.engine.slots import start_directly
from agent.graph.engine.wakeups import wake_workers

if TYPE_CHECKING:
    from dbos import DBOSClient
    from sqlalchemy import Engine

logger = logging.getLogger(__name__)

APPLICATION = "dynmodel"
#: DBOS recovers only jobs of its own version. Jobs hold no logic, so every release can run those of any other.
JOB_FORMAT = "1"
TASK_QUEUE = "dynmodel-tasks"
#: For the nodes that call a language model, so that a stalled provider holds up no other work.
MODEL_QUEUE = "dynmodel-model-tasks"
#: Apart from the tasks, so that a timeout is noticed even while every thread is busy with a node.
TIMER_QUEUE = "dynmodel-timers"
RUN_TASK = "dynmodel.run_task"
RUN_MODEL_TASK = "dynmodel.run_model_task"
VISIT_RUN = "dynmodel.visit_run"
_MODEL_SUFFIX = "/model"
_CLIENT_CONNECTIONS = 2
_DISTANT = timedelta(minutes=2)
_UNDEFINED_TABLE = "42P01"

_connecting = threading.Lock()
_client: "DBOSClient | None" = None
_engine: "Engine | None" = None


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


def connection_arguments(application_name: str) -> dict[str, Any]:
    """No prepared statements, as in Django. Behind a pooler the next transaction may get a session without them."""
    return {} if connection.vendor == "sqlite" else {"application_name": application_name, "prepare_threshold": None}


def queue_of(job_id: str) -> str:
    """A task's job is named by the task and the number of its dispatch, with a suffix in the model queue."""
    if job_id.endswith(_MODEL_SUFFIX):
        return MODEL_QUEUE
    return TASK_QUEUE if job_id.partition("/")[2].isdigit() else TIMER_QUEUE


def disconnect() -> None:
    global _client, _engine
    with _connecting:
        if _client is not None:
            _client.destroy()
        if _engine is not None:
            _engine.dispose()
        _client = _engine = None


def enqueue_task(task_id: UUID, run_id: UUID, dispatch: int, due: datetime | None) -> None:
    def hand_on() -> None:
        if due or not start_directly(task_id, run_id):
            _enqueue(TASK_QUEUE, RUN_TASK, f"{task_id}/{dispatch}", task_id, due)

    transaction.on_commit(hand_on)


def enqueue_model_task(task_id: UUID, dispatch: int) -> None:
    job_id = f"{task_id}/{dispatch}{_MODEL_SUFFIX}"
    transaction.on_commit(lambda: _enqueue(MODEL_QUEUE, RUN_MODEL_TASK, job_id, task_id, None))


def queued_tasks(dispatches: Sequence[tuple[UUID, int]], workers: Collection[str]) -> set[UUID]:
    """Those of the tasks whose job for that dispatch is still to be taken, or is with one of the workers."""
    if not (ids := [f"{task}/{dispatch}{suffix}" for task, dispatch in dispatches for suffix in ("", _MODEL_SUFFIX)]):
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
        level = logging.DEBUG if _lacks_tables(error) else logging.WARNING
        logger.log(level, "Job %s is not queued yet; a worker will find its row: %s", job_id, type(error).__name__)


def _lacks_tables(error: Exception) -> bool:
    """No fault on a new installation. The first worker makes the tables, and then queues whatever is waiting."""
    cause = getattr(error, "orig", None)
    return getattr(cause, "sqlstate", None) == _UNDEFINED_TABLE or str(cause).startswith("no such table")


def _postgresql_engine() -> "Engine":
    """The client takes no arguments for the connections of an engine that it makes itself."""
    from sqlalchemy import create_engine, make_url

    return create_engine(
        make_url(system_database_url()).set(drivername="postgresql+psycopg"),
        connect_args=connection_arguments("dbos_transact_client"),
        pool_size=_CLIENT_CONNECTIONS,
        max_overflow=0,
        pool_pre_ping=True,
    )


def _connect() -> "DBOSClient":
    # Imported here, since most commands never queue a job and DBOS is slow to import.
    from dbos import DBOSClient, DBOSPortableJSONSerializer

    global _client, _engine
    with _connecting:
        if _client is None:
            _engine = _postgresql_engine() if connection.vendor == "postgresql" else None
            _client = DBOSClient(
                system_database_url=system_database_url(),
                system_database_engine=_engine,
                system_database_pool_size=_CLIENT_CONNECTIONS,
                serializer=DBOSPortableJSONSerializer(),
                application_name=APPLICATION,
                lazy=True,
                retry_connection_errors=False,
            )
        return _client
