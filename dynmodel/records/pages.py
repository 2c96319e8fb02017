"""One page of an ordered list of records, read with no more work than that page needs."""

from typing import Any

from django.db.models import F, OrderBy, QuerySet

from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.text.sorting import Alphabetical


class PagedRecords:
    """It counts and slices as `selected` does, and a slice is a list."""

    def __init__(self, entity_class: EntityClass, selected: QuerySet[Any, Any], source: QuerySet[Any, Any]) -> None:
        """`source` gives rows of the same form as `selected`, and has at least those. It need have no filter."""
        self._entity_class, self._selected, self._source = entity_class, selected, source

    def count(self) -> int:
        return self._selected.count()

    def __getitem__(self, part: slice) -> list[Any]:
        start, stop = part.start or 0, part.stop
        first, *others = self._selected.query.order_by or ["id"]
        if not isinstance(first, OrderBy) or (field := self._indexed_downwards(first)) is None:
            return self._read(self._selected, start, stop)
        # Read backwards, an index has the empty values first on PostgreSQL. So they are asked for apart.
        filled, is_empty = self._selected.order_by(first.expression.desc(), *others), f"{field.field.attname}__isnull"
        if field.attribute.required:
            return self._read(filled, start, stop)
        filled = filled.filter(**{is_empty: False})
        rows = self._read(filled, start, stop)
        if len(rows) == stop - start:
            return rows
        before = start + len(rows) if rows or not start else filled.count()
        empty = self._selected.filter(**{is_empty: True}).order_by(*others)
        return rows + self._read(empty, max(start - before, 0), max(stop - before, 0))

    def _indexed_downwards(self, term: OrderBy) -> AttributeField | None:
        """The attribute with an index that the term sorts by, if it does so downwards with empty values last."""
        value = term.expression
        value = value.get_source_expressions()[0] if isinstance(value, Alphabetical) else value
        if term.descending and term.nulls_last and isinstance(value, F):
            for each in self._entity_class.fields.values():
                if each.is_column and F(each.field.attname) == value:
                    return each if each.attribute.index or each.attribute.unique or each.attribute.to else None
        return None

    def _read(self, records: QuerySet[Any, Any], start: int, stop: int) -> list[Any]:
        if not self._entity_class.formulas:
            return list(records[start:stop])
        # A database works out what is selected also for the rows that it skips or sorts away.
        keys = records.values("pk")[start:stop]
        return list(self._source.filter(pk__in=keys).order_by(*records.query.order_by))
