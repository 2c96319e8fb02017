"""Adds foreign keys in the switch without reading any row, and lets PostgreSQL check them afterwards."""

import logging
import secrets
from collections.abc import Iterable, Iterator, Sequence

from django.db import transaction

from dynmodel.storage.catalogue import Catalogue, Column
from dynmodel.storage.layout import linked_table
from dynmodel.storage.locks import limit_waits
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.physical import link_columns

logger = logging.getLogger(__name__)

#: A foreign key that holds, but that PostgreSQL has yet to check: SQL for its table and for its name.
Unchecked = tuple[str, str]

_EXISTS = "SELECT 1 FROM pg_constraint WHERE conrelid = to_regclass(%s) AND quote_ident(conname) = %s"


def add_foreign_keys(uid: str, storage: Iterable[Column], catalogue: Catalogue) -> Iterator[Unchecked]:
    """Those that some of an entity's columns and link tables are to have."""
    for each in storage:
        table = each.name if each.is_table else catalogue.tables[uid].name
        for column in link_columns(uid, each) if each.is_table else [each]:
            if column.foreign_key and (target := linked_table(str(column.shape.target), catalogue)):
                name = f"{table[:28]}_{column.name[:20]}_{secrets.token_hex(4)}_fk"
                execute(
                    f"ALTER TABLE {quote(table)} ADD CONSTRAINT {quote(name)} FOREIGN KEY ({quote(column.name)}) "
                    f"REFERENCES {quote(target[0])} ({quote(target[1])}) DEFERRABLE INITIALLY DEFERRED NOT VALID"
                )
                yield quote(table), name


def validate_foreign_keys(keys: Sequence[Unchecked]) -> None:
    """After the commit, where it holds up nobody. They are enforced either way, so a failure is only logged."""
    for table, name in dict.fromkeys(keys):
        try:
            with transaction.atomic():
                limit_waits()
                # The rest of the migration may have dropped it.
                if execute(_EXISTS, [table, name]):
                    execute(f"ALTER TABLE {table} VALIDATE CONSTRAINT {name}")
        except Exception:
            logger.warning("The foreign key %s of %s is enforced, but still NOT VALID", name, table, exc_info=True)
