"""How values are stored: as JSON text, never as pickles."""

import json
import math
import time
from datetime import datetime
from hashlib import sha256
from typing import Any, NoReturn

from django.db import models
from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic_core import to_json

from dynmodel.errors import InvalidArgumentError, TooLargeError

MAX_VALUE_BYTES = 2_000_000
MAX_DEPTH = 100
MAX_EXCERPT_LENGTH = 20_000


class ValueTooLargeError(TooLargeError, ValueError):
    pass


def as_json(value: Any, *, for_clients: bool = False) -> Any:
    """`value` as the plain JSON that is stored.

    A Pydantic model is written so that it can be read back, or `for_clients` with its aliases and computed fields.
    """
    try:
        encoded = to_json(value, by_alias=for_clients, round_trip=not for_clients)
    except ValueError as error:
        raise InvalidArgumentError(f"A run can hold only JSON values and Pydantic models: {error}") from None
    if len(encoded) > MAX_VALUE_BYTES:
        raise ValueTooLargeError(f"A value in a run may have {MAX_VALUE_BYTES:,} bytes; this has {len(encoded):,}.")
    if b"\\u0000" in encoded.replace(b"\\\\", b""):
        raise InvalidArgumentError("A value in a run cannot hold the character U+0000.")
    if not for_clients and (b"null" in encoded or b"**********" in encoded):
        _check_nothing_is_lost(value)
    plain = json.loads(encoded, parse_constant=_refuse_constant)
    if encoded.count(b"[") + encoded.count(b"{") > MAX_DEPTH:
        _check_depth(plain)
    return plain


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidArgumentError(f"A value in a run cannot hold {name}, which is not a JSON number.")


def _check_nothing_is_lost(value: Any) -> None:
    """A model writes a secret as stars, and an infinite number as null."""
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict | list | tuple | set | frozenset):
            waiting += each.values() if isinstance(each, dict) else each
        elif isinstance(each, BaseModel):
            fields = type(each).model_fields
            waiting += (item for name, item in each if name not in fields or not fields[name].exclude)
        elif isinstance(each, float) and not math.isfinite(each):
            _refuse_constant(str(each))
        elif isinstance(each, Secret | SecretStr | SecretBytes):
            raise InvalidArgumentError("A run cannot hold a secret, which its trace would show. Use an agent object.")


def from_json(adapter: TypeAdapter[Any], stored: Any, *, strict: bool | None = None) -> Any:
    """The reverse of `as_json`. Raises ValidationError."""
    return adapter.validate_json(json.dumps(stored), strict=strict, by_alias=True, by_name=True)


def digest(value: Any) -> str:
    return sha256(ascii(value).encode()).hexdigest()


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [item for items in inner for item in items]):
            return
    raise InvalidArgumentError(f"A value in a run may be nested {MAX_DEPTH} levels deep at most.")


def as_text(text: str) -> str:
    """Text from outside, such as an error's, with whatever a database cannot store replaced."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def excerpt(value: Any, length: int = MAX_EXCERPT_LENGTH) -> Any:
    """For traces: the value if it is short JSON, and otherwise the start of its text."""
    if not isinstance(value, str):
        try:
            plain = as_json(value, for_clients=True)
        except ValueError:
            plain = repr(value)
        value = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
        if len(value) <= length:
            return as_text(plain) if isinstance(plain, str) else plain
    return as_text(value if len(value) <= length else f"{value[:length]} […]")


def millis(moment: datetime | None = None) -> int:
    return int((moment.timestamp() if moment else time.time()) * 1000)


class ExactJSONField(models.Field[Any, Any]):
    """PostgreSQL's jsonb would reorder keys and rewrite numbers, and a replay must see what the first run saw."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    def get_default(self) -> Any:
        return super().get_default() if self.has_default() else None

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else json.loads(value)

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)
