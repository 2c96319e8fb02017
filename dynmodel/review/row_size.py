"""Finds out whether the records and index entries would still fit in PostgreSQL's pages, by trying it on a copy."""

import secrets
from collections.abc import Callable, Iterator
from functools import partial

from django.db import OperationalError, connection, transaction

from dynmodel.schema import Entity, Finding
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.compaction import column_positions, needs_compaction
from dynmodel.storage.migration.planning import ALWAYS_FITTING_COLUMNS, Migration, TableMigration
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.migration.staging import Staging

_PROGRAM_LIMIT_EXCEEDED = "54000"


def check_row_sizes(migration: Migration, cells: Cells) -> Iterator[Finding]:
    for step in migration.tables.values() if connection.vendor == "postgresql" else ():
        writes = any(each.fresh and not each.fresh.is_table for each in step.attributes)
        is_wide = len(step.after.columns()) > ALWAYS_FITTING_COLUMNS
        if step.entity and writes and is_wide and not fits(partial(_copy_rows, step.entity, step, cells)):
            message = (
                f"A record of {step.entity.name} would take more than the 8,000 bytes or so that PostgreSQL allows. "
                "Removed attributes count until they are purged. Purge those, or move some attributes to another "
                "entity."
            )
            yield Finding.about([step.entity], "LIMIT_EXCEEDED", message)


def _copy_rows(entity: Entity, step: TableMigration, cells: Cells) -> None:
    table, copy, staging = step.after.name, f"rehearsal_{secrets.token_hex(8)}", Staging()
    for change in step.attributes:
        if change.fresh and not change.fresh.is_table:
            cells.stage(entity, change, staging, rehearsing=True)
    execute(f"CREATE TEMPORARY TABLE {copy} AS SELECT {', '.join(_future_columns(step, staging))} FROM {quote(table)}")
    staging.apply(table, copy)


def fits(attempt: Callable[[], None]) -> bool:
    """Whether PostgreSQL finds nothing too large in what `attempt` writes, which is undone either way."""
    try:
        with transaction.atomic():
            attempt()
            transaction.set_rollback(True)
    except OperationalError as error:
        if getattr(error.__cause__, "sqlstate", None) != _PROGRAM_LIMIT_EXCEEDED:
            raise
        return False
    return True


def _future_columns(step: TableMigration, staging: Staging) -> Iterator[str]:
    """In the order that they will have, dropped ones included, since both bear on the size of a row."""
    table, dropped = step.after.name, {each.name for each in step.dropped_storage if not each.is_table}
    names = [None if name in dropped else name for name in column_positions(table)]
    if needs_compaction(step):
        names = [name for name in names if name]
    staged = {each.column.name: each for each in staging.columns[table]}
    for position, name in enumerate([*names, *(each.name for each in step.added_columns)]):
        if name in staged:
            yield f"({staged[name].otherwise})::{staged[name].db_type} AS {quote(name)}"
        elif name and position < len(names):
            yield quote(name)
        else:
            yield f'NULL::boolean AS "empty {position}"'
