"""Tells workers that a queue has a job, so that none waits for its next poll. A lost call only delays the job.

Between processes it uses PostgreSQL's NOTIFY: the jobs are in that database, so it works whenever they do.
"""

import logging
import selectors
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from django.db import connection

logger = logging.getLogger(__name__)

CHANNEL = "dynmodel_jobs"
_RECONNECT_SECONDS = 1
#: It sends nothing, so only keepalives can tell it that the server has gone without a word.
_CONNECTION_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 20, "keepalives_interval": 5, "keepalives_count": 3}

_local: "_Listener | None" = None


def wake_workers(queue: str) -> None:
    """Call it outside a transaction, once the job can be seen."""
    if listener := _local:
        listener.wake(queue)
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_notify(%s, %s)", [CHANNEL, f"{queue} {listener.id if listener else ''}"])


@contextmanager
def woken(queues: Sequence[str], wake: Callable[[str], None]) -> Iterator[None]:
    """While the block lasts, `wake` is called with the name of each queue that gets a job."""
    global _local
    stopping, stop = socket.socketpair()
    _local = listener = _Listener(queues, wake, stopping)
    thread = threading.Thread(target=listener.run, name="dynmodel-wakes", daemon=True)
    thread.start()
    try:
        yield
    finally:
        _local = None
        stop.close()
        thread.join()
        stopping.close()


class _Listener:
    def __init__(self, queues: Sequence[str], wake: Callable[[str], None], stopping: socket.socket) -> None:
        self.id, self.wake = uuid4().hex, wake
        self._queues, self._stopping = queues, stopping

    def run(self) -> None:
        if connection.vendor != "postgresql":
            return self._wake_all()
        backend: Any = connection
        while True:
            try:
                # Not one from the pool, since it is kept for good.
                parameters = {**_CONNECTION_DEFAULTS, **connection.get_connection_params(), "autocommit": True}
                with backend.Database.connect(**parameters) as database:
                    return self._listen(database)
            except Exception as error:
                logger.info("Jobs from other processes wait for a poll, until the database is back: %s", error)
            if self._wait(seconds=_RECONNECT_SECONDS):
                return None

    def _listen(self, database: Any) -> None:
        database.execute(f"LISTEN {CHANNEL}")
        # For the jobs that came while nobody listened.
        self._wake_all()
        while True:
            for notice in database.notifies(timeout=0):
                queue, _, sender = notice.payload.partition(" ")
                if queue in self._queues and sender != self.id:
                    self.wake(queue)
            if self._wait(database):
                return

    def _wake_all(self) -> None:
        for queue in self._queues:
            self.wake(queue)

    def _wait(self, *files: Any, seconds: float | None = None) -> bool:
        """Until one of the files can be read. Returns whether it is time to stop."""
        with selectors.DefaultSelector() as selector:
            for file in (self._stopping, *files):
                selector.register(file, selectors.EVENT_READ)
            return any(key.fileobj is self._stopping for key, _ in selector.select(seconds))
