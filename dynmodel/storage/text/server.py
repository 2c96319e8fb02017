"""What a PostgreSQL database can do with text. Neither answer depends on its locale or on the role's rights."""

from typing import Any

#: ICU's order for no language in particular. PostgreSQL has it wherever it was built with ICU.
ROOT_COLLATION = "und-x-icu"

_has_icu: dict[str, bool] = {}


def is_unicode(connection: Any) -> bool:
    connection.ensure_connection()
    return bool(connection.connection.info.parameter_status("server_encoding") == "UTF8")


def has_icu(connection: Any) -> bool:
    if not is_unicode(connection):
        return False
    if connection.alias not in _has_icu:
        # On the driver's own connection, so that a process's first request logs the same queries as any other.
        with connection.wrap_database_errors:
            found = connection.connection.execute("SELECT FROM pg_collation WHERE collname = %s", [ROOT_COLLATION])
        _has_icu[connection.alias] = found.rowcount > 0
    return _has_icu[connection.alias]
