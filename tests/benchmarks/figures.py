"""What a benchmark reports, and how two things are timed side by side."""

import math
import os
import time
from dataclasses import dataclass
from statistics import median


class SkippedError(Exception):
    pass


def require(*variables):
    if missing := [name for name in variables if not os.environ.get(name)]:
        raise SkippedError(f"it needs {' and '.join(missing)}.")


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    unit: str
    detail: str
    at_least: float = -math.inf
    at_most: float = math.inf

    @property
    def holds(self):
        return self.at_least <= self.value <= self.at_most

    def __str__(self):
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        target = "".join(f"; target {words} {bound:g}" for words, bound in bounds if math.isfinite(bound))
        return f"{self.work}: {self.value:.2f} {self.unit} ({self.detail}{target}){'' if self.holds else ' MISSED'}"


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def in_turns(*measurements, rounds):
    """The median of each. They take turns, so that a busy moment of the machine falls on all of them."""
    results = [[each() for each in measurements] for _ in range(rounds)]
    return [median(column) for column in zip(*results, strict=True)]


def shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"
