"""Puts one checked record into its table, past the `save` of its class, which would log it again."""

from collections.abc import Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.signals import post_save, pre_save

from dynmodel.storage.classes.entity_class import Record


def store_record(record: Record, *, sends_signals: bool, **options: Any) -> None:
    """Takes `force_insert` or `update_fields`."""
    model = type(record)
    is_heard = sends_signals and (pre_save.has_listeners(model) or post_save.has_listeners(model))
    if record.pk is None and not is_heard:
        _insert(record)
    elif sends_signals:
        models.Model.save(record, **options)
    else:
        _save_without_signals(record, **options)


def _insert(record: Record) -> None:
    """The ORM would take longer over the SQL than the database does."""
    connection, options = connections[DEFAULT_DB_ALIAS], record._meta
    fields: list[Any] = [each for each in options.concrete_fields if not each.primary_key]
    values = [each.get_db_prep_save(each.pre_save(record, True), connection) for each in fields]
    columns = ", ".join(connection.ops.quote_name(each.column) for each in fields)
    row = f"({columns}) VALUES ({', '.join(['%s'] * len(fields))})" if fields else "DEFAULT VALUES"
    insert = f"INSERT INTO {connection.ops.quote_name(options.db_table)} {row}"
    with connection.cursor() as cursor:
        cursor.execute(insert if connection.vendor == "sqlite" else f"{insert} RETURNING id", values)
        record.pk = cursor.lastrowid if connection.vendor == "sqlite" else cursor.fetchone()[0]
    record._state.adding, record._state.db = False, DEFAULT_DB_ALIAS


def _save_without_signals(record: Record, *, force_insert: bool = False, update_fields: Sequence[str] = ()) -> None:
    rows = models.QuerySet[Any](type(record))
    if force_insert:
        rows.bulk_create([record])
    elif update_fields:
        columns = (each.attname for each in record._meta.fields if each.name in update_fields)
        rows.filter(pk=record.pk).update(**{name: getattr(record, name) for name in columns})
