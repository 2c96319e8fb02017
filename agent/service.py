"""The Python API of the model-building agent. The HTTP routes are a thin layer over it."""

from collections.abc import AsyncIterator
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, Field

from agent.builder import events, runs, sessions
from agent.builder.answers import with_tables
from agent.builder.arguments import callable_from_async, checked
from agent.builder.models import BuilderRun, Draft
from agent.builder.service_types import (
    AGENT_NAME,
    AgentEvent,
    AgentRequestError,
    AgentRun,
    ConversationState,
    Outcome,
    PendingQuestion,
    Plan,
    PlanApprovalMode,
    PlanStep,
    Reason,
    UndoOffer,
)
from agent.builder.undo.offers import as_of_now, offer_of
from agent.builder.undo.taking_back import without_edits
from agent.graph import AgentClient, RunStatus
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.paging import DEFAULT_SIZE, MAX_SIZE, Page, PageRequest
from dynmodel.review import Review, review
from dynmodel.schema import Snapshot
from dynmodel.schema.names import listed
from dynmodel.schema.parsing import storable
from dynmodel.storage.state import get_version
from history import AgentHistoryRecord, ConversationMessage, ConversationSummary, Role, RunHistoryLocation, queries
from history.writing import HistoryWriteError, add_message, start_conversation

__all__ = [
    "AgentEvent",
    "AgentRequestError",
    "AgentRun",
    "ConversationState",
    "DynamicModelAgentService",
    "HistoryWriteError",
    "Outcome",
    "PendingQuestion",
    "Plan",
    "PlanApprovalMode",
    "PlanStep",
    "Reason",
    "UndoOffer",
]

MAX_MESSAGE_LENGTH = 20_000
MAX_EDITOR_HISTORY = 50


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Expected some text.")
    return storable(text)


SearchText = Annotated[str, Field(max_length=queries.MAX_SEARCH_LENGTH), AfterValidator(storable)]
MessageText = Annotated[str, Field(max_length=MAX_MESSAGE_LENGTH), AfterValidator(_not_blank)]
#: The editor's earlier snapshots, oldest first. With none, all its unpublished edits count as one.
EditorHistory = Annotated[tuple[Snapshot, ...], Field(max_length=MAX_EDITOR_HISTORY)]


