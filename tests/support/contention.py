"""Puts a second writer in the middle of a first one's transaction, on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from dynmodel.host import writing
from tests.support.server import eventually
from tests.support.threads import race


def meanwhile(first, second, then=None):
    """Runs `second` while `first` has not committed. Returns whether it had to wait, and what it returned or raised.

    `then` goes on with the first transaction while `second` waits. If that makes a deadlock, `second` loses it.
    """
    with ThreadPoolExecutor(1) as threads, writing(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL deadlock_timeout = '1min'")
        first()
        running = threads.submit(race, second)

        def is_waiting():
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            return cursor.fetchone() is not None

        eventually(lambda: running.done() or is_waiting())
        has_waited = not running.done()
        if then:
            then()
    return has_waited, running.result()[0]
