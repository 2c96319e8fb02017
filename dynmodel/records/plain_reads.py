"""The commonest reads, compiled once for each class. The caller has checked that the user may see every row."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import Func, IntegerField, QuerySet

from dynmodel.compiled import CompiledQuery, Slot
from dynmodel.storage.classes.entity_class import EntityClass


class PlainRows:
    """All records in the order of their ids, each as its id and these stored columns. It pages as a queryset does."""

    def __init__(self, entity_class: EntityClass, columns: tuple[str, ...] = ()) -> None:
        """Each set of `columns` is kept for as long as the class, so it must not be the caller's free choice."""
        self._entity_class, self._columns = entity_class, ("id", *columns)

    def get(self, key: int) -> Sequence[Any] | None:
        slot = Slot(0, self._entity_class.model._meta.pk)
        query = self._compiled("get", lambda rows: rows.filter(pk=slot).values_list(*self._columns))
        return next(iter(query.rows(key)), None)

    def count(self) -> int:
        count = Func(template="COUNT(*)", output_field=IntegerField())
        return int(self._compiled("count", lambda rows: rows.values_list(count)).rows()[0][0])

    def __getitem__(self, part: slice) -> Sequence[Any]:
        return self._compiled("page", lambda rows: rows.order_by("id").values_list(*self._columns)).rows(part=part)

    def _compiled(self, name: str, build: Callable[[QuerySet[Any]], Any]) -> CompiledQuery:
        known, key = self._entity_class.compiled_queries, (name, *self._columns)
        if key not in known:
            known[key] = CompiledQuery(build(self._entity_class.model.objects.order_by()))
        return known[key]
