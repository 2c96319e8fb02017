"""Every list is a page of at most 200 records."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.parsing import parse_integer

__all__ = ["Page"]

DEFAULT_SIZE = 50
MAX_SIZE = 200

T = TypeVar("T")


class Rows(Protocol):
    """What paging needs of a queryset."""

    def count(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Iterable[Any]: ...


class Page(BaseModel, Generic[T]):
    model_config = ConfigDict(frozen=True)

    count: int
    page: int
    size: int
    results: tuple[T, ...]


def require_integer(name: str, value: Any, lowest: int, highest: int = 2**63 - 1) -> int:
    """`value` as a whole number in the range. Anything else is refused, never clamped."""
    try:
        if lowest <= (number := parse_integer(value)) <= highest:
            return number
    except ValueError:
        pass
    allowed = f"from {lowest} to {highest}" if highest < 2**63 - 1 else f"of {lowest} or more, within 64 bits"
    raise InvalidArgumentError.for_fields({name: [f"Expected a whole number {allowed}."]})


@dataclass(frozen=True)
class PageRequest:
    page: int
    size: int

    @classmethod
    def of(cls, page: Any = 1, size: Any = DEFAULT_SIZE) -> "PageRequest":
        return cls(require_integer("page", page, 1), require_integer("size", size, 1, MAX_SIZE))

    @classmethod
    def from_query(cls, query: Mapping[str, Any]) -> "PageRequest":
        return cls.of(query.get("page", 1), query.get("size", DEFAULT_SIZE))

    @classmethod
    def for_fixed_order(cls, query: Mapping[str, Any]) -> "PageRequest":
        for name in ("sort", "ordering"):
            if name in query:
                raise InvalidArgumentError.for_fields({name: ["This list has a fixed order. Leave the parameter out."]})
        return cls.from_query(query)

    def cut(self, items: Sequence[T]) -> Page[T]:
        results = tuple(items[(self.page - 1) * self.size : self.page * self.size])
        return Page(count=len(items), page=self.page, size=self.size, results=results)

    def fetch(self, rows: QuerySet[Any, Any], convert: Callable[[Any], T]) -> Page[T]:
        return self.fetch_together(rows, lambda found: [convert(row) for row in found])

    def fetch_together(self, rows: Rows, convert: Callable[[list[Any]], Sequence[T]]) -> Page[T]:
        if self.page == 1:
            # A first page that is not full is its own count.
            found = list(rows[: self.size])
            count = len(found) if len(found) < self.size else rows.count()
        else:
            count, start = rows.count(), (self.page - 1) * self.size
            found = list(rows[start : start + self.size]) if start < count else []
        return Page(count=count, page=self.page, size=self.size, results=tuple(convert(found)) if found else ())
