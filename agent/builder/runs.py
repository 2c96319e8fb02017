"""Starts the builder's runs, and hands an unexecuted plan from each to the next.

Each function must be called within `sessions.locked`.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from agent.builder import sessions
from agent.builder.models import BuilderRun, ConversationSession
from agent.builder.planners.interface import AnsweredQuestion, RequestContext
from agent.builder.service_types import AGENT_NAME, AgentRequestError, AgentRun, Plan, PlanApprovalMode, Reason
from agent.builder.undo.past import last_texts
from agent.graph import AgentClient, RunStatus
from dynmodel.conf import get_settings
from dynmodel.schema import Snapshot
from dynmodel.storage.state import current_state, get_version
from history.results import Role
from history.writing import add_message


def make_way(conversation_id: UUID, editor_snapshot: Snapshot | None, *, allow_editor_change: bool) -> RequestContext:
    """Cancels a plan that waits for approval, and refuses if any other run is active."""
    client, last = AgentClient(AGENT_NAME), sessions.last_run(conversation_id)
    if last is None:
        return RequestContext()
    status = client.state(last.id).status
    if status is RunStatus.RUNNING:
        message = "The agent is still at work in this conversation. Wait for it, or cancel its run."
        raise AgentRequestError(Reason.RUN_STATE_CONFLICT, message)
    # Read after the status, so that it is at least as new.
    last.refresh_from_db(fields=["plan"])
    if status is not RunStatus.WAITING:
        return RequestContext(unexecuted_plan=unexecuted_plan(last, status))
    if last.editor_snapshot != editor_snapshot and not allow_editor_change:
        message = "The editor has changed since the waiting plan was made. Approve or cancel that plan first."
        raise AgentRequestError(Reason.RUN_STATE_CONFLICT, message)
    client.cancel(last.id, "The plan was not carried out, because a new message came.")
    return RequestContext(unexecuted_plan=last.plan)


def unexecuted_plan(last: BuilderRun, status: RunStatus) -> Plan | None:
    """The plan that no longer waits for approval, and that nobody has carried out, replaced or cancelled."""
    if last.plan is None:
        return RequestContext.model_validate(last.context).unexecuted_plan
    return Plan.model_validate(last.plan) if status is RunStatus.FAILED else None


def last_proposer_id(conversation_id: UUID) -> UUID | None:
    """The run that proposed the session's newest plan."""
    proposers = BuilderRun.objects.filter(session_id=conversation_id, plan__isnull=False)
    return proposers.order_by("number").values_list("id", flat=True).last()


def forget_plan(conversation_id: UUID, run_id: UUID) -> None:
    """Later runs are no longer told of the plan that this ended run proposed."""
    if run_id != last_proposer_id(conversation_id) or (last := sessions.last_run(conversation_id)) is None:
        return
    row = BuilderRun.objects.filter(id=last.id)
    row.update(context={**last.context, "unexecuted_plan": None})
    if last.id == run_id:
        row.update(plan=None)


def take_question(conversation_id: UUID, run_id: UUID, request_id: UUID) -> RequestContext:
    """The context for the answer. The run that starts with it closes the question, by being the last."""
    last = sessions.last_run(conversation_id)
    if last is None or last.id != run_id or last.question is None or last.question["request_id"] != str(request_id):
        message = "That question has been answered or closed. Send the request again as a new message."
        raise AgentRequestError(Reason.HUMAN_INPUT_UNAVAILABLE, message)
    asked = AnsweredQuestion(request=last.question["request"], question=last.question["question"])
    return RequestContext(answered_question=asked, unexecuted_plan=unexecuted_plan(last, RunStatus.SUCCEEDED))


def start_run(
    session: ConversationSession,
    actor: Any,
    text: str,
    mode: PlanApprovalMode,
    editor_snapshot: Snapshot | None,
    context: RequestContext,
    editor_history: Sequence[Snapshot] = (),
    *,
    metadata: Mapping[str, Any] | None = None,
    timeout: timedelta | None = None,
) -> AgentRun:
    context = context.model_copy(update={"earlier_texts": last_texts(editor_history, editor_snapshot)})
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
    own = {"conversation_id": conversation_id, "actor": actor.get_username() if actor else None}
    AgentClient(AGENT_NAME).start(
        run_id=run.id,
        metadata={**(metadata or {}), **own},
        timeout=timeout or timedelta(seconds=settings.planning_timeout_seconds),
        retained_chunks=settings.retained_events,
        user=actor,
    )
    return AgentRun(conversation_id=conversation_id, run_id=run.id)
