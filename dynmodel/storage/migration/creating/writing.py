"""Writes the pending records: to their tables in a publish, and to copies of those in a review."""

from collections.abc import Iterator, Mapping
from itertools import islice

from django.db import DEFAULT_DB_ALIAS, connections

from dynmodel.storage import bulk
from dynmodel.storage.catalogue import SOURCE, Column
from dynmodel.storage.counters import read_counters, store_counters
from dynmodel.storage.migration.creating import provenance
from dynmodel.storage.migration.creating.pending import PendingRecords, Receiver
from dynmodel.storage.migration.generations import Value, write_generation
from dynmodel.storage.migration.originals import as_text
from dynmodel.storage.migration.progress import report
from dynmodel.storage.migration.sql import BATCH_SIZE, execute, insert_rows, quote
from dynmodel.storage.models import FilledRecord
from dynmodel.storage.physical import stored_field, stored_rows

#: By attribute uid: the columns and link tables to write to.
Columns = Mapping[str, Column]


def delete_withdrawn(pending: PendingRecords, receiver: Receiver, table: str, links: list[Column]) -> None:
    for keys in _withdrawn(pending, receiver):
        for each in links:
            _delete(each.name, SOURCE, keys)
        _delete(table, "id", keys)


def write_records(pending: PendingRecords, receiver: Receiver, table: str, columns: Columns) -> None:
    """Inserts the new records, and updates those that follow their sources."""
    database, plain = connections[DEFAULT_DB_ALIAS], {uid: each for uid, each in columns.items() if not each.is_table}
    fields = {uid: stored_field(each.shape) for uid, each in plain.items()}

    def prepared(uid: str, value: object) -> object:
        if database.vendor == "sqlite" and value is not None:
            return fields[uid].get_db_prep_save(value, database)
        return as_text(value, plain[uid].shape)

    for keys in receiver.batches():
        values = {uid: pending.get(receiver, uid, keys) for uid in columns}
        rows = [(key, *(prepared(uid, values[uid].get(key)) for uid in plain)) for key in keys]
        insert_rows(table, ["id", *(each.name for each in plain.values())], rows)
        for uid in columns.keys() - plain.keys():
            write_generation([Value(*each) for each in values[uid].items()], table, columns[uid])
    for batch in pending.sources(receiver) if receiver.refreshed else ():
        old = [key for key, _, _ in batch if key <= receiver.base]
        for uid, column in columns.items() if old else ():
            if refreshed := pending.get(receiver, uid, old):
                if column.is_table:
                    _delete(column.name, SOURCE, list(refreshed))
                write_generation([Value(*each) for each in refreshed.items()], table, column)


def publish_records(pending: PendingRecords) -> None:
    """Once the tables have their new columns. Records may link to each other in any order."""
    receivers = pending.changed().values()
    bulk.defer_foreign_keys()
    for receiver in receivers:
        report("writing", receiver.entity.name)
        columns = {each.uid: receiver.table.attributes[each.uid].column for each in receiver.attributes}
        write_records(pending, receiver, receiver.table.name, columns)
        bulk.reserve_ids(stored_rows(receiver.table.name, ()).model, receiver.base + receiver.count)
        _remember(pending, receiver, columns)
        for uid, counters in receiver.counters.items():
            # The attribute's own fill may have numbered the old records further.
            stored = read_counters(uid)
            store_counters(uid, {key: last for key, last in counters.items() if last > stored.get(key, 0)})
    if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        # A table that has deferred checks waiting cannot be altered.
        execute("SET CONSTRAINTS ALL IMMEDIATE")


def _remember(pending: PendingRecords, receiver: Receiver, columns: Columns) -> None:
    uid = receiver.entity.uid
    for keys in _withdrawn(pending, receiver):
        provenance.forget_records(uid, keys)
    for batch in pending.sources(receiver):
        values = {each: pending.get(receiver, each, [batch[0][0], batch[-1][0]]) for each in columns}
        earlier = provenance.made_from(uid, [source for key, source, _ in batch if key <= receiver.base])
        records = []
        for key, source, given in batch:
            written = {each: column[key] for each, column in values.items() if key in column}
            kept = earlier[source].stored if source in earlier else {}
            stored = {each: digest for each, digest in kept.items() if each not in written} | provenance.digests(
                written
            )
            marks = {} if provenance.is_name_source(source) else {"given": given, "stored": stored}
            records.append(FilledRecord(entity=uid, source=source, record_id=key, **marks))
        provenance.remember(records)


def _withdrawn(pending: PendingRecords, receiver: Receiver) -> Iterator[list[int]]:
    keys = pending.withdrawn(receiver.entity.uid)
    while batch := list(islice(keys, BATCH_SIZE)):
        yield batch


def _delete(table: str, column: str, keys: list[int]) -> None:
    execute(f"DELETE FROM {quote(table)} WHERE {column} IN ({', '.join(f'{key:d}' for key in keys)})")
