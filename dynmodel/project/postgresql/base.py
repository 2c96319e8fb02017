from datetime import UTC
from typing import Any

import psycopg
from django.db.backends.base.base import NO_DB_ALIAS
from django.db.backends.postgresql import base

from dynmodel.project.postgresql.pool import PromptPool


class _UtcLoader:
    """Stands for the driver's compiled loader of moments. Django's is in Python, and takes a tenth of a list's time.

    Django replaces any loader whose `timezone` is not the connection's, and the compiled class cannot be given one.
    """

    format, timezone = psycopg.pq.Format.TEXT, UTC

    def __new__(cls, oid: int, context: Any = None) -> Any:
        compiled: Any = psycopg.adapters.get_loader(oid, cls.format)
        return compiled(oid, context)


class DatabaseWrapper(base.DatabaseWrapper):
    @property
    def pool(self) -> Any:
        """Django has no setting for the pool's class, but it uses the pool that it finds."""
        backend: Any = self
        options = self.settings_dict["OPTIONS"].get("pool")
        if options and self.alias != NO_DB_ALIAS and self.alias not in backend._connection_pools:
            pool = PromptPool(
                kwargs={**self.get_connection_params(), "autocommit": True},
                configure=self._configure_pooled,
                open=False,
                # Without pauses that grow with the outage. The next request makes the next try.
                **{"reconnect_timeout": 0, **({} if options is True else options)},
            )
            backend._connection_pools.setdefault(self.alias, pool)
        return super().pool

    def _configure_pooled(self, connection: Any) -> None:
        backend: Any = self
        backend._configure_connection(connection)
        if self.timezone is UTC:
            connection.adapters.register_loader("timestamptz", _UtcLoader)
        # By default the server keeps the locks of a machine that has vanished for two hours.
        connection.execute(
            "SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
        )
