"""Numbers and values as the admin's own pages show them."""

import json
from typing import Any

from django.utils.html import format_html

MAX_SHOWN_LENGTH = 20_000


def duration(millis: float) -> str:
    for unit, size in (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if millis >= size:
            return f"{round(millis / size, 1):g} {unit}"
    return f"{max(millis, 0):.0f} ms"


def compact(number: float) -> str:
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if abs(number) >= size:
            return f"{round(number / size, 1):g} {unit}"
    return f"{number:g}"


def percentage(share: float) -> str:
    """Rounds to neither none nor all unless it is so."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def preformatted(value: Any) -> str:
    """Text as it is, and anything else as indented JSON."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, default=str)
    rest = " […]" if len(text) > MAX_SHOWN_LENGTH else ""
    return format_html('<pre class="value">{}{}</pre>', text[:MAX_SHOWN_LENGTH], rest)
