"""How a finding shows record values."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from dynmodel.schema.conversions import Shape
from dynmodel.storage.migration.cells import Cell

MAX_SAMPLES = 5
MAX_SAMPLE_LENGTH = 200


@dataclass
class Tally:
    rows: int = 0
    samples: list[Cell] = field(default_factory=list)
    unmatched: Counter[str] = field(default_factory=Counter)

    def add(self, cell: Cell) -> None:
        self.rows += 1
        if len(self.samples) < MAX_SAMPLES:
            self.samples.append(cell)


def shown(value: Any, shape: Shape) -> Any:
    plain = shape.dump(value)
    return f"{str(plain)[:MAX_SAMPLE_LENGTH]}…" if len(str(plain)) > MAX_SAMPLE_LENGTH else plain
