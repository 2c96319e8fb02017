"""From a report's result to the numbers, charts and table that `reports/result.html` draws."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import MAX_PREC, Decimal, localcontext
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.admin.charts import COLOURS, Kind, Point, Series, chart
from dynmodel.admin.listing.address import WHERE
from dynmodel.records.reports import Dimension, Key, Measure, ReportResult, Row
from dynmodel.records.wording.labels import grouped

#: Proxies commonly refuse a longer address.
_MAX_ADDRESS_LENGTH = 8000

Category = tuple[Key, ...]


class Room(NamedTuple):
    """How many groups each form shows."""

    rows: int
    columns: int
    line: int


CARD, PAGE = Room(rows=10, columns=24, line=60), Room(rows=50, columns=120, line=400)


@dataclass(frozen=True)
class Figure:
    heading: str
    text: str
    url: str | None


class Drawing:
    def __init__(self, result: ReportResult, list_url: str, room: Room) -> None:
        self.result, self._list_url, self._room = result, list_url, room
        self._axis, self._split = self._axis_and_split()
        self._is_on_scale = len(self._axis) == 1 and self._axis[0].is_ordered and not result.is_ranked
        is_line = result.report.chart == "line"
        self._kind: Kind = "line" if is_line else "columns" if self._is_on_scale else "rows"

    @property
    def numbers(self) -> list[Figure]:
        return self._figures(self.result.rows[0]) if self.result.report.chart == "number" else []

    @cached_property
    def rows(self) -> list[Row]:
        """Bars of names come largest first, so that the first few are the ones that matter."""
        result = self.result
        if result.is_ranked:
            return result.rows
        if result.report.chart != "bar" or self._kind != "rows" or self._has_own_order():
            return result.in_order()
        sizes: dict[Category, float] = defaultdict(float)
        for row in result.rows:
            sizes[self._category(row)] += result.measures[0].number(row.values[0]) or 0
        places = {category: at for at, category in enumerate(sorted(sizes, key=lambda each: -sizes[each]))}
        return sorted(result.rows, key=lambda row: places[self._category(row)])

    def table(self, rows: Sequence[Row]) -> list[tuple[list[str], list[Figure]]]:
        """For each row, its labels and its figures."""
        categories = [row.keys for row in rows]
        return list(zip(_labels(self.result.dimensions, categories), map(self._figures, rows), strict=True))

    @cached_property
    def charts(self) -> list[dict[str, Any]]:
        """One for each set of values that can share an axis."""
        if self.result.report.chart not in ("bar", "line") or not self.result.rows:
            return []
        panels: dict[Any, list[int]] = defaultdict(list)
        for at, measure in enumerate(self.result.measures):
            panels[at if self._split else measure.scale].append(at)
        parts = [each[at : at + COLOURS] for each in panels.values() for at in range(0, len(each), COLOURS)]
        return [self._chart(each) for each in parts]

    @property
    def note(self) -> str:
        """What the charts leave out."""
        counts = {"shown": grouped(len(self._shown)), "all": grouped(len(self._categories))}
        if len(self._shown) == len(self._categories):
            return ""
        if self._is_on_scale:
            return _("The last %(shown)s of %(all)s.") % counts
        is_by_size = self._kind == "rows" and not (self._has_own_order() or self.result.is_ranked)
        return (_("The largest %(shown)s of %(all)s.") if is_by_size else _("The first %(shown)s of %(all)s.")) % counts

    def _axis_and_split(self) -> tuple[list[Dimension], Dimension | None]:
        """The last of several dimensions makes the series, if there are colours enough to tell them apart."""
        dimensions = self.result.dimensions
        if len(dimensions) > 1 and len({row.keys[-1] for row in self.result.rows}) <= COLOURS:
            return dimensions[:-1], dimensions[-1]
        return dimensions, None

    def _has_own_order(self) -> bool:
        return len(self._axis) == 1 and self._axis[0].column.type.kind in ("enum", "boolean")

    def _category(self, row: Row) -> Category:
        return row.keys[: len(self._axis)]

    @cached_property
    def _categories(self) -> list[Category]:
        found = list(dict.fromkeys(map(self._category, self.rows)))
        if self._is_on_scale:
            return [(key,) for key in self._axis[0].without_gaps([key for (key,) in found])]
        return found

    @cached_property
    def _shown(self) -> list[Category]:
        room = getattr(self._room, self._kind)
        return self._categories[-room:] if self._is_on_scale else self._categories[:room]

    def _chart(self, positions: Sequence[int]) -> dict[str, Any]:
        measures = [self.result.measures[at] for at in positions]
        labels = [" · ".join(each) for each in _labels(self._axis, self._shown)]
        title = self.result.report.label_in(get_language() or "en")
        stacked = self._kind != "line" and self._split is not None and measures[0].is_additive
        found = chart(
            self._kind,
            title,
            labels,
            [series for at in positions for series in self._series(at)],
            stacked=stacked,
            totals=self._totals(positions[0]) if stacked else (),
            scale_length=sum(None not in each[0] for each in self._shown) if self._is_on_scale else None,
        )
        caption = ", ".join(each.heading for each in measures)
        unit = measures[0].unit if self._kind != "rows" else None
        return found | {
            "heading": " · ".join(each.heading for each in self._axis),
            "caption": f"{caption} ({unit})" if unit else "" if caption == title or len(measures) > 1 else caption,
        }

    def _totals(self, position: int) -> list[str]:
        sums: dict[Category, Decimal] = defaultdict(Decimal)
        with localcontext(prec=MAX_PREC):
            for row in self.rows:
                sums[self._category(row)] += row.values[position] or 0
        return [self.result.measures[position].text(sums[each]) for each in self._shown]

    def _series(self, position: int) -> Iterator[Series]:
        measure, values = self.result.measures[position], {row.keys: row.values[position] for row in self.rows}
        splits: list[tuple[str, Category]] = [(measure.heading, ())]
        if self._split:
            self._split.load(keys := {row.keys[-1] for row in self.rows})
            splits = [(self._split.label(key), (key,)) for key in sorted(keys, key=self._split.order)]
        # A line that skipped a month with no records would hide the drop to zero.
        missing = measure.zero if self._kind == "line" else None
        for name, split in splits:
            points = {}
            for at, category in enumerate(self._shown):
                value = values.get(keys_of_point := category + split, missing)
                if (number := measure.number(value)) is not None:
                    points[at] = Point(number, measure.text(value), self._url(keys_of_point, measure))
            yield Series(name, points)

    def _figures(self, row: Row) -> list[Figure]:
        return [
            Figure(measure.heading, measure.text(value), self._url(row.keys, measure))
            for measure, value in zip(self.result.measures, row.values, strict=True)
        ]

    def _url(self, keys: Category, measure: Measure) -> str | None:
        if (formulas := self.result.conditions(keys, measure)) is None:
            return None
        url = f"{self._list_url}?{urlencode({WHERE: formulas}, doseq=True)}".removesuffix("?")
        return url if len(url) <= _MAX_ADDRESS_LENGTH else None


def _labels(dimensions: Sequence[Dimension], categories: Sequence[Category]) -> list[list[str]]:
    for at, dimension in enumerate(dimensions):
        dimension.load([each[at] for each in categories])
    return [[dimension.label(key) for dimension, key in zip(dimensions, each, strict=True)] for each in categories]
