"""What the history queries return."""

from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field


class Role(StrEnum):
    USER = "USER"
    ASSISTANT = "ASSISTANT"
    SYSTEM = "SYSTEM"


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)


class ConversationSummary(Value):
    id: UUID
    title: str
    last_modified_date: datetime
    #: The language models that have been called in it.
    model_names: tuple[str, ...]


class ConversationMessage(Value):
    id: UUID
    run_id: UUID | None
    role: Role
    content: str
    created_date: datetime
    #: The username of whoever caused the message.
    actor: str | None
    outcome: str | None


class AgentHistoryRecord(Value):
    sequence: int
    occurred_at: datetime
    conversation_id: UUID
    run_id: UUID
    type: str
    payload: dict[str, Any] = Field(
        description="For an answer from the records, that of `RunCompleted` has the `query`, and `table: {columns, "
        "rows}` with what the caller may view now, or else a `table_problem`."
    )


class RunHistoryLocation(Value):
    conversation_id: UUID
    message_page: int
