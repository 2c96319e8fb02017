"""Decides whether a migration can run online, and which tables it then replaces."""

from collections.abc import Iterator

from django.db import connection

from dynmodel.storage.catalogue import Catalogue
from dynmodel.storage.locks import waiting_briefly
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.compaction import compaction_obstacles
from dynmodel.storage.migration.online.tracing import NeedsLockError, OnlineScope, Tracer
from dynmodel.storage.migration.planning import ALWAYS_FITTING_COLUMNS, AttributeMigration, Migration, TableMigration
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.migration.view_indexes import tables_getting_view_indexes

#: Some thousands of rows. A smaller table is changed under the lock in about the time that a switch takes.
MIN_TABLE_BYTES = 512 * 1024

#: Measuring a table waits for whoever has locked it, so for such a one the last estimate has to do.
#: Mirrors rely on temporary tables being looked for first, which holds unless the search path names them.
_LARGE = """
    SELECT name FROM unnest(%s::text[]) name JOIN pg_class c ON c.oid = to_regclass(quote_ident(name))
    WHERE %s <= CASE WHEN c.oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock')
        THEN relpages * current_setting('block_size')::bigint ELSE pg_relation_size(c.oid) END
    AND position('pg_temp' IN current_setting('search_path')) = 0
"""
#: What an administrator may have set up, beyond the obstacles to a compaction, and a new table would not have.
#: The foreign key of a partitioned table cannot be added without reading its rows.
_IS_TUNED = """
    SELECT reloptions IS NOT NULL OR reltablespace != 0 OR relhassubclass OR relpersistence != 'p' OR relkind != 'r'
    OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
    OR EXISTS (SELECT FROM pg_constraint JOIN pg_partitioned_table ON partrelid = conrelid WHERE confrelid = c.oid)
    OR EXISTS (SELECT FROM pg_publication_tables WHERE tablename = relname)
    OR EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = c.oid AND (attstattarget > 0 OR attoptions::text ~ 'n_distinct')
    )
    FROM pg_class c WHERE oid = %s::regclass
"""


def large_entities(catalogue: Catalogue) -> set[str]:
    """The uids of those whose table, or one of whose link tables, is worth changing online."""
    if connection.vendor != "postgresql":
        return set()
    owners = {table.name: uid for uid, table in catalogue.tables.items()}
    owners |= {each.name: uid for uid, table in catalogue.tables.items() for each in table.link_tables()}
    with waiting_briefly():
        return {owners[name] for (name,) in execute(_LARGE, [list(owners), MIN_TABLE_BYTES])}


def online_scope(migration: Migration, large: set[str]) -> OnlineScope | None:
    """None if all of the migration is to run under the lock. Its tables must be sound."""
    steps = dict(_slow_steps(migration, large))
    if migration.receiving:
        # A live entity gives out ids of its own meanwhile, and one that returns is compared with all its sources.
        if not migration.receiving.isdisjoint(migration.state.catalogue.tables):
            return None
        # Values that may link to the new records cannot be left for the switch.
        steps |= {uid: step for uid, step in migration.tables.items() if any(it.fresh for it in step.attributes)}
    if not all(map(_can_be_replaced, steps.values())):
        return None
    scope = OnlineScope(steps, {uid: migration.tables[uid] for uid in sorted(migration.receiving)})
    try:
        Tracer(scope, Cells(migration)).trace()
    except NeedsLockError:
        return None
    large_tables = {
        name for uid, it in migration.state.catalogue.tables.items() if uid in large for name in it.table_names()
    }
    return scope if scope.sources & large_tables else None


def _slow_steps(migration: Migration, large: set[str]) -> Iterator[tuple[str, TableMigration]]:
    """Those that go through all the rows of a large table."""
    indexed = tables_getting_view_indexes(migration)
    for entity in migration.layout.scope.document.entities:
        if entity.uid in large and (table := migration.state.catalogue.tables.get(entity.uid)):
            step = migration.tables.get(entity.uid) or TableMigration(entity, table, table)
            builds_uniques = step.after.uniques and (
                step.alters_columns or set(step.after.uniques) - set(table.uniques)
            )
            if builds_uniques or table.name in indexed or any(map(_reads_all_rows, step.attributes)):
                yield entity.uid, step


def _reads_all_rows(change: AttributeMigration) -> bool:
    new = change.after.column
    if change.before is None:
        return change.needs_row_check or (not new.is_table and (new.index or new.unique))
    old = change.before.column
    return change.needs_row_check or new.foreign_key > old.foreign_key or new.shape.places != old.shape.places


def _can_be_replaced(step: TableMigration) -> bool:
    """A wide row is left out because it may have no room for what a mirror adds to it."""
    assert step.before is not None
    table, width = step.before.name, max(len(step.before.columns()), len(step.after.columns()))
    return width < ALWAYS_FITTING_COLUMNS and not (
        compaction_obstacles(table) or execute(_IS_TUNED, [quote(table)])[0][0]
    )
