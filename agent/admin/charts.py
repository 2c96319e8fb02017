"""Bar charts over days, laid out here and drawn as SVG by `chart.html`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.utils.formats import date_format

from dynmodel.admin.formats import compact

WIDTH, HEIGHT = 520, 180
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 500, 10, 156
_COLOURS = 6


@dataclass(frozen=True)
class Series:
    name: str
    values: Mapping[date, float]
    #: A CSS class. Without one it gets the next of the palette.
    colour: str = ""


def bar_chart(
    title: str,
    days: Sequence[date],
    series: Sequence[Series],
    show: Callable[[float], str] = compact,
    top: float | None = None,
) -> dict[str, Any]:
    """Several series are stacked. A day with no value has no bar, and one with zero has a thin one."""
    colours = [each.colour or f"colour-{index % _COLOURS}" for index, each in enumerate(series)]
    top = top or _round_up(max(sum(each.values.get(day, 0) for each in series) for day in days))
    step, bars = (_RIGHT - _LEFT) / len(days), []
    for index, day in enumerate(days):
        base = float(_BOTTOM)
        for each, colour in zip(series, colours, strict=True):
            if day in each.values and (each.values[day] or len(series) == 1):
                height = max(each.values[day] / top * (_BOTTOM - _TOP), 1)
                base -= height
                box = {"x": _LEFT + step * (index + 0.15), "y": base, "width": step * 0.7, "height": height}
                tip = f"{date_format(day, 'MONTH_DAY_FORMAT')}, {each.name}: {show(each.values[day])}"
                bars.append({key: f"{value:.1f}" for key, value in box.items()} | {"colour": colour, "tip": tip})
    labelled = range(len(days) - 1, -1, -math.ceil(len(days) / 7))
    return {
        "title": title,
        "box": f"0 0 {WIDTH} {HEIGHT}",
        "bars": bars,
        "legend": list(zip((each.name for each in series), colours, strict=True)) if len(series) > 1 else [],
        "left": _LEFT,
        "right": _RIGHT,
        "levels": [(round(_BOTTOM - share * (_BOTTOM - _TOP)), show(top * share)) for share in (0, 0.5, 1)],
        "days": [(round(_LEFT + step * (index + 0.5)), date_format(days[index], "M j")) for index in labelled],
    }


def _round_up(value: float) -> float:
    """To a number whose half is a round number too."""
    scale = 10 ** math.floor(math.log10(max(value, 2)))
    return float(next(scale * each for each in (2, 4, 6, 8, 10) if scale * each >= value))
