import math
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

_OUTAGE_SECONDS = 1
#: A connection that worked this recently is not asked again. On a busy server that spares each request a round trip.
_RECENT_SECONDS = 0.05

_returned_at: WeakKeyDictionary[Any, float] = WeakKeyDictionary()


class PromptPool(ConnectionPool[Any]):
    """Hands out only connections that work, and does not keep callers waiting for a server that is down.

    The library's own check pauses after each dead connection, twice as long each time. After a restart they are all
    dead, so requests would time out on a server that is back.
    """

    _served_at = 0.0

    def getconn(self, timeout: float | None = None) -> Any:
        deadline = monotonic() + (self.timeout if timeout is None else timeout)
        while True:
            connection = self._wait_until(deadline)
            try:
                self._require_working(connection)
            except BaseException as error:
                self.putconn(connection)
                if not isinstance(error, psycopg.Error):
                    raise
            else:
                self._served_at = monotonic()
                return connection

    def putconn(self, conn: Any) -> None:
        _returned_at[conn] = monotonic()
        super().putconn(conn)

    def _require_working(self, connection: Any) -> None:
        if monotonic() - _returned_at.get(connection, -math.inf) > _RECENT_SECONDS:
            self.check_connection(connection)
            return
        # Neither call waits. A server that has hung up has left a last message, and the second call finds the end.
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()

    def _wait_until(self, deadline: float) -> Any:
        began, failures = monotonic(), self._failures()
        try:
            return super().getconn(min(_OUTAGE_SECONDS, deadline - began))
        except PoolTimeout:
            if self._failures() > failures and self._served_at < began:
                raise psycopg.OperationalError("the database server accepts no connection") from None
        # The connections are all in use, which is worth waiting for.
        return super().getconn(deadline - monotonic())

    def _failures(self) -> int:
        return self.get_stats().get("connections_errors", 0)
