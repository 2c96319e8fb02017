"""What the three kinds of store share: one row for each key, checked types, and the record of each operation."""

import json
from collections.abc import Callable
from contextlib import suppress
from types import CodeType
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db import IntegrityError, transaction
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from agent.graph.encoding import as_json, digest, excerpt, from_json, millis
from agent.graph.errors import GraphError, StoreTypeError
from agent.graph.isolation import current_sandbox_id
from agent.graph.models import SandboxEntry, StoreEntry
from agent.graph.parameters import problems
from agent.graph.results import NestedOpType

if TYPE_CHECKING:
    from agent.graph.engine.ledger import Ledger
    from agent.graph.replay.journal import Journal

MAX_KEY_BYTES = 1000
#: Stands for the value of a key that has none.
ABSENT: Any = object()


class Declaration:
    def __init__(self, kind: type["Store"], name: str, key_type: Any, value_type: Any) -> None:
        if not isinstance(name, str) or not name.startswith("$$") or name == "$$":
            raise GraphError(f"The name of a store starts with $$ and goes on, which {name!r} does not.")
        self._kind, self.name, self._value_type = kind, name, value_type
        try:
            self._keys, self._values = TypeAdapter[Any](key_type), TypeAdapter[Any](value_type)
        except PydanticUserError as error:
            raise GraphError(f"The store {name} can hold only JSON: {str(error).partition('. ')[0]}.") from None

    def open(self, journal: "Journal | None") -> "Store":
        return self._kind(self, journal)

    def require_field(self, field: str) -> None:
        if field not in (fields := self._value_type.__annotations__):
            raise StoreTypeError(f"{self.name} has no field {field!r}. It has {', '.join(fields)}.")

    def key_text(self, key: Any) -> str:
        text = json.dumps(self._checked(self._keys, key, "key"), ensure_ascii=False, sort_keys=True)
        if len(text.encode()) > MAX_KEY_BYTES:
            raise StoreTypeError(f"A key of {self.name} may have {MAX_KEY_BYTES:,} bytes at most.")
        return text

    def dump(self, value: Any) -> Any:
        return self._checked(self._values, value, "value")

    def load(self, stored: Any) -> Any:
        try:
            return from_json(self._values, stored)
        except ValidationError as error:
            raise StoreTypeError(
                f"{self.name} holds a value that its type no longer allows. {problems(error)}"
            ) from None

    def _checked(self, adapter: TypeAdapter[Any], value: Any, part: str) -> Any:
        """As strictly as JSON can tell: "5" is no number, but a dict may stand for a model."""
        try:
            return as_json(from_json(adapter, as_json(value), strict=True))
        except ValidationError as error:
            raise StoreTypeError(f"{self.name} cannot take {value!r:.100} as a {part}. {problems(error)}") from None


class Store:
    def __init__(self, declaration: Declaration, journal: "Journal | None") -> None:
        self._declared, self._journal = declaration, journal

    def _read(self, operation: str, key: Any, pick: Callable[[Any], Any]) -> Any:
        """`pick` gets the stored JSON or ABSENT, and returns the JSON to answer with."""
        text = self._declared.key_text(key)

        def read() -> Any:
            name = self._declared.name
            if sandbox_id := self._sandbox_id():
                for row in SandboxEntry.objects.filter(run_id=sandbox_id, kind=name, key=text):
                    return pick(next(iter(row.value), ABSENT))
            return pick(_real_value(name, text))

        return self._perform(NestedOpType.STORE_READ, operation, text, read)

    def _sandbox_id(self) -> UUID | None:
        return self._journal.task.run.sandbox_id if self._journal else current_sandbox_id()

    def _change(self, operation: str, key: Any, change: Callable[[Any], tuple[Any, Any]], given: Any = None) -> Any:
        """Under the key's lock, `change` gets the stored JSON or ABSENT. It returns the same, and an answer.

        `given` is the value or function that tells this change from another one of the same key.
        """
        text = self._declared.key_text(key)

        def write() -> Any:
            if sandbox_id := self._sandbox_id():
                return _change_in_sandbox(sandbox_id, self._declared.name, text, change)
            row, is_new = _locked_row(self._declared.name, text)
            row.value, answer = change(ABSENT if is_new else row.value)
            if row.value is ABSENT:
                row.delete()
            else:
                row.save(update_fields=["value"])
            return answer

        return self._perform(NestedOpType.STORE_WRITE, operation, text, write, _fingerprint(given))

    def _perform(
        self, type: NestedOpType, operation: str, key: str, work: Callable[[], Any], fingerprint: str = ""
    ) -> Any:
        name, journal, started = self._declared.name, self._journal, millis()
        if journal is None:
            if type is NestedOpType.STORE_READ:
                return work()
            with transaction.atomic():
                return work()

        def traced(ledger: "Ledger") -> Any:
            answer = work()
            info = {"store": name, "operation": operation, "key": json.loads(key), "result": excerpt(answer, 1000)}
            ledger.add_nested_op(journal.task, type, started, millis(), info)
            return answer

        return journal.write(
            f"{name}.{operation}({key})", traced, fingerprint, only_reads=type is NestedOpType.STORE_READ
        )


def _real_value(store: str, key: str) -> Any:
    return next(iter(StoreEntry.objects.filter(store=store, key=key).values_list("value", flat=True)), ABSENT)


def _change_in_sandbox(sandbox_id: UUID, store: str, key: str, change: Callable[[Any], tuple[Any, Any]]) -> Any:
    row, is_new = SandboxEntry.objects.select_for_update().get_or_create(run_id=sandbox_id, kind=store, key=key)
    value, answer = change(_real_value(store, key) if is_new else next(iter(row.value), ABSENT))
    row.value = [] if value is ABSENT else [value]
    row.save(update_fields=["value"])
    return answer


def _locked_row(store: str, key: str) -> tuple[StoreEntry, bool]:
    """And whether it is new. Others may make and delete the row between our look and our insert."""
    while True:
        with suppress(IntegrityError):
            return StoreEntry.objects.select_for_update().get_or_create(store=store, key=key)


def _fingerprint(given: Any) -> str:
    """A function counts by its code alone. What it closes over may differ from try to try, such as the time."""
    if not callable(given):
        return digest(given)
    if (code := getattr(given, "__code__", None)) is None:
        return ""
    return digest(
        [code.co_names, [each for each in code.co_consts if not isinstance(each, CodeType | frozenset)], code.co_code]
    )
