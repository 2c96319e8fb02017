"""The builder's live events are its run's chunks. The hooks here write the history in the same transactions."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from channels.db import database_sync_to_async
from django.db import models
from django.db.models.functions import Concat
from django.utils import timezone

from agent.builder.answers import holds_query, with_table
from agent.builder.isolation import keep_apart
from agent.builder.models import BuilderRun, Draft, RunDocuments
from agent.builder.planners import planner_for
from agent.builder.service_types import AGENT_NAME, AgentEvent, AgentRequestError, Outcome, Reason
from agent.graph import (
    AgentClient,
    Chunk,
    ChunkGapError,
    ChunkStream,
    GraphError,
    NestedOp,
    NestedOpType,
    RunContext,
    RunStatus,
)
from history.models import HistoryRecord
from history.results import Role, Value
from history.writing import HistoryWriteError, add_message, add_record, note_model_name

#: The code of a failure whose message is written for the user.
EXPLAINED = "FAILED"


class Conclusion(Value):
    """The result of a run that did not fail."""

    outcome: Outcome
    summary: str
    options: tuple[str, ...] = ()
    #: With a question: the request that is still to be met.
    request: str = ""
    detail: str | None = None
    #: More keys for RunCompleted.
    extra: dict[str, Any] = {}


def event(type: str, /, **payload: Any) -> dict[str, Any]:
    return {"type": type, "payload": payload}


def text_event(text: str | None) -> dict[str, Any]:
    return event("TextReset") if text is None else event("TextChunk", text=text)


def _event_of(chunk: Chunk) -> dict[str, Any]:
    """The runtime resets when a reply that a crash cut short is written anew."""
    return text_event(None) if chunk.reset else dict(chunk.value)


def _conversation_id(run: RunContext) -> UUID:
    return UUID(run.metadata["conversation_id"])


def record_start(run: RunContext) -> None:
    if (context := BuilderRun.objects.filter(id=run.id).values_list("context", flat=True).first()) is None:
        raise GraphError(f"The runs of {AGENT_NAME!r} are started through DynamicModelAgentService.")
    keep_apart(run, _conversation_id(run))
    run.stream_chunk(event("RunStarted", actor=run.metadata["actor"], planner=planner_for(context).name))


def record_chunk(run: RunContext, chunk: Chunk) -> None:
    type, payload = _event_of(chunk)["type"], _event_of(chunk)["payload"]
    builder_run = BuilderRun.objects.filter(id=run.id)
    if type == "PlanProposed":
        builder_run.update(plan=payload["plan"])
    if type == "TextChunk":
        builder_run.update(
            streamed_text=Concat("streamed_text", models.Value(payload["text"]), output_field=models.TextField())
        )
    elif type == "TextReset":
        builder_run.update(streamed_text="")
    else:
        add_record(_conversation_id(run), run.id, type, payload, chunk.occurred_at)


def record_wait(run: RunContext) -> None:
    """Once for each wait, however long it lasts."""
    types = HistoryRecord.objects.filter(run_id=run.id).order_by("sequence").values_list("type", flat=True)
    if types.last() != "RunQueued":
        run.stream_chunk(event("RunQueued"))


def record_diagnostic(run: RunContext, operation: NestedOp) -> None:
    if operation.type is NestedOpType.HUMAN_INPUT:
        return
    payload = {**operation.info, "duration_ms": operation.finish_time_millis - operation.start_time_millis}
    if operation.type is NestedOpType.MODEL_CALL:
        note_model_name(_conversation_id(run), payload["model"])
    type = "ModelCall" if operation.type is NestedOpType.MODEL_CALL else payload.pop("diagnostic")
    finished = datetime.fromtimestamp(operation.finish_time_millis / 1000, UTC)
    add_record(_conversation_id(run), run.id, type, payload, finished)


def record_finish(run: RunContext) -> None:
    """The draft or question, the assistant's message and the last event commit together, or not at all."""
    if run.error_code == HistoryWriteError.code:
        return
    conclusion, builder_run = _conclude(run), BuilderRun.objects.defer("editor_yaml").get(id=run.id)
    _complete_text(run, builder_run.streamed_text, conclusion.summary if run.status is RunStatus.SUCCEEDED else "")
    if conclusion.outcome is Outcome.DRAFT_READY:
        draft = {
            "run_id": run.id,
            "baseline_version_id": builder_run.baseline_version_id,
            "candidate_yaml": builder_run.candidate_yaml,
            "created_date": timezone.now(),
        }
        Draft.objects.update_or_create(session_id=builder_run.session_id, defaults=draft)
        RunDocuments.objects.create(
            run_id=run.id,
            baseline_version_id=builder_run.baseline_version_id,
            start=builder_run.document,
            draft_yaml=builder_run.candidate_yaml,
        )
        run.stream_chunk(event("DraftReady"))
    question = None
    if conclusion.outcome is Outcome.NEEDS_INPUT:
        asked = {"request_id": str(uuid4()), "question": conclusion.summary, "options": conclusion.options}
        question = {**asked, "request": conclusion.request}
        run.stream_chunk(event("HumanInputRequested", **asked))
    BuilderRun.objects.filter(id=run.id).update(question=question, document=None, candidate_yaml="", streamed_text="")
    add_message(
        _conversation_id(run),
        Role.ASSISTANT,
        conclusion.summary,
        actor=builder_run.actor,
        run_id=run.id,
        outcome=conclusion.outcome,
    )
    end = conclusion.model_dump(include={"outcome", "summary", "detail"}, exclude_none=True)
    run.stream_chunk(event("RunCompleted", **end, **conclusion.extra))


