from collections.abc import Callable
from typing import Any

from agent.graph.stores.base import ABSENT, Store


class KeyValueStore(Store):
    def get(self, key: Any, default: Any = None) -> Any:
        found = self._read("get", key, lambda stored: [] if stored is ABSENT else [stored])
        return self._declared.load(found[0]) if found else default

    def contains(self, key: Any) -> bool:
        return bool(self._read("contains", key, lambda stored: stored is not ABSENT))

    def put(self, key: Any, value: Any) -> None:
        new = self._declared.dump(value)
        self._change("put", key, lambda stored: (new, None), new)

    def update(self, key: Any, fn: Callable[[Any], Any]) -> Any:
        """Stores and returns `fn(value)`, where a missing value is None. Other writers wait, so keep `fn` quick."""

        def change(stored: Any) -> tuple[Any, Any]:
            new = self._declared.dump(fn(None if stored is ABSENT else self._declared.load(stored)))
            return new, new

        return self._declared.load(self._change("update", key, change, fn))

    def delete(self, key: Any) -> bool:
        """Whether the key was there."""
        return bool(self._change("delete", key, lambda stored: (ABSENT, stored is not ABSENT)))
