"""Findings on the database itself: whether its tables are as the catalogue says, and can hold what is asked."""

from collections.abc import Iterator

from django.db import connection

from dynmodel.schema import Document, Finding
from dynmodel.storage.fields import check_storable
from dynmodel.storage.migration import Migration

#: PostgreSQL allows 1,600.
MAX_COLUMNS = 1500


def check_tables(migration: Migration) -> Iterator[Finding]:
    existing = set(connection.introspection.table_names())
    for uid, step in migration.tables.items():
        table = step.before
        if table is None:
            continue
        code, problem = "TABLE_CHANGED_OUTSIDE", ""
        expected = {"id", *(column.name for column in table.columns())}
        if table.name not in existing:
            problem = "is missing from the database. Bring it back from a backup."
        elif missing := expected - (actual := _column_names(table.name)):
            problem = f"has lost the columns {', '.join(sorted(missing))}. Add them again."
        elif (extra := actual - expected) and connection.vendor == "sqlite":
            problem = f"has columns that a change could drop, since the model lacks them: {', '.join(sorted(extra))}. "
            problem += "Move them to another table."
        elif len(step.after.columns()) > MAX_COLUMNS:
            code = "LIMIT_EXCEEDED"
            problem = f"would have more than {MAX_COLUMNS:,} columns, retired ones included. Use another entity."
        if problem:
            message = f"The table {table.name} of {step.after.entity} {problem}"
            yield Finding(id=f"{code}:{uid}", code=code, message=message, entity=step.after.entity, uid=uid)


def check_defaults(document: Document) -> Iterator[Finding]:
    for entity, attribute in document.attributes():
        try:
            if attribute.default is not None:
                check_storable(attribute.definition.parse(attribute.default))
        except ValueError as error:
            message = f"The `default` of {entity.name}.{attribute.name} cannot be stored. {error}"
            yield Finding.about([entity, attribute], "INVALID_VALUE", message, "default")


def _column_names(table: str) -> set[str]:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)} LIMIT 0")
        return {column[0] for column in cursor.description}
