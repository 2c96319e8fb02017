"""Remembers what each created record was made from, so that a reshape that is restored and repeated doubles nothing."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any

from dynmodel.schema.names import loose_key
from dynmodel.storage.migration.marks import make_mark
from dynmodel.storage.migration.sql import BATCH_SIZE
from dynmodel.storage.models import FilledRecord

_NAME = "name/"


def digests(values: Mapping[str, Any]) -> dict[str, str]:
    """By attribute uid. An empty value has none."""
    marks = ((uid, make_mark(value, None)) for uid, value in values.items() if value is not None)
    return {uid: sha256(mark.encode()).hexdigest()[:12] for uid, mark in marks}


def name_source(name: str) -> str:
    return _NAME + sha256(loose_key(name).encode()).hexdigest()[:32]


def is_name_source(source: str) -> bool:
    return source.startswith(_NAME)


def made_from(entity_uid: str, sources: Collection[str]) -> dict[str, FilledRecord]:
    return {each.source: each for each in FilledRecord.objects.filter(entity=entity_uid, source__in=sources)}


def all_made_from(entity_uid: str, prefix: str) -> Iterator[list[FilledRecord]]:
    rows = FilledRecord.objects.filter(entity=entity_uid, source__startswith=prefix).order_by("id")
    batch = list(rows[:BATCH_SIZE])
    while batch:
        yield batch
        batch = list(rows.filter(id__gt=batch[-1].pk)[:BATCH_SIZE])


def has_sources_beyond(records: Mapping[str, Collection[int]]) -> bool:
    """Whether a publish made one of these records from something that is not among them. Ids are by entity uid."""
    for uid, keys in records.items():
        ids = sorted(keys)
        for at in range(0, len(ids), BATCH_SIZE):
            made = FilledRecord.objects.filter(entity=uid, record_id__in=ids[at : at + BATCH_SIZE])
            for source in made.values_list("source", flat=True):
                if is_name_source(source):
                    return True
                owner, _, key, *_ = source.split("/")
                if int(key) not in records.get(owner, ()):
                    return True
    return False


def remember(records: Iterable[FilledRecord]) -> None:
    FilledRecord.objects.bulk_create(
        records,
        batch_size=200,
        update_conflicts=True,
        update_fields=["record_id", "given", "stored"],
        unique_fields=["entity", "source"],
    )


def forget_records(entity_uid: str, keys: Collection[int]) -> None:
    FilledRecord.objects.filter(entity=entity_uid, record_id__in=keys).delete()


def forget_entity(entity_uid: str) -> None:
    FilledRecord.objects.filter(entity=entity_uid).delete()


def forget_digests(entity_uid: str, keys: Collection[int] | None = None) -> None:
    """For an erasure or a purge, since a short value can be guessed from its digest.

    With no `keys`, it covers all the entity's records and those made from them. The sources stay known, so no later
    publish makes these records again.
    """
    own = FilledRecord.objects.filter(entity=entity_uid)
    if keys is None:
        groups = [own | FilledRecord.objects.filter(source__startswith=f"{entity_uid}/")]
    else:
        ids = sorted(keys)
        groups = [own.filter(record_id__in=ids[at : at + BATCH_SIZE]) for at in range(0, len(ids), BATCH_SIZE)]
    for rows in groups:
        rows.filter(source__startswith=_NAME).delete()
        rows.update(given={}, stored={})
