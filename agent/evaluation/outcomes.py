"""What evaluators return, and what is recorded of it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

Duration = Annotated[timedelta, Field(gt=timedelta(0), le=timedelta(days=3650))]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Outcome(StrEnum):
    PENDING = "PENDING"
    VERDICT = "VERDICT"
    INCONCLUSIVE = "INCONCLUSIVE"
    FAILED = "FAILED"


class Evaluation(_Value):
    """A verdict."""

    passed: bool
    explanation: str
    score: Annotated[float, Field(ge=-1e12, le=1e12)] | None = None
    label: Annotated[str, Field(max_length=100)] | None = None
    attributes: dict[str, Any] = {}


class Settings(_Value):
    max_step_retries: Annotated[int, Field(ge=0)] = 2
    step_timeout: Duration | None = timedelta(minutes=5)
    #: Waiting for a review does not count.
    evaluation_timeout: Duration | None = timedelta(hours=1)


@dataclass(frozen=True)
class Review:
    answer: str
    #: The username of whoever gave it.
    author: str | None


class ReviewRecord(_Value):
    prompt: str
    options: tuple[str, ...]
    asked_at: datetime
    expires_at: datetime
    is_open: bool
    answer: str | None
    author: str | None
    answered_at: datetime | None


class EvaluationRecord(_Value):
    #: Also the id of the run that carries it out, which has its trace.
    id: UUID
    evaluator: str
    agent: str
    run_id: UUID
    outcome: Outcome
    passed: bool | None
    score: float | None
    label: str | None
    explanation: str | None
    #: Why it is inconclusive, or the cause of its failure.
    reason: str | None
    #: The verdict's own, and those that it was started with by hand.
    attributes: dict[str, Any]
    request_attributes: dict[str, Any]
    reviews: tuple[ReviewRecord, ...]
    created_at: datetime
    finished_at: datetime | None
    #: For a person's rating: their username. Its `explanation` is their comment, and it has no trace.
    rated_by: str | None = None
