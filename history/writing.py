"""Adds to the history, in the caller's transaction. Any failure is a HistoryWriteError."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import DatabaseError
from django.db.models import Max
from django.utils import timezone
from django.utils.text import Truncator

from dynmodel.errors import DynmodelError
from history.models import Conversation, HistoryRecord, Message
from history.results import Role


class HistoryWriteError(DynmodelError):
    code = "HISTORY_WRITE_FAILED"

    def __init__(self) -> None:
        super().__init__("The history could not be written, so the work was stopped. Check the database and try again.")


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        raise HistoryWriteError from error


def _title(first_message: str) -> str:
    return Truncator(" ".join(first_message[:110].split())).chars(80)


@_writing()
def start_conversation(first_message: str) -> Conversation:
    return Conversation.objects.create(title=_title(first_message))


@_writing()
def start_conversation_once(conversation_id: UUID, first_message: str) -> None:
    Conversation.objects.get_or_create(id=conversation_id, defaults={"title": _title(first_message)})


@_writing()
def add_message(
    conversation_id: UUID, role: Role, content: str, *, actor: Any, run_id: UUID | None = None, outcome: str = ""
) -> Message:
    now = timezone.now()
    Conversation.objects.filter(id=conversation_id).update(last_modified_date=now)
    return Message.objects.create(
        conversation_id=conversation_id,
        run_id=run_id,
        role=role,
        content=content,
        created_date=now,
        actor=actor,
        actor_name=actor.get_username() if actor else "",
        outcome=outcome,
    )


@_writing()
def add_record(conversation_id: UUID, run_id: UUID, type: str, payload: dict[str, Any], occurred_at: datetime) -> None:
    """The caller holds the run's lock, which keeps the sequence free of holes."""
    last = HistoryRecord.objects.filter(run_id=run_id).aggregate(last=Max("sequence"))["last"] or 0
    HistoryRecord.objects.create(
        conversation_id=conversation_id,
        run_id=run_id,
        sequence=last + 1,
        type=type,
        payload=payload,
        occurred_at=occurred_at,
    )


@_writing()
def note_model_name(conversation_id: UUID, name: str) -> None:
    conversation = Conversation.objects.filter(id=conversation_id)
    names = conversation.values_list("model_names", flat=True).get()
    if name not in names:
        conversation.update(model_names=[*names, name])
