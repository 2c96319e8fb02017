"""Keeps a reader of the feed from passing a change that has yet to commit.

PostgreSQL hands out ids as rows are inserted, and commits them in any order. So before a transaction logs its first
change, it takes a shared advisory lock whose key holds the last id given so far. All its own ids are higher. A reader
stops at the lowest such key. No writer waits for these locks, and they go with the transaction, however it ends.
SQLite has one writer at a time, so it needs none of this.
"""

from django.db import connection

from dynmodel.records.models import Change

_TAG = int.from_bytes(b"cl")
_LAST_ID = f"coalesce(pg_sequence_last_value(pg_get_serial_sequence('{Change._meta.db_table}', 'id')::regclass), 0)"

#: A query of one row. The setting limits it to one lock for each transaction, and a rollback takes back both.
HOLD_FEED = (
    "SELECT CASE WHEN current_setting('dynmodel.holds_feed', true) IS DISTINCT FROM 'on' THEN "
    f"pg_advisory_xact_lock_shared({_TAG << 48} + {_LAST_ID})::text || set_config('dynmodel.holds_feed', 'on', true) "
    "END OFFSET 0"
)


def settled_sequence() -> int | None:
    """No change up to this one can still appear. None where that is true of every change that can be seen."""
    if connection.vendor != "postgresql":
        return None
    with connection.cursor() as cursor:
        # In this order: a writer that takes its lock after the second look gets ids above the first.
        cursor.execute(f"SELECT {_LAST_ID}")
        last = cursor.fetchone()[0]
        cursor.execute(
            f"SELECT min(((classid::bigint << 32) | objid::bigint) - {_TAG << 48}) FROM pg_locks "
            f"WHERE locktype = 'advisory' AND objsubid = 1 AND classid::bigint >> 16 = {_TAG} "
            "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        held = cursor.fetchone()[0]
    return int(last if held is None else min(last, held))