def _complete_text(run: RunContext, streamed: str, text: str) -> None:
    """Afterwards the chunks since the last reset add up to exactly `text`."""
    if not text.startswith(streamed):
        run.stream_chunk(text_event(None))
        streamed = ""
    if text != streamed:
        run.stream_chunk(text_event(text[len(streamed) :]))


def _conclude(run: RunContext) -> Conclusion:
    if run.status is RunStatus.SUCCEEDED:
        return Conclusion.model_validate(run.result)
    if run.status is RunStatus.CANCELLED:
        return Conclusion(outcome=Outcome.CANCELLED, summary=run.error or "Cancelled. Nothing was changed.")
    if run.error_code == "TIMED_OUT":
        summary = "That took too long, and nothing was changed. Ask for less at once, or raise "
        return Conclusion(outcome=Outcome.TIMED_OUT, summary=summary + "DYNMODEL_PLANNING_TIMEOUT_SECONDS.")
    if run.error_code == EXPLAINED:
        return Conclusion(outcome=Outcome.FAILED, summary=run.error)
    summary = "The run failed unexpectedly, and nothing was changed. The server's log has the cause."
    return Conclusion(outcome=Outcome.FAILED, summary=summary, detail=run.error)


def stream(conversation_id: UUID, run_id: UUID, after: int, reader: Any) -> AsyncIterator[AgentEvent]:
    """Refuses a gap at once, before anything is iterated."""
    client = AgentClient(AGENT_NAME)

    async def events(chunks: ChunkStream) -> AsyncIterator[AgentEvent]:
        completed = False
        try:
            async for chunk in chunks:
                type, payload = _event_of(chunk)["type"], _event_of(chunk)["payload"]
                completed = type == "RunCompleted"
                if holds_query(type, payload):
                    payload = await database_sync_to_async(with_table, thread_sensitive=False)(payload, reader)
                yield AgentEvent(
                    sequence=chunk.sequence,
                    occurred_at=chunk.occurred_at,
                    conversation_id=conversation_id,
                    run_id=run_id,
                    type=type,
                    payload=payload,
                )
        except ChunkGapError as gap:
            raise AgentRequestError(Reason.EVENT_HISTORY_UNAVAILABLE, gap.message) from None
        if not completed and not await database_sync_to_async(_has_last_record, thread_sensitive=False)(run_id):
            raise HistoryWriteError

    try:
        return events(client.stream(run_id, after))
    except ChunkGapError as gap:
        raise AgentRequestError(Reason.EVENT_HISTORY_UNAVAILABLE, gap.message) from None


def _has_last_record(run_id: UUID) -> bool:
    return HistoryRecord.objects.filter(run_id=run_id, type="RunCompleted").exists()
