"""The counters behind `next_number`. They are rows and not sequences, so a write that is refused uses no number up.

They are here, below the door to records, since a publish's `fill` draws on them too.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from django.db import connection

from dynmodel.storage.models import Counter

#: Gives the value for a number from each counter, by key.
ValueOf = Callable[[Mapping[str, int]], Any]
#: Gives those of some values that records hold already.
Held = Callable[[Sequence[Any]], Collection[Any]]

_MOST_TRIED_AT_ONCE = 900


def first_free(numbers: Mapping[str, int], value_of: ValueOf, held: Held) -> tuple[dict[str, int], Any]:
    """From `numbers` onwards, the first whose value no record holds, and that value."""
    start, size = 0, 1
    while True:
        tries = [{key: number + step for key, number in numbers.items()} for step in range(start, start + size)]
        values = list(map(value_of, tries))
        taken = held([value for value in values if value is not None]) if numbers else ()
        for tried, value in zip(tries, values, strict=True):
            if value is None or value not in taken:
                return tried, value
        if len(set(values)) < size:
            # The formula gives the same for different numbers, so looking further might never end.
            return dict(numbers), value_of(numbers)
        start, size = start + size, min(size * 8, _MOST_TRIED_AT_ONCE)


def take_number(attribute_uid: str, keys: Collection[str], value_of: ValueOf, held: Held) -> Any:
    """The next free value. Other writers wait for these counters until the transaction ends."""
    table, counters = Counter._meta.db_table, Counter.objects.filter(attribute=attribute_uid)
    with connection.cursor() as cursor:
        for key in sorted(keys):
            cursor.execute(
                f'INSERT INTO {table} (attribute, "key", "last") VALUES (%s, %s, 1) '
                f'ON CONFLICT (attribute, "key") DO UPDATE SET "last" = {table}."last" + 1',
                [attribute_uid, key],
            )
    numbers = dict(counters.filter(key__in=keys).values_list("key", "last"))
    given, value = first_free(numbers, value_of, held)
    if given != numbers:
        store_counters(attribute_uid, given)
    return value


def read_counters(attribute_uid: str) -> dict[str, int]:
    return dict(Counter.objects.filter(attribute=attribute_uid).values_list("key", "last"))


def store_counters(attribute_uid: str, counters: Mapping[str, int]) -> None:
    Counter.objects.bulk_create(
        [Counter(attribute=attribute_uid, key=key, last=last) for key, last in counters.items()],
        batch_size=300,
        update_conflicts=True,
        update_fields=["last"],
        unique_fields=["attribute", "key"],
    )
