from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any

from agent.graph.encoding import as_json
from agent.graph.errors import StoreTypeError
from agent.graph.stores.base import ABSENT, Store


class _Wildcard(Enum):
    ALL = "ALL"

    def __repr__(self) -> str:
        return "ALL"


#: The step of a path that stands for every item of a list, or every value of a dict.
ALL = _Wildcard.ALL


class PathStore(Store):
    """Nested dicts and lists, as plain JSON.

    A path is a list. Its first step is a key of the store. Each further one is a dict's key, a list's index, ALL, or
    a function that keeps the path only where it is true of the value so far.
    """

    def select(self, path: Sequence[Any]) -> list[Any]:
        """Every value that the path leads to."""
        key, steps = self._split(path)
        return list(self._read(_named("select", steps), key, lambda stored: list(_select(stored, steps))))

    def select_one(self, path: Sequence[Any], default: Any = None) -> Any:
        return next(iter(self.select(path)), default)

    def transform(self, path: Sequence[Any], fn: Callable[[Any], Any]) -> list[Any]:
        """Replaces each such value with `fn(value)`, and returns the new ones. Missing dicts and keys are made."""
        return self._transform("transform", path, lambda value: as_json(fn(None if value is ABSENT else value)), fn)

    def put(self, path: Sequence[Any], value: Any) -> None:
        self._transform("put", path, lambda old: as_json(value), as_json(value))

    def delete(self, path: Sequence[Any]) -> None:
        self._transform("delete", path, lambda old: ABSENT)

    def _transform(self, operation: str, path: Sequence[Any], fn: Callable[[Any], Any], given: Any = None) -> list[Any]:
        key, steps = self._split(path)

        def change(stored: Any) -> tuple[Any, Any]:
            made: list[Any] = []

            def make(value: Any) -> Any:
                made.append(fn(value))
                return made[-1]

            new = _transform(stored, steps, make)
            return new if new is ABSENT else self._declared.dump(new), [each for each in made if each is not ABSENT]

        return list(self._change(_named(operation, steps), key, change, given))

    def _split(self, path: Sequence[Any]) -> tuple[Any, list[Any]]:
        if not isinstance(path, list | tuple) or not path or path[0] is ALL or callable(path[0]):
            raise StoreTypeError(f"A path in {self._declared.name} is a list that starts with one key: {path!r:.100}.")
        return path[0], [step if step is ALL or callable(step) else as_json(step) for step in path[1:]]


def _named(operation: str, steps: list[Any]) -> str:
    return operation + "".join("[…]" if callable(step) else f"[{step!r}]" for step in steps)


def _places(value: Any, step: Any) -> list[Any]:
    """The keys or indexes of `value` that the step names. Only a dict's key may be missing."""
    if isinstance(value, dict):
        return list(value) if step is ALL else [str(step).lower() if isinstance(step, bool) else str(step)]
    if isinstance(value, list) and (step is ALL or type(step) is int):
        return (
            list(range(len(value))) if step is ALL else [step % len(value)] if -len(value) <= step < len(value) else []
        )
    return []


def _select(value: Any, steps: list[Any]) -> Iterator[Any]:
    if value is ABSENT:
        return
    if not steps:
        yield value
    elif callable(steps[0]):
        if steps[0](value):
            yield from _select(value, steps[1:])
    else:
        for place in _places(value, steps[0]):
            yield from _select(value.get(place, ABSENT) if isinstance(value, dict) else value[place], steps[1:])


def _transform(value: Any, steps: list[Any], fn: Callable[[Any], Any]) -> Any:
    if not steps:
        return fn(value)
    step, rest = steps[0], steps[1:]
    if callable(step):
        return _transform(value, rest, fn) if value is not ABSENT and step(value) else value
    if value is ABSENT or value is None:
        return _transform({}, steps, fn) or value
    places = _places(value, step)
    if not places and step is not ALL:
        raise StoreTypeError(f"The path has no step {step!r} in {value!r:.100}.")
    if isinstance(value, dict):
        changed = {**value, **{place: _transform(value.get(place, ABSENT), rest, fn) for place in places}}
        return {place: item for place, item in changed.items() if item is not ABSENT}
    if not isinstance(value, list):
        return value
    by_index = {place: _transform(value[place], rest, fn) for place in places}
    return [item for index, old in enumerate(value) if (item := by_index.get(index, old)) is not ABSENT]
