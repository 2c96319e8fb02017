"""What the runtime hands to its callers."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID


class RunStatus(StrEnum):
    RUNNING = "RUNNING"
    WAITING = "WAITING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"

    @property
    def is_active(self) -> bool:
        return self in ACTIVE


ACTIVE = (RunStatus.RUNNING, RunStatus.WAITING)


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
    #: The node, and the call of it, that streamed this. None for a hook's chunk.
    node: str | None = None
    step_id: UUID | None = None
    #: A reset has no value. It takes back the chunks of its step from the sequence `reset_from` on.
    reset_from: int | None = None
    reset: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "reset", self.reset_from is not None)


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
    #: Who asks: the run itself, or one of its subagents.
    agent: str
    run_id: UUID
    node: str
    expires_at: datetime | None
    #: The answers to choose from, or the JSON Schema of the answer. With neither, it is any text.
    options: tuple[str, ...] | None = None
    schema: dict[str, Any] | None = None
    #: Those whose members may answer.
    groups: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    run_id: UUID
    agent: str
    status: RunStatus
    error: str | None
    error_code: str | None
    metadata: dict[str, Any]
    parent_run_id: UUID | None
    started_at: datetime
    finished_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Fork:
    """Where a run was forked from."""

    run_id: UUID
    step_id: UUID
    node: str
    #: A username.
    forked_by: str | None
    #: Whether a step has edited arguments. If it also `keeps_answers`, those may have been given for the old ones.
    edited: bool
    keeps_answers: bool


@dataclass(frozen=True, kw_only=True)
class RunState(RunSummary):
    args: list[Any]
    result: Any
    pending_inputs: tuple[PendingInput, ...]
    #: The oldest chunk that can still be read, and the newest.
    first_sequence: int
    last_sequence: int
    #: Whether the run waits for its turn at a worker. Its status is then RUNNING.
    queued: bool = False
    #: The experiment that it is a part of.
    experiment_id: UUID | None = None
    fork: Fork | None = None


@dataclass(frozen=True, kw_only=True)
class Emit:
    node: str
    args: list[Any]


@dataclass(frozen=True, kw_only=True)
class StepError:
    occurred_at: datetime
    code: str
    message: str
    traceback: str


@dataclass(frozen=True, kw_only=True)
class Step:
    """One call of one node."""

    id: UUID
    #: The step that emitted to it.
    parent_id: UUID | None
    node: str
    status: str
    args: list[Any]
    emits: tuple[Emit, ...]
    has_result: bool
    result: Any
    started_at: datetime | None
    finished_at: datetime | None
    #: One for each try that failed.
    errors: tuple[StepError, ...]
    #: The first page of them.
    nested_ops: tuple[NestedOp, ...]
    nested_op_count: int
    #: In a fork: the earlier run's step that this one was taken over from, without being called.
    taken_over_from: UUID | None = None
    #: Whether a fork gave it other arguments than were emitted to it.
    edited: bool = False
