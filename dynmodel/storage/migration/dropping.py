"""Drops tables and columns: for a purge, and for a publish that has copied their values to the table of originals."""

from django.db import connection


def drop_table(name: str) -> None:
    _execute("DROP TABLE IF EXISTS {}", name)


def drop_column(table: str, name: str) -> None:
    _execute("ALTER TABLE {} DROP COLUMN {}", table, name)


def _execute(template: str, *names: str) -> None:
    # Django's own statements add CASCADE, which would take along someone's views and foreign keys.
    with connection.cursor() as cursor:
        cursor.execute(template.format(*map(connection.ops.quote_name, names)))
