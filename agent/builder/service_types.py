"""What the agent service takes and returns."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal
from uuid import UUID

from agent.graph import RunStatus
from dynmodel.errors import DynmodelError
from dynmodel.review.sample_records.preview import SamplePreview
from dynmodel.schema import Snapshot
from history.results import Value

AGENT_NAME = "dynamic-model"


class PlanApprovalMode(StrEnum):
    MANUAL = "MANUAL"
    AUTOMATIC = "AUTOMATIC"


class Outcome(StrEnum):
    DRAFT_READY = "DRAFT_READY"
    NEEDS_INPUT = "NEEDS_INPUT"
    ANSWERED = "ANSWERED"
    OUT_OF_SCOPE = "OUT_OF_SCOPE"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    TIMED_OUT = "TIMED_OUT"


class Reason(StrEnum):
    RUN_UNAVAILABLE = "RUN_UNAVAILABLE"
    RUN_STATE_CONFLICT = "RUN_STATE_CONFLICT"
    HUMAN_INPUT_UNAVAILABLE = "HUMAN_INPUT_UNAVAILABLE"
    EVENT_HISTORY_UNAVAILABLE = "EVENT_HISTORY_UNAVAILABLE"


class AgentRequestError(DynmodelError):
    """A conversation's temporary state is gone, or does not allow the request."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.code = reason.value


class AgentRun(Value):
    conversation_id: UUID
    run_id: UUID


class AgentEvent(Value):
    sequence: int
    occurred_at: datetime
    conversation_id: UUID
    run_id: UUID
    type: str
    payload: dict[str, Any]


class StepImpact(Value):
    #: Whether publishing it would hide or change stored values, and then in how many records.
    destructive: bool = False
    rows: int | None = None


class PlanStep(StepImpact):
    id: str
    action: str
    entity: str | None
    arguments: dict[str, Any]
    label: str


class Plan(Value):
    title: str
    summary: str
    steps: tuple[PlanStep, ...]
    #: What publishing the result would do to existing rows, or why it could not be published yet.
    warnings: tuple[str, ...] = ()
    #: What was asked for and is not in the plan, in the planner's words.
    left_out: str = ""
    #: If the plan has sample records: all that publishing its draft would add.
    samples: tuple[SamplePreview, ...] = ()


class UndoOffer(Value):
    """What a run proposes to take back. It has changed nothing."""

    target: Literal["edits", "version", "samples"]
    #: The edits that would go, or in a conversation's state, what the restore would change.
    changes: tuple[str, ...] = ()
    #: How many edits, and from which of the editor's earlier texts the first was made. None stands for the baseline.
    edits: int | None = None
    start: int | None = None
    #: The number of the version to restore, and of the one that was live.
    version: int | None = None
    live_version: int | None = None
    #: The change set of the sample records.
    change_set: UUID | None = None
    #: The rest is known only in a conversation's state, which tells how things stand now.
    version_id: UUID | None = None
    published_since: tuple[int, ...] = ()
    is_done: bool = False


class PendingQuestion(Value):
    request_id: UUID
    question: str
    options: tuple[str, ...]


class ConversationState(Value):
    """All that a client needs to carry on. Everything is None while the conversation has no open session."""

    run_id: UUID | None = None
    status: RunStatus | None = None
    first_sequence: int | None = None
    last_sequence: int | None = None
    #: The plan that waits for approval, if one does.
    plan: Plan | None = None
    question: PendingQuestion | None = None
    draft_run_id: UUID | None = None
    editor_snapshot: Snapshot | None = None
    expires_at: datetime | None = None
    #: A plan that can no longer be approved and that the planner is still told of, and the run that proposed it.
    unexecuted_plan: Plan | None = None
    unexecuted_run_id: UUID | None = None
    #: Whether the run waits for its turn at a worker.
    queued: bool | None = None
    #: What the last run has offered to take back.
    undo: UndoOffer | None = None
