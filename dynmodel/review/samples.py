"""How a finding shows record values."""

from typing import Any

from dynmodel.schema.conversions import Shape

MAX_SAMPLES = 5
MAX_SAMPLE_LENGTH = 200


def shown(value: Any, shape: Shape) -> Any:
    plain = shape.dump(value)
    return f"{str(plain)[:MAX_SAMPLE_LENGTH]}…" if len(str(plain)) > MAX_SAMPLE_LENGTH else plain
