"""Starts the builder's runs. Each function must be called within `sessions.locked`."""

from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from agent.builder import sessions
from agent.builder.models import BuilderRun, ConversationSession
from agent.builder.planners.interface import AnsweredQuestion, RequestContext
from agent.builder.values import AGENT_NAME, AgentRequestError, AgentRun, PlanApprovalMode, Reason
from agent.graph import AgentClient, RunStatus
from dynmodel.conf import get_settings
from dynmodel.schema import Snapshot
from dynmodel.storage.state import current_state, get_version
from history.values import Role
from history.writing import add_message


def make_way(conversation_id: UUID, editor_snapshot: Snapshot | None) -> RequestContext:
    """Cancels a plan that waits for approval, and refuses if any other run is active."""
    client, last = AgentClient(AGENT_NAME), sessions.last_run(conversation_id)
    status = client.state(last.id).status if last else None
    if status is RunStatus.RUNNING:
        message = "The agent is still at work in this conversation. Wait for it, or cancel its run."
        raise AgentRequestError(Reason.RUN_STATE_CONFLICT, message)
    if last is None or status is not RunStatus.WAITING:
        return RequestContext()
    if last.editor_snapshot != editor_snapshot:
        message = "The editor has changed since the waiting plan was made. Approve or cancel that plan first."
        raise AgentRequestError(Reason.RUN_STATE_CONFLICT, message)
    client.cancel(last.id, "The plan was not carried out, because a new message came.")
    return RequestContext(unexecuted_plan=last.plan)


def take_question(conversation_id: UUID, run_id: UUID, request_id: UUID) -> RequestContext:
    """The context for the answer. The run that starts with it closes the question, by being the last."""
    last = sessions.last_run(conversation_id)
    if last is None or last.id != run_id or last.question is None or last.question["request_id"] != str(request_id):
        message = "That question has been answered or closed. Send the request again as a new message."
        raise AgentRequestError(Reason.HUMAN_INPUT_UNAVAILABLE, message)
    asked = AnsweredQuestion(request=last.question["request"], question=last.question["question"])
    return RequestContext(answered_question=asked)


def start_run(
    session: ConversationSession,
    actor: Any,
    text: str,
    mode: PlanApprovalMode,
    editor_snapshot: Snapshot | None,
    context: RequestContext,
) -> AgentRun:
    baseline_version_id = editor_snapshot.baseline_version_id if editor_snapshot else current_state().version_id
    if editor_snapshot and baseline_version_id:
        get_version(baseline_version_id)
    conversation_id, run_id, settings = session.pk, uuid4(), get_settings()
    run = BuilderRun.objects.create(
        id=run_id,
        run_id=run_id,
        session=session,
        number=session.runs.count() + 1,
        actor=actor,
        text=text,
        approval_mode=mode,
        baseline_version_id=baseline_version_id,
        editor_yaml=editor_snapshot.candidate_yaml if editor_snapshot else None,
        context=context.model_dump(mode="json"),
    )
    add_message(conversation_id, Role.USER, text, actor=actor, run_id=run.id)
    AgentClient(AGENT_NAME).start(
        run_id=run.id,
        metadata={"conversation_id": conversation_id, "actor": actor.get_username() if actor else None},
        timeout=timedelta(seconds=settings.planning_timeout_seconds),
        retained_chunks=settings.retained_events,
    )
    return AgentRun(conversation_id=conversation_id, run_id=run.id)
