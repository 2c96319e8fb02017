"""Findings on the database itself: whether its tables are as the catalogue says, and can hold what is asked."""

import re
from collections.abc import Iterator

from django.db import connection

from dynmodel.schema import Document, Finding
from dynmodel.storage.catalogue import Table
from dynmodel.storage.database import Database
from dynmodel.storage.fields import check_storable
from dynmodel.storage.migration import Migration, TableMigration

#: PostgreSQL allows 1,600.
MAX_COLUMNS = 1500

#: How the name of every index that a publish makes ends.
_OUR_INDEX = re.compile(r".*_[0-9a-f]{8}(_key|_uniq)?")


def check_tables(migration: Migration, database: Database) -> Iterator[Finding]:
    for uid, step in migration.tables.items():
        if step.before is None:
            continue
        code, problem = "TABLE_CHANGED_OUTSIDE", _damage(step, step.before, database)
        if not problem and len(step.after.columns()) > MAX_COLUMNS:
            code = "LIMIT_EXCEEDED"
            problem = f"would have more than {MAX_COLUMNS:,} columns, retired ones included. Purge those first."
        if problem:
            message = f"The table {step.before.name} of {step.after.entity} {problem}"
            yield Finding(id=f"{code}:{uid}", code=code, message=message, entity=step.after.entity, uid=uid)


def _damage(step: TableMigration, table: Table, database: Database) -> str:
    if missing := database.missing_tables(table):
        what = "is" if table.name in missing else f"has its links in {', '.join(missing)}, which is"
        return f"{what} missing from the database. Bring it back from a backup."
    if missing := database.missing_columns(table):
        return f"has lost the columns {', '.join(missing)}. Add them again."
    if connection.vendor == "sqlite" and step.alters_columns:
        extra = sorted(database.column_names(table.name) - {"id", *(column.name for column in table.columns())})
        if foreign := [*extra, *_foreign_objects(table.name)]:
            return (
                f"must be rebuilt for this change, which would harm what was added to it from outside: "
                f"{', '.join(foreign)}. Take that off first, and put it back afterwards."
            )
    if connection.vendor == "postgresql":
        set_aside = [each.before.column.name for each in step.attributes if each.before and each.sets_aside]
        if set_aside and (views := _views_on(table.name, set_aside)):
            return (
                f"is read by the views {', '.join(views)}, which would go on showing the old values. Drop them first."
            )
    return ""


def _foreign_objects(table: str) -> list[str]:
    """SQLite records no dependencies, so a view counts if its text names the table."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT type, name, tbl_name, sql FROM sqlite_master WHERE type != 'table' AND sql NOT NULL")
        return [
            name
            for kind, name, owner, sql in cursor.fetchall()
            if (
                owner == table and not _OUR_INDEX.fullmatch(name)
                if kind == "index"
                else re.search(rf"(?i)\b{table}\b", sql)
            )
        ]


def _views_on(table: str, columns: list[str]) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT DISTINCT r.ev_class::regclass::text FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid "
            "JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid "
            "WHERE d.classid = 'pg_rewrite'::regclass AND d.refobjid = %s::regclass AND a.attname = ANY(%s) ORDER BY 1",
            [connection.ops.quote_name(table), columns],
        )
        return [name for (name,) in cursor.fetchall()]


def check_defaults(document: Document) -> Iterator[Finding]:
    for entity, attribute in document.attributes():
        try:
            if attribute.default is not None:
                check_storable(attribute.definition.parse(attribute.default))
        except ValueError as error:
            message = f"The `default` of {entity.name}.{attribute.name} cannot be stored. {error}"
            yield Finding.about([entity, attribute], "INVALID_VALUE", message, "default")
