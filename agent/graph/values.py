"""What the runtime hands to its callers, and the check on what they hand to it."""

import json
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from pydantic_core import PydanticSerializationError, to_json

from dynmodel.errors import InvalidArgumentError

MAX_VALUE_BYTES = 2_000_000


class RunStatus(StrEnum):
    RUNNING = "RUNNING"
    WAITING = "WAITING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"

    @property
    def is_active(self) -> bool:
        return self in (RunStatus.RUNNING, RunStatus.WAITING)


class NestedOpType(StrEnum):
    STORE_READ = "STORE_READ"
    STORE_WRITE = "STORE_WRITE"
    DB_READ = "DB_READ"
    DB_WRITE = "DB_WRITE"
    MODEL_CALL = "MODEL_CALL"
    TOOL_CALL = "TOOL_CALL"
    AGENT_CALL = "AGENT_CALL"
    HUMAN_INPUT = "HUMAN_INPUT"
    OTHER = "OTHER"


@dataclass(frozen=True, kw_only=True)
class Chunk:
    #: Counts from 1 within the run, with no holes.
    sequence: int
    occurred_at: datetime
    value: Any


@dataclass(frozen=True, kw_only=True)
class NestedOp:
    type: NestedOpType
    start_time_millis: int
    finish_time_millis: int
    info: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class PendingInput:
    request_id: UUID
    prompt: str


@dataclass(frozen=True, kw_only=True)
class RunState:
    status: RunStatus
    result: Any
    error: str | None
    error_code: str | None
    pending_inputs: tuple[PendingInput, ...]
    #: The oldest chunk that can still be read, and the newest.
    first_sequence: int
    last_sequence: int


def as_json(value: Any) -> Any:
    """`value`, which may hold Pydantic models, as the plain JSON that is stored. Nothing is ever pickled."""
    try:
        encoded = to_json(value, inf_nan_mode="null")
    except PydanticSerializationError as error:
        raise InvalidArgumentError(f"A run can hold only JSON values and Pydantic models: {error}") from None
    if len(encoded) > MAX_VALUE_BYTES:
        raise InvalidArgumentError(f"A value in a run may have {MAX_VALUE_BYTES:,} bytes; this has {len(encoded):,}.")
    if b"\\u0000" in encoded.replace(b"\\\\", b""):
        raise InvalidArgumentError("A value in a run cannot hold the character U+0000.")
    return json.loads(encoded)


def as_text(text: str) -> str:
    """Text from outside, such as an error's, with whatever a database cannot store replaced."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
