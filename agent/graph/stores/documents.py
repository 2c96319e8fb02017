from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ConfigDict
from typing_extensions import TypedDict

from agent.graph.encoding import as_json
from agent.graph.stores.base import ABSENT
from agent.graph.stores.key_value import KeyValueStore


class DocumentStore(KeyValueStore):
    """Each value is a dict of declared fields, any of which may be missing."""

    def get_field(self, key: Any, field: str, default: Any = None) -> Any:
        self._declared.require_field(field)
        return self._declared.load(self._read(f"get_field[{field}]", key, _only(field))).get(field, default)

    def contains_field(self, key: Any, field: str) -> bool:
        self._declared.require_field(field)
        return bool(self._read(f"contains_field[{field}]", key, lambda stored: bool(_only(field)(stored))))

    def put_field(self, key: Any, field: str, value: Any) -> None:
        self._set_field("put_field", key, field, lambda part: value, as_json(value))

    def update_field(self, key: Any, field: str, fn: Callable[[Any], Any]) -> Any:
        """Stores and returns `fn(value)`, where a missing value is None. The other fields stay as they are."""
        return self._set_field("update_field", key, field, lambda part: fn(self._declared.load(part).get(field)), fn)

    def _set_field(
        self, operation: str, key: Any, field: str, make: Callable[[dict[str, Any]], Any], given: Any
    ) -> Any:
        self._declared.require_field(field)

        def change(stored: Any) -> tuple[Any, Any]:
            part = self._declared.dump({field: make(_only(field)(stored))})
            return {**({} if stored is ABSENT else stored), **part}, part

        return self._declared.load(self._change(f"{operation}[{field}]", key, change, given))[field]


def document_type(fields: Mapping[str, Any]) -> Any:
    make: Any = TypedDict
    shape = make("Document", dict(fields), total=False)
    shape.__pydantic_config__ = ConfigDict(extra="forbid")
    return shape


def _only(field: str) -> Callable[[Any], dict[str, Any]]:
    return lambda stored: {field: stored[field]} if stored is not ABSENT and field in stored else {}
