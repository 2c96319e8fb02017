"""Opens, refreshes and closes the session that holds a conversation's temporary work."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent.builder.models import BuilderRun, ConversationSession
from agent.builder.service_types import AGENT_NAME, AgentRequestError, Reason
from agent.graph import AgentClient
from dynmodel.conf import get_settings


def _next_expiry() -> datetime:
    return timezone.now() + timedelta(seconds=get_settings().session_idle_seconds)


def _locked(conversation_id: UUID) -> QuerySet[ConversationSession]:
    # `no_key` lets a finishing run store its draft while a command holds this lock and waits for the run's.
    return ConversationSession.objects.select_for_update(no_key=True).filter(pk=conversation_id)


def touch(conversation_id: UUID) -> None:
    """Refreshes the session if it is open. One whose time is up is closed, whether or not a worker has noticed."""
    session = ConversationSession.objects.filter(pk=conversation_id)
    if not session.filter(expires_at__gt=timezone.now()).update(expires_at=_next_expiry()) and session.exists():
        close(conversation_id, only_if_idle=True)


@contextmanager
def locked(conversation_id: UUID | None) -> Iterator[ConversationSession | None]:
    """A transaction in which no other command runs on the conversation. It counts as a touch even if it fails."""
    if conversation_id:
        touch(conversation_id)
    with transaction.atomic():
        yield _locked(conversation_id).first() if conversation_id else None


def open_session(conversation_id: UUID) -> ConversationSession:
    """Within `locked`, for a conversation that has none."""
    defaults = {"expires_at": _next_expiry()}
    return _locked(conversation_id).get_or_create(conversation_id=conversation_id, defaults=defaults)[0]


def close(conversation_id: UUID, *, only_if_idle: bool = False) -> None:
    with transaction.atomic():
        session = _locked(conversation_id).first()
        if session is None or (only_if_idle and session.expires_at > timezone.now()):
            return
        if run := last_run(conversation_id):
            cause = "was left idle for too long" if only_if_idle else "was closed"
            AgentClient(AGENT_NAME).cancel(run.id, f"Cancelled, because the conversation {cause}.")
        session.delete()


def close_idle() -> None:
    idle = ConversationSession.objects.filter(expires_at__lte=timezone.now())
    for conversation_id in list(idle.values_list("pk", flat=True)):
        close(conversation_id, only_if_idle=True)


def last_run(conversation_id: UUID) -> BuilderRun | None:
    runs = BuilderRun.objects.filter(session_id=conversation_id).defer("document", "candidate_yaml")
    return runs.order_by("number").last()


def has_run(conversation_id: UUID, run_id: UUID) -> bool:
    return BuilderRun.objects.filter(
        id=run_id, session_id=conversation_id, session__expires_at__gt=timezone.now()
    ).exists()


def require_run(conversation_id: UUID, run_id: UUID) -> None:
    if not has_run(conversation_id, run_id):
        message = "That run is unknown, or its conversation was closed or left idle. Its history can still be read."
        raise AgentRequestError(Reason.RUN_UNAVAILABLE, message)
