"""How an aggregation node folds what was emitted to it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from agent.graph.errors import GraphError


@dataclass(frozen=True)
class Aggregator:
    """Starts from `initial()`, and takes `add(so_far, *args)` for each emit as the next value."""

    initial: Callable[[], Any]
    add: Callable[..., Any]

    def fold(self, emits: Iterable[Sequence[Any]]) -> Any:
        value = self.initial()
        for args in emits:
            value = self.add(value, *args)
        return value


def _append(items: list[Any], *args: Any) -> list[Any]:
    items.append(args[0] if len(args) == 1 else list(args))
    return items


def _add(total: float, *args: Any) -> Any:
    if len(args) != 1 or isinstance(args[0], bool) or not isinstance(args[0], int | float):
        raise GraphError(f"A sum takes one number in each emit, and got {list(args)!r:.100}.")
    return total + args[0]


def _merge(merged: dict[str, Any], *args: Any) -> dict[str, Any]:
    if len(args) != 1 or not isinstance(args[0], dict):
        raise GraphError(f"A merge takes one dict in each emit, and got {list(args)!r:.100}.")
    merged.update(args[0])
    return merged


BUILT_IN = {"list": Aggregator(list, _append), "sum": Aggregator(int, _add), "merge": Aggregator(dict, _merge)}