class DynamicModelAgentService:
    """Checks no permissions and never publishes. `actor` is stored on the runs and messages that it makes.

    The one exception is the `table` of an answer from the records, which holds only what `actor` may view.

    A bad argument raises InvalidArgumentError (a ValueError), and a missing conversation or version NotFoundError
    (a LookupError). Temporary state that is gone or in the way raises AgentRequestError. A run's own failure is not
    raised: it arrives in its RunCompleted event.
    """

    def __init__(self, actor: Any = None) -> None:
        self._actor = actor
        self._client = AgentClient(AGENT_NAME)

    @checked
    def submit_message(
        self,
        *,
        text: MessageText,
        plan_approval_mode: PlanApprovalMode,
        conversation_id: UUID | None = None,
        editor_snapshot: Snapshot | None = None,
        allow_editor_change: bool = False,
        editor_history: EditorHistory = (),
    ) -> AgentRun:
        """Starts a run from the snapshot, or else from the published model. It displaces a plan that is waiting.

        If that plan was made for another snapshot, the message is refused unless `allow_editor_change` is set.
        """
        if conversation_id:
            queries.conversation(conversation_id)
        with sessions.locked(conversation_id) as session:
            session = session or sessions.open_session(conversation_id or start_conversation(text).id)
            context = runs.make_way(session.pk, editor_snapshot, allow_editor_change=allow_editor_change)
            return runs.start_run(
                session, self._actor, text, plan_approval_mode, editor_snapshot, context, editor_history
            )

    @checked
    def answer_human_input(
        self,
        *,
        conversation_id: UUID,
        run_id: UUID,
        request_id: UUID,
        answer: MessageText,
        plan_approval_mode: PlanApprovalMode,
        editor_snapshot: Snapshot | None = None,
        editor_history: EditorHistory = (),
    ) -> AgentRun:
        """Answers the question that a run ended with, by starting a new run."""
        queries.conversation(conversation_id)
        with sessions.locked(conversation_id) as session:
            context = runs.take_question(conversation_id, run_id, request_id)
            assert session is not None
            return runs.start_run(
                session, self._actor, answer, plan_approval_mode, editor_snapshot, context, editor_history
            )

    @checked
    def approve_plan(self, *, conversation_id: UUID, run_id: UUID) -> None:
        """Lets the waiting plan be carried out in the background."""
        with sessions.locked(conversation_id):
            sessions.require_run(conversation_id, run_id)
            waiting = self._client.state(run_id).pending_inputs
            if not waiting:
                raise AgentRequestError(Reason.RUN_STATE_CONFLICT, "This run has no plan that waits for approval.")
            name = self._actor.get_username() if self._actor else None
            self._client.answer(run_id, waiting[0].request_id, name or "", actor=name)

    @checked
    def cancel_run(self, *, conversation_id: UUID, run_id: UUID) -> bool:
        """True only for the call that ended the run. Either way, the planner is no longer told of the run's plan."""
        with sessions.locked(conversation_id):
            sessions.require_run(conversation_id, run_id)
            was_active = self._client.cancel(run_id)
            runs.forget_plan(conversation_id, run_id)
            return was_active

    @checked
    def is_run_active(self, *, conversation_id: UUID, run_id: UUID) -> bool:
        """Waiting for approval counts as active. This is the one call that does not refresh the session."""
        return sessions.has_run(conversation_id, run_id) and self._client.state(run_id).status.is_active

    @callable_from_async
    @checked
    def stream_events(
        self, *, conversation_id: UUID, run_id: UUID, after: Annotated[int, Field(ge=0)] = 0
    ) -> AsyncIterator[AgentEvent]:
        """The events after the cursor, up to RunCompleted. An unknown run or a gap is refused before iterating."""
        sessions.touch(conversation_id)
        sessions.require_run(conversation_id, run_id)
        return events.stream(conversation_id, run_id, after, self._actor)

    @checked
    def get_draft_model(self, *, conversation_id: UUID, run_id: UUID) -> Snapshot:
        """The whole document, if this run made the conversation's current draft."""
        with sessions.locked(conversation_id):
            sessions.require_run(conversation_id, run_id)
            draft = Draft.objects.filter(session_id=conversation_id, run_id=run_id).first()
        if draft is None:
            raise AgentRequestError(
                Reason.RUN_STATE_CONFLICT, "This run has made no draft, or a later run replaced it."
            )
        return Snapshot(baseline_version_id=draft.baseline_version_id, candidate_yaml=draft.candidate_yaml)

    @checked
    def take_back_edits(self, *, conversation_id: UUID, run_id: UUID, editor_snapshot: Snapshot) -> Snapshot:
        """The snapshot without the edits that the run has offered to take back. Later ones stay. It stores nothing."""
        with sessions.locked(conversation_id):
            sessions.require_run(conversation_id, run_id)
            run, offer = BuilderRun.objects.get(id=run_id), offer_of(run_id)
        if offer is None or offer.target != "edits":
            raise AgentRequestError(Reason.RUN_STATE_CONFLICT, "This run has not offered to take edits back.")
        if self._actor and self._actor.pk != run.actor_id:
            raise AgentRequestError(Reason.RUN_STATE_CONFLICT, "These edits are in somebody else's working copy.")
        return without_edits(run, offer, editor_snapshot)

    @checked
    def review_editor_model(self, *, candidate_yaml: str, baseline_version_id: UUID | None = None) -> Review:
        """What publishing the snapshot would do. It stores and reserves nothing."""
        return review(Snapshot(baseline_version_id=baseline_version_id, candidate_yaml=candidate_yaml))

    @checked
    def record_editor_publication(
        self, *, conversation_id: UUID, published_version_id: UUID, baseline_version_id: UUID | None = None
    ) -> ConversationMessage:
        """Notes in the conversation a publish that has already happened. A failure here does not undo it."""
        queries.conversation(conversation_id)
        published = get_version(published_version_id)
        baseline = get_version(baseline_version_id) if baseline_version_id else None
        if baseline and baseline.number > published.number:
            raise InvalidArgumentError.for_fields({"baseline_version_id": ["It is newer than the published version."]})
        content = f"Published version {published.number}.\n\n{listed([each['message'] for each in published.changes])}"
        with sessions.locked(conversation_id):
            return queries.message_value(add_message(conversation_id, Role.SYSTEM, content, actor=self._actor))

    @checked
    def touch_conversation_session(self, *, conversation_id: UUID) -> None:
        """Puts off the idle timeout of an open session."""
        sessions.touch(conversation_id)

    @checked
    def close_conversation_session(self, *, conversation_id: UUID) -> None:
        """Cancels the active run and drops the draft and any question. It does not wait for a model call."""
        sessions.close(conversation_id)

    @checked
    def get_conversation_state(self, *, conversation_id: UUID) -> ConversationState:
        queries.conversation(conversation_id)
        with sessions.locked(conversation_id) as session:
            if session is None or (run := sessions.last_run(conversation_id)) is None:
                return ConversationState()
            state = self._client.state(run.id)
            # Read after the status, so that it is at least as new.
            run.refresh_from_db(fields=["plan", "question"])
            unexecuted = runs.unexecuted_plan(run, state.status)
            return ConversationState(
                run_id=run.id,
                status=state.status,
                queued=state.queued,
                first_sequence=state.first_sequence,
                last_sequence=state.last_sequence,
                plan=run.plan if state.status is RunStatus.WAITING else None,
                question=run.question,
                draft_run_id=Draft.objects.filter(session=session).values_list("run_id", flat=True).first(),
                editor_snapshot=run.editor_snapshot,
                expires_at=session.expires_at,
                undo=as_of_now(offer) if (offer := offer_of(run.id)) else None,
                unexecuted_plan=unexecuted,
                unexecuted_run_id=runs.last_proposer_id(conversation_id) if unexecuted else None,
            )

    @checked
    def get_conversations(
        self, *, page: int = 1, size: int = DEFAULT_SIZE, search: SearchText = ""
    ) -> Page[ConversationSummary]:
        """The most recently changed first. Each word of `search` must occur in the title or in a message."""
        return queries.conversations(PageRequest.of(page, size), search)

    @checked
    def get_conversation(self, *, conversation_id: UUID) -> ConversationSummary:
        sessions.touch(conversation_id)
        return queries.conversation(conversation_id)

    @checked
    def get_conversation_messages(
        self, *, conversation_id: UUID, page: int = 1, size: int = DEFAULT_SIZE
    ) -> Page[ConversationMessage]:
        """The oldest first."""
        sessions.touch(conversation_id)
        return queries.messages(conversation_id, PageRequest.of(page, size))

    @checked
    def get_run_history(
        self, *, conversation_id: UUID, run_id: UUID, page: int = 1, size: int = DEFAULT_SIZE
    ) -> Page[AgentHistoryRecord]:
        """The run's events and diagnostics. They outlive its session, and have a sequence of their own."""
        sessions.touch(conversation_id)
        return with_tables(queries.run_records(conversation_id, run_id, PageRequest.of(page, size)), self._actor)

    @checked
    def get_run_snapshots(
        self, *, conversation_id: UUID, run_id: UUID, page: int = 1, size: int = DEFAULT_SIZE
    ) -> Page[AgentHistoryRecord]:
        """Only the run's plan and its end."""
        sessions.touch(conversation_id)
        records = queries.run_records(conversation_id, run_id, PageRequest.of(page, size), snapshots_only=True)
        return with_tables(records, self._actor)

    @checked
    def get_run_history_location(
        self, *, run_id: UUID, message_page_size: Annotated[int, Field(ge=1, le=MAX_SIZE)] = DEFAULT_SIZE
    ) -> RunHistoryLocation:
        """The conversation, and the page of its messages, where the run starts."""
        location = queries.locate_run(run_id, message_page_size)
        sessions.touch(location.conversation_id)
        return location
