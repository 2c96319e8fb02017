"""On PostgreSQL, a second index on each indexed or unique text column, in alphabetical order.

The column keeps its own collation and index, which comparisons and `unique` use. These indexes are not in the
catalogue: they follow from it and from the server, so a table of an earlier release gets them with the next publish.
"""

from collections.abc import Iterable
from hashlib import sha256

from django.db import connection

from dynmodel.storage.catalogue import Table
from dynmodel.storage.migration.planning import TableMigration
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.text.server import ROOT_COLLATION, has_icu

#: A table or a column that has been lost is for review to report, and only if the publish needs it.
_MISSING = """
    SELECT wanted.* FROM unnest(%s::text[], %s::text[], %s::text[]) AS wanted (index_name, table_name, column_name)
    JOIN pg_attribute ON attrelid = to_regclass(quote_ident(table_name)) AND attname = column_name
    WHERE attcollation != 0 AND to_regclass(quote_ident(index_name)) IS NULL
"""


def _indexes(table: Table) -> dict[str, str]:
    """The name of each index, by its column."""
    columns = (each for each in table.columns() if each.shape.definition.is_text and (each.index or each.unique))
    digests = {each.name: sha256(f"{table.name}.{each.name}".encode()).hexdigest()[:8] for each in columns}
    return {name: f"{table.name[:28]}_{name[:20]}_sort_{digest}" for name, digest in digests.items()}


def drop_sort_indexes(step: TableMigration) -> None:
    """Those that are no longer wanted, or whose column is about to be rewritten."""
    if step.before is None or connection.vendor != "postgresql":
        return
    rewritten = {each.before.column.name for each in step.attributes if each.before and each.sets_aside}
    kept = _indexes(step.after).keys() - rewritten
    for column, name in _indexes(step.before).items():
        if column not in kept:
            execute(f"DROP INDEX IF EXISTS {quote(name)}")


def add_sort_indexes(tables: Iterable[Table]) -> None:
    """Those that are not there yet."""
    wanted = [(name, table.name, column) for table in tables for column, name in _indexes(table).items()]
    if wanted and connection.vendor == "postgresql" and has_icu(connection):
        for name, table, column in execute(_MISSING, [list(each) for each in zip(*wanted, strict=True)]):
            execute(f'CREATE INDEX {quote(name)} ON {quote(table)} ({quote(column)} COLLATE "{ROOT_COLLATION}")')
