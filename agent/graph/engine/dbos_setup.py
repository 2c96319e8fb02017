"""Launches and stops DBOS in a worker's process.

This module alone uses private parts of DBOS, which is why `pyproject.toml` pins its minor version. The public API can
neither tell that a job has ended, nor stop taking jobs while those under way finish.
"""

import threading
from collections.abc import Callable
from contextlib import suppress

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from dbos import error as dbos_errors
from django.db import connection
from sqlalchemy.exc import SQLAlchemyError

from agent.graph.engine import queue
from dynmodel.startup import StartupError, call_in_time

_POLLER = "queue-worker-"
#: DBOS signs in as the session's user, whichever role Django assumes.
_MAY_KEEP_JOBS = """
    SELECT quote_ident(session_user), CASE
        WHEN to_regnamespace('dbos') IS NULL THEN has_database_privilege(session_user, current_database(), 'CREATE')
        ELSE has_schema_privilege(session_user, 'dbos', 'USAGE') AND (
            has_schema_privilege(session_user, 'dbos', 'CREATE')
            OR EXISTS (SELECT FROM pg_tables WHERE schemaname = 'dbos')
        )
    END
"""


def create(worker_id: str, threads: int) -> DBOS:
    """Raises StartupError if the process already has a DBOS, or if the database role could not launch one."""
    _require_schema_rights()
    dbos = DBOS(
        config=DBOSConfig(
            name=queue.APPLICATION,
            system_database_url=queue.system_database_url(),
            application_version=queue.JOB_FORMAT,
            executor_id=worker_id,
            serializer=DBOSPortableJSONSerializer(),
            max_executor_threads=threads,
            sys_db_pool_size=4,
            db_engine_kwargs={"connect_args": queue.connection_arguments("dbos_transact")},
            log_level="WARNING",
        )
    )
    # DBOS is a singleton, and ignores a second configuration.
    if DBOS.executor_id != worker_id:
        raise StartupError(
            "This process has already set up DBOS, and a worker needs it to itself. If the project uses DBOS, "
            "call DBOS(...) only in its own processes, and not in settings.py or in an app's ready()."
        )
    # A full worker passes over the wakes that it gets, so it must look again when a job ends.
    dbos._active_workflows_set.on_idle = lambda job_id: wake(queue.queue_of(job_id))
    return dbos


def launch(then: Callable[[], None]) -> None:
    """Launches DBOS and calls `then`, under one time limit, since DBOS retries for ever. Raises StartupError."""

    def work() -> None:
        DBOS.launch()
        then()

    try:
        call_in_time("the tables of the job queue", work)
    except (dbos_errors.DBOSException, SQLAlchemyError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise StartupError(f"The job queue cannot be set up: {cause}") from error


def wake(queue_name: str) -> None:
    # A node that outlasts its worker still ends, and may queue a job, when there is no poller left to wake.
    with suppress(dbos_errors.DBOSException):
        DBOS.wake_queue(queue_name)


def stop_taking_jobs(dbos: DBOS, seconds: float) -> None:
    """`DBOS.destroy` drops its threads before its pollers have stopped, and a job taken just then is stranded."""
    for event in dbos.background_thread_stop_events:
        event.set()
    for poller in threading.enumerate():
        if poller.name.startswith(_POLLER):
            DBOS.wake_queue(poller.name.removeprefix(_POLLER))
            poller.join(seconds)


def _require_schema_rights() -> None:
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        cursor.execute(_MAY_KEEP_JOBS)
        role, is_allowed = cursor.fetchone()
    if not is_allowed:
        raise StartupError(
            f"The database role {role} may not create or use the schema dbos, which holds the job queue. Have an "
            f"administrator run this in the database {connection.settings_dict['NAME']}: "
            f"CREATE SCHEMA IF NOT EXISTS dbos; GRANT ALL ON SCHEMA dbos TO {role};"
        )
