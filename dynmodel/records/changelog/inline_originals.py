"""Release 0.1.0 kept a record's originals in its own row. They would go with a delete, so its entry carries them."""

from collections.abc import Collection, Iterator
from typing import Any

from dynmodel.records.changelog.encoding import Values, decode, encode
from dynmodel.storage.catalogue import StoredAttribute, Table
from dynmodel.storage.migration.generations import read_histories

#: The key in a delete's `before`, which no uid can equal. Under each uid, it has a value and a mark for each original.
INLINE = "!originals"


def read_inline(table: Table, keys: Collection[int]) -> dict[int, Values]:
    """What to add to the logged values of those records that have any."""
    found: dict[int, Values] = {}
    for uid, stored in table.attributes.items():
        if stored.originals and not stored.originals[0].slot:
            for key, values, marks in read_histories(table.name, stored, keys):
                shapes = (each.column.shape for each in stored.originals)
                pairs = list(zip(map(encode, values, shapes), marks, strict=True))
                found.setdefault(key, {INLINE: {}})[INLINE][uid] = pairs
    return found


def logged_inline(before: Values, uid: str, stored: StoredAttribute) -> Iterator[tuple[Any, str | None]]:
    """Each original's value and mark, oldest first."""
    for (logged, mark), original in zip(before.get(INLINE, {}).get(uid, ()), stored.originals, strict=False):
        yield decode(logged, original.column.shape), mark
