"""Temporary copies of live tables. They stand still while a publish reads them, and then catch up in steps.

A mirror has its table's name, so that every query of this connection reads it instead. It keeps the `xmin` of each row,
the id of the transaction that wrote it, and one scan of the live table then finds what anybody has written since. A
trigger could tell without a scan, but it would have to be committed, and so would outlive a publish that is killed.
"""

import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from dynmodel.storage.migration.compaction import column_positions
from dynmodel.storage.migration.online.blueprints import qualified
from dynmodel.storage.migration.sources import Subset
from dynmodel.storage.migration.sql import execute, quote

#: If the table has lost rows, they are counted in buckets of 2 ** this many ids, and those that are short are searched.
_BUCKET_BITS = 10
#: No column of an entity has a space in its name. Among a mirror's changes, null stands for a deleted row.
_VERSION = '"row version"'
#: Whatever is yet to be committed has this transaction id or a later one.
_OLDEST_OPEN = """
    SELECT open::xid::text FROM pg_current_snapshot() snapshot,
    LATERAL (SELECT pg_snapshot_xip(snapshot) UNION SELECT pg_snapshot_xmax(snapshot)) ids (open)
    ORDER BY ids.open LIMIT 1
"""
#: One statement, so that the changes are those of one moment. `OFFSET 0` keeps each look-up on its index.
_CHANGES = """
    WITH scan AS MATERIALIZED (
        SELECT count(*) AS total,
        array_agg(id) FILTER (WHERE age(xmin) <= (SELECT age(current_setting('dynmodel.horizon')::xid))) AS recent
        FROM {live}
    ), written AS MATERIALIZED (
        SELECT live.*, known.id IS NULL AS "is new" FROM scan, unnest(recent) candidates (key)
        CROSS JOIN LATERAL (SELECT *, xmin AS {version} FROM {live} l WHERE l.id = candidates.key OFFSET 0) live
        LEFT JOIN LATERAL (SELECT id, {version} FROM {mirror} m WHERE m.id = candidates.key OFFSET 0) known ON true
        WHERE known.{version} IS DISTINCT FROM live.{version}
    ), expected AS MATERIALIZED (
        SELECT bucket << {bits} AS low, (bucket << {bits}) + ((1 << {bits}) - 1) AS high, sum(total) AS total FROM (
            SELECT bucket, total FROM {counts} UNION ALL SELECT id >> {bits}, 1 FROM written WHERE "is new"
        ) balance GROUP BY bucket
    ), shrunk AS MATERIALIZED (
        SELECT low, high FROM expected WHERE (SELECT sum(total) FROM expected) != (SELECT total FROM scan)
        AND total != (SELECT count(*) FROM {live} l WHERE l.id BETWEEN low AND high)
    ), deleted AS (
        INSERT INTO {changes} (id) SELECT gone.id FROM shrunk, LATERAL (
            SELECT id FROM {mirror} m WHERE m.id BETWEEN shrunk.low AND shrunk.high
            EXCEPT SELECT id FROM {live} l WHERE l.id BETWEEN shrunk.low AND shrunk.high
        ) gone
    )
    INSERT INTO {changes} SELECT {columns}, {version} FROM written
"""


def may_make_temporary_tables() -> bool:
    return bool(execute("SELECT has_database_privilege(current_database(), 'TEMP')")[0][0])


def temporary_table(definition: str) -> str:
    """Makes one that ends with the transaction, and returns its name. `definition` is `(columns)` or `AS query`."""
    name = f"online_{secrets.token_hex(8)}"
    before, after = ("", definition) if definition.startswith("AS ") else (definition, "")
    execute(f"CREATE TEMPORARY TABLE {name} {before} ON COMMIT DROP {after}")
    return name


def among(ids: str, column: str = "id") -> str:
    """A condition for the ids of a small table, in a form for which PostgreSQL uses an index whatever it estimates."""
    return f"{column} = ANY(ARRAY(SELECT id FROM {ids}))"


@contextmanager
def moving_horizon() -> Iterator[None]:
    """Must surround the making of all mirrors, and each look at all of them.

    The horizon is a setting, so that a savepoint takes it back together with the mirrors.
    """
    [(oldest,)] = execute(_OLDEST_OPEN)
    yield
    execute("SELECT set_config('dynmodel.horizon', %s, true)", [oldest])


