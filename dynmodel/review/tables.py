"""Findings on the database itself: whether its tables are as the catalogue says, and can hold what is asked."""

import re
from collections.abc import Iterator

from django.db import connection

from dynmodel.schema import Document, Finding
from dynmodel.storage.catalogue import SOURCE, TARGET, Table
from dynmodel.storage.classes.fields import check_storable
from dynmodel.storage.migration.compaction import compaction_obstacles, needs_compaction
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.planning import Migration, TableMigration
from dynmodel.storage.migration.sql import execute, quote

#: PostgreSQL allows 1,600.
MAX_COLUMNS = 1500

#: How the name of every index that a publish makes ends.
_OUR_INDEX = re.compile(r".*_[0-9a-f]{8}(_key|_uniq)?")

#: What PostgreSQL will not carry over a rewrite of some columns, and what may not fit the new type of others.
_DEPENDENTS = """
    SELECT DISTINCT coalesce('view ' || r.ev_class::regclass, pg_describe_object(d.classid, d.objid, d.objsubid))
    FROM pg_depend d JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
    LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
    LEFT JOIN pg_constraint c ON d.classid = 'pg_constraint'::regclass AND c.oid = d.objid
    LEFT JOIN pg_index i ON d.classid = 'pg_class'::regclass AND i.indexrelid = d.objid
    WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = %s::regclass AND (
        a.attname = ANY(%s) AND d.deptype = 'n' AND c.oid IS NULL
        OR a.attname = ANY(%s) AND (
            c.contype = 'c' OR d.classid = 'pg_attrdef'::regclass
            OR coalesce(i.indexprs, i.indpred) IS NOT NULL AND i.indexrelid::regclass::text != ALL(%s)
        )
    ) ORDER BY 1
"""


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
        what = "is" if table.name in missing else f"has its links or originals in {', '.join(missing)}, which is"
        return f"{what} missing from the database. Bring it back from a backup."
    if missing := database.missing_columns(table):
        return f"has lost the columns {', '.join(missing)}. Add them again."
    find = _in_the_way_on_sqlite if connection.vendor == "sqlite" else _in_the_way_on_postgresql
    if foreign := find(step, table, database):
        return (
            f"must be rebuilt for this change, which would harm what was added to it from outside: "
            f"{', '.join(foreign)}. Take that off first, and put it back afterwards."
        )
    return ""


def _in_the_way_on_sqlite(step: TableMigration, table: Table, database: Database) -> list[str]:
    if not step.alters_columns:
        return []
    extra = sorted(database.column_names(table.name) - {"id", *(column.name for column in table.columns())})
    tables = [table.name, *(each.name for each in step.dropped_storage if each.is_table)]
    return [*extra, *(name for each in tables for name in _foreign_objects(each))]


def _in_the_way_on_postgresql(step: TableMigration, table: Table, database: Database) -> list[str]:
    pairs = [(each.before.column, each.after.column) for each in step.attributes if each.before and each.sets_aside]
    columns = [each.name for each in (*(old for old, _ in pairs), *step.dropped_storage) if not each.is_table]
    retyped = [old.name for old, new in pairs if old.shape.family != new.shape.family and not old.is_table]
    asked = [(table.name, columns, retyped)] if columns else []
    asked += [(each.name, ["id", SOURCE, TARGET], []) for each in step.dropped_storage if each.is_table]
    found = [
        dependent
        for name, *groups in asked
        for (dependent,) in execute(_DEPENDENTS, [quote(name), *groups, list(table.uniques)])
    ]
    return found or (compaction_obstacles(table.name) if needs_compaction(step) else [])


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


def check_defaults(document: Document) -> Iterator[Finding]:
    for entity, attribute in document.attributes():
        try:
            if attribute.default is not None:
                check_storable(attribute.definition.parse(attribute.default))
        except ValueError as error:
            message = f"The `default` of {entity.name}.{attribute.name} cannot be stored. {error}"
            yield Finding.about([entity, attribute], "INVALID_VALUE", message, "default")
