"""A fill with `next_number`. It counts in memory, so a review shows the numbers and uses none up."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from dynmodel.schema.conversions import Shape, convert
from dynmodel.storage.counters import first_free, read_counters, store_counters
from dynmodel.storage.formulas.numbering import NumberedFormula
from dynmodel.storage.migration.planning import AttributeMigration
from dynmodel.storage.physical import field_name, stored_rows


class NumberedFill:
    """For one pass over a table, in the order of ids."""

    def __init__(self, table: str, formula: NumberedFormula, shape: Shape, change: AttributeMigration) -> None:
        self.shape, self._table, self._formula, self._change = shape, table, formula, change
        self._inputs = [program.exact_value() for program in formula.inputs]
        self.counters = read_counters(change.rules.attribute.uid)
        self._is_shared = change.after.column.unique or formula.shows_counter
        self._held = self._read_held()

    def values(self, keys: Sequence[int]) -> dict[int, Any]:
        wanted, results = set(keys), {}
        rows = stored_rows(self._table, ()).filter(id__range=(keys[0], keys[-1])).order_by("id")
        for key, *inputs in rows.values_list("id", *self._inputs):
            if key in wanted:
                counters = self._formula.counters(inputs)
                numbers = {counter: self.counters.get(counter, 0) + 1 for counter in counters}
                held = partial(self._held_among, self._scope(counters))
                given, results[key] = first_free(numbers, partial(self._formula.value_for, inputs), held)
                self.counters |= given
        return results

    def store(self) -> None:
        store_counters(self._change.rules.attribute.uid, self.counters)

    def _scope(self, counters: Sequence[str]) -> tuple[str, ...]:
        return () if self._is_shared else tuple(counters)

    def _held_among(self, scope: tuple[str, ...], values: Sequence[Any]) -> list[Any]:
        if not self._held:
            return []
        return [value for value in values if (scope, self._stored(value, self.shape)) in self._held]

    def _stored(self, value: Any, shape: Shape) -> str:
        return str(convert(value, shape, self._change.after.column.shape)[0])

    def _read_held(self) -> set[tuple[tuple[str, ...], str]]:
        """The values that the records which are not empty have already."""
        before = self._change.before
        if not before or before.column.is_table or not (self._is_shared or self._formula.counter_follows_from_record):
            return set()
        name, inputs = field_name(before.column), () if self._is_shared else self._inputs
        rows = stored_rows(self._table, [before.column]).filter(**{f"{name}__isnull": False}).values_list(name, *inputs)
        return {
            (() if self._is_shared else tuple(self._formula.counters(own)), self._stored(value, before.column.shape))
            for value, *own in rows.iterator()
        }
