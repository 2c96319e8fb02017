"""Charts, laid out here and drawn by `charts/chart.html`.

Places are percentages, so a chart fills any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from dynmodel.admin.formats import compact

#: `columns` stand on an axis of labels. `rows` lie beside theirs, which suits names.
Kind = Literal["columns", "rows", "line"]
COLOURS = 8
_MAX_AXIS_LABELS = 7
#: In percent. A zero still has a bar to point at.
_THINNEST = 0.6


@dataclass(frozen=True)
class Point:
    value: float
    #: The value as it is read.
    text: str
    url: str | None = None


@dataclass(frozen=True)
class Series:
    name: str
    #: By the position of the label. A label with no point has no mark.
    points: Mapping[int, Point]
    #: A CSS class. Without one it gets the next of the palette.
    colour: str = ""


@dataclass(frozen=True)
class _Mark:
    position: int
    series: int
    point: Point
    #: The values between which it is drawn.
    start: float
    end: float


def chart(
    kind: Kind,
    title: str,
    labels: Sequence[str],
    series: Sequence[Series],
    *,
    stacked: bool = False,
    show: Callable[[float], str] = compact,
    top: float | None = None,
    scale_length: int | None = None,
    totals: Sequence[str] = (),
) -> dict[str, Any]:
    """For the template. `show` words the axis, and `totals` stand beside stacked rows.

    A line joins only the first `scale_length` labels, if that is given.
    """
    marks = list(_marks(len(labels), series, stacked=stacked))
    ends = [0, *(each.end for each in marks)]
    levels = [0, top / 2, top] if top else _levels(min(ends), max(ends))
    low, high = (min(ends), max(ends)) if kind == "rows" else (levels[0], levels[-1])
    colours = [each.colour or f"colour-{index % COLOURS}" for index, each in enumerate(series)]
    step, lanes = 100 / max(len(labels), 1), 1 if stacked else max(len(series), 1)

    def share(value: float) -> float:
        return (value - low) / (high - low or 1) * 100

    def drawn(mark: _Mark, **place: float) -> dict[str, Any]:
        name = f", {series[mark.series].name}" if len(series) > 1 else ""
        tip = f"{labels[mark.position]}{name}: {mark.point.text}"
        return {"colour": colours[mark.series], "tip": tip, "url": mark.point.url, **_percent(**place)}

    def bar(mark: _Mark) -> dict[str, Any]:
        start, end = sorted((share(mark.start), share(mark.end)))
        length, lane = max(end - start, _THINNEST), (0 if stacked else mark.series) / lanes
        if kind == "rows":
            return drawn(mark, x=min(start, 100 - length), y=100 * lane, width=length, height=100 / lanes)
        x = step * (mark.position + 0.15 + 0.7 * lane)
        return drawn(mark, x=x, y=100 - start - length, width=step * 0.7 / lanes, height=length)

    def centre(mark: _Mark) -> tuple[float, float]:
        return step * (mark.position + 0.5), 100 - share(mark.end)

    table = [(label, [each.points.get(at) for each in series]) for at, label in enumerate(labels)]
    found: dict[str, Any] = {
        "kind": kind,
        "title": title,
        "is_empty": not marks,
        "has_links": any(each.point.url for each in marks),
        "legend": list(zip((each.name for each in series), colours, strict=True)),
        "table": [(label, points) for label, points in table if any(points)],
    }
    if kind == "rows":
        rows: list[dict[str, Any]] = [
            {"label": label, "texts": [each.text if each else "" for each in points], "bars": []}
            for label, points in table
        ]
        for row, total in zip(rows, totals, strict=False):
            row["texts"] = [total]
        for mark in marks:
            rows[mark.position]["bars"].append(bar(mark))
        return found | {"rows": rows}
    labelled = range(len(labels) - 1, -1, -max(math.ceil(len(labels) / _MAX_AXIS_LABELS), 1))
    found["levels"] = [_percent(y=100 - share(each)) | {"text": show(each), "is_zero": not each} for each in levels]
    found["labels"] = [_percent(x=step * (at + 0.5)) | {"text": labels[at]} for at in labelled]
    if kind == "columns":
        return found | {"bars": list(map(bar, marks))}
    on_scale = [each for each in marks if scale_length is None or each.position < scale_length]
    segments = [
        _percent(**dict(zip(("x1", "y1", "x2", "y2"), (*centre(first), *centre(second)), strict=True)))
        | {"colour": colours[first.series]}
        for first, second in pairwise(sorted(on_scale, key=lambda each: each.series))
        if first.series == second.series
    ]
    dots = [drawn(each, x=centre(each)[0], y=centre(each)[1]) for each in marks]
    return found | {"segments": segments, "dots": dots, "is_dense": len(labels) > 40}


def _marks(count: int, series: Sequence[Series], *, stacked: bool) -> Iterator[_Mark]:
    for position in range(count):
        # Negative values stack away from the positive ones.
        reached = {True: 0.0, False: 0.0}
        for index, each in enumerate(series):
            point = each.points.get(position)
            if point and (point.value or not stacked or len(series) == 1):
                start = reached[point.value < 0] if stacked else 0
                reached[point.value < 0] = start + point.value
                yield _Mark(position, index, point, start, start + point.value)


def _levels(low: float, high: float) -> list[float]:
    """Round numbers at equal distances that span both, with zero among them. Small counts get whole ones."""
    span = high - low or 2
    rough = max(span / 4, 1) if span >= 1 else span / 4
    scale = 10 ** math.floor(math.log10(rough))
    step = next(scale * each for each in (1, 2, 5, 10) if scale * each >= rough)
    return [step * each for each in range(math.floor(low / step), math.ceil((low + span) / step - 1e-9) + 1)]


def _percent(**places: float) -> dict[str, Any]:
    return {name: f"{value:.2f}%" for name, value in places.items()}
