"""Gives a new record the next number that no stored record holds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from django.db.models import QuerySet

from dynmodel.storage.counters import take_number
from dynmodel.storage.formulas.numbering import Inputs, NumberedFormula


def next_value(
    formula: NumberedFormula, inputs: Inputs, field: Any, uid: str, alike: QuerySet[Any], parse: Callable[[Any], Any]
) -> Any:
    """`alike` are the records that may share this one's counter, and `parse` makes a result a value of `field`."""
    counters = formula.counters(inputs)

    def value_of(numbers: Mapping[str, int]) -> Any:
        return parse(formula.value_for(inputs, numbers))

    def held(values: Sequence[Any]) -> Collection[Any]:
        among = {f"{field.attname}__in": values}
        if field.unique or formula.shows_counter:
            return set(field.model.objects.filter(**among).values_list(field.attname, flat=True))
        if not formula.counter_follows_from_record:
            return ()
        rows = alike.filter(**among).values_list(field.attname, *(each.exact_value() for each in formula.inputs))
        return {value for value, *own in rows if formula.counters(own) == counters}

    return take_number(uid, counters, value_of, held)
