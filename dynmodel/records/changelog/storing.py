"""Rewrites entries in place, which only a purge and pruning do."""

import json
from collections.abc import Iterator, Sequence

from django.db import connection
from django.db.models import QuerySet

from dynmodel.records.models import Change
from dynmodel.records.tables import BATCH_SIZE


def in_batches(changes: QuerySet[Change]) -> Iterator[list[Change]]:
    """Oldest first. The caller may change or delete each batch."""
    last = 0
    while batch := list(changes.filter(id__gt=last).order_by("id")[:BATCH_SIZE]):
        last = batch[-1].pk
        yield batch


def store_values(changes: Sequence[Change]) -> None:
    """Saves `before`, `after` and `has_values`. `bulk_update` would build a CASE over the whole batch."""
    with connection.cursor() as cursor:
        cursor.executemany(
            f'UPDATE {Change._meta.db_table} SET "before" = %s, "after" = %s, has_values = %s WHERE id = %s',
            [(json.dumps(each.before), json.dumps(each.after), each.has_values, each.pk) for each in changes],
        )