class Mirror:
    def __init__(self, table: str, indexed: Iterable[str]) -> None:
        self.live, self.name = qualified(table), f"pg_temp.{quote(table)}"
        self._columns = ", ".join(quote(name) for name in column_positions(table) if name)
        execute(
            f"CREATE TEMPORARY TABLE {quote(table)} ON COMMIT DROP AS "
            f"SELECT {self._columns}, xmin AS {_VERSION} FROM {self.live}"
        )
        for column in ("id", *indexed):
            unique = "UNIQUE" * (column == "id")
            execute(f"CREATE {unique} INDEX online_{secrets.token_hex(8)} ON {self.name} ({quote(column)})")
        execute(f"ANALYZE {self.name} ({', '.join(map(quote, ('id', *indexed)))})")
        self._counts = temporary_table("(bucket bigint, total bigint)")
        self._count(self.name, "true", 1)
        #: What the last look found: the rows as they are now, and the ids of deleted ones.
        self.changes = temporary_table(f"AS SELECT * FROM {self.name} LIMIT 0")
        #: Ids of rows from which something else would be made now.
        self.stale = temporary_table("(id bigint PRIMARY KEY)")
        #: Those rows, as of the last `copy_stale_rows`.
        self.subset = Subset(temporary_table(f"(LIKE {self.name}, PRIMARY KEY (id))"), among(self.stale))

    def look(self) -> bool:
        """Whether the live table differs. The mirror stays as it is until `advance`."""
        execute(f"TRUNCATE {self.changes}, {self.stale}")
        names = {"live": self.live, "mirror": self.name, "counts": self._counts, "changes": self.changes}
        with _hashing():
            execute(_CHANGES.format(**names, bits=_BUCKET_BITS, version=_VERSION, columns=self._columns))
        return bool(execute(f"SELECT 1 FROM {self.changes} LIMIT 1"))

    def changed_in(self, columns: Collection[str]) -> str:
        """A query for the ids of the rows that have come or gone, or that differ in one of these columns."""
        same = [f"m.{quote(name)}::text IS NOT DISTINCT FROM c.{quote(name)}::text" for name in columns]
        return (
            f"SELECT id FROM {self.changes} c WHERE {_VERSION} IS NULL "
            f"OR NOT EXISTS (SELECT FROM {self.name} m WHERE {' AND '.join(['m.id = c.id', *same])} OFFSET 0)"
        )

    def mark_stale(self, query: str) -> int:
        """Returns how many of the query's ids were not stale yet."""
        insert = f"INSERT INTO {self.stale} SELECT key FROM ({query}) found (key) WHERE key IS NOT NULL"
        return int(execute(f"WITH new AS ({insert} ON CONFLICT DO NOTHING RETURNING 1) SELECT count(*) FROM new")[0][0])

    def copy_stale_rows(self) -> None:
        execute(f"TRUNCATE {self.subset.table}")
        execute(f"INSERT INTO {self.subset.table} SELECT * FROM {self.name} WHERE {self.subset.condition}")
        execute(f"ANALYZE {self.subset.table} (id)")

    def advance(self) -> None:
        self._count(self.name, among(self.changes), -1)
        execute(f"DELETE FROM {self.name} WHERE {among(self.changes)}")
        execute(f"INSERT INTO {self.name} SELECT * FROM {self.changes} WHERE {_VERSION} IS NOT NULL")
        self._count(self.changes, f"{_VERSION} IS NOT NULL", 1)

    def drop(self) -> None:
        """Its name is then that of the live table again."""
        execute(f"DROP TABLE {self.name}")

    def _count(self, table: str, condition: str, sign: int) -> None:
        with _hashing():
            execute(
                f"INSERT INTO {self._counts} SELECT id >> {_BUCKET_BITS}, {sign} * count(*) FROM {table} "
                f"WHERE {condition} GROUP BY 1"
            )


@contextmanager
def _hashing() -> Iterator[None]:
    """PostgreSQL expects as many buckets as rows, and would sort them all. An error undoes the setting by itself."""
    execute("SET LOCAL enable_sort = off")
    yield
    execute("SET LOCAL enable_sort TO DEFAULT")
