from typing import Any

from django.db.backends.base.base import NO_DB_ALIAS
from django.db.backends.postgresql import base

from dynmodel.project.postgresql.pool import PromptPool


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
        # By default the server keeps the locks of a machine that has vanished for two hours.
        connection.execute(
            "SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
        )
