"""The builder in datasets and experiments. Each example is sent in a hidden conversation of its own."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field, StrictStr

from agent.builder import runs, sessions
from agent.builder.models import BuilderRun, RunDocuments
from agent.builder.planners.interface import MAX_PROSE_LENGTH, AnsweredQuestion, RequestContext
from agent.builder.service_types import AGENT_NAME, Outcome, Plan, PlanApprovalMode
from agent.experiments.adapters import Adapter, by_agent
from agent.experiments.values import Example, Label
from agent.graph import RunContext, RunState
from dynmodel.conf import get_settings
from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.http.bodies import Body, validated
from dynmodel.schema import Document, Snapshot, read_yaml, write_yaml
from dynmodel.storage.models import Version
from dynmodel.storage.state import current_state
from history.models import Conversation, HistoryRecord, Message
from history.results import Role
from history.writing import add_message

#: As many as a planner is shown word for word.
MAX_EARLIER = 20
_NO_REPLY = (Outcome.FAILED, Outcome.CANCELLED, Outcome.TIMED_OUT)


class EarlierMessage(Body):
    role: Role
    content: StrictStr


class BuilderRequest(Body):
    """The one argument of the builder's examples. Text alone stands for a `request`."""

    request: Annotated[StrictStr, Field(max_length=MAX_PROSE_LENGTH, pattern=r"\S")]
    #: The editor's text, and the version that it was made from. With no text, it starts from the published model.
    model: StrictStr | None = None
    version_id: UUID | None = None
    earlier: Annotated[list[EarlierMessage], Field(max_length=MAX_EARLIER)] = []
    answered_question: AnsweredQuestion | None = None
    unexecuted_plan: Plan | None = None


class _Variant(Body):
    llm: Label | None


class BuilderAdapter(Adapter):
    def check_args(self, args: Sequence[Any]) -> None:
        try:
            read_yaml(_request_of(args).model or "")
        except InvalidArgumentError:
            raise
        except DynmodelError as error:
            raise InvalidArgumentError.for_fields({"model": [error.message]}) from None

    def check_metadata(self, metadata: Mapping[str, Any]) -> None:
        validated(_Variant, {"llm": metadata.get("llm")})

    def timeout(self) -> timedelta:
        return timedelta(seconds=get_settings().planning_timeout_seconds)

    def start(self, args: Sequence[Any], metadata: Mapping[str, Any], timeout: timedelta, user: Any) -> UUID:
        given = _request_of(args)
        conversation = Conversation.objects.create(title=given.request[:80], in_experiment=True)
        for message in given.earlier:
            add_message(conversation.id, message.role, message.content, actor=None)
        context = RequestContext(
            answered_question=given.answered_question, unexecuted_plan=given.unexecuted_plan, llm=metadata.get("llm")
        )
        session, mode = sessions.open_session(conversation.id), PlanApprovalMode.AUTOMATIC
        return runs.start_run(
            session, user, given.request, mode, _snapshot(given), context, metadata=metadata, timeout=timeout
        ).run_id

    def output_of(self, run: RunContext) -> Any:
        """How it ended, as its conversation has it. A table is worked out for each reader, and is no part of that."""
        ends = HistoryRecord.objects.filter(run_id=run.id, type="RunCompleted").values_list("payload", flat=True)
        options = (run.result or {}).get("options")
        return (ends.first() or {}) | ({"options": options} if options else {})

    def example_of(self, run: RunState) -> Example:
        if not (own := list(Message.objects.filter(run_id=run.run_id))):
            raise InvalidArgumentError.for_fields({"run_id": ["The conversation of that run has been deleted."]})
        before = Message.objects.filter(conversation=own[0].conversation_id, created_date__lt=own[0].created_date)
        earlier = [
            EarlierMessage(role=Role(each.role), content=each.content) for each in before.reverse()[:MAX_EARLIER]
        ]
        row = BuilderRun.objects.filter(id=run.run_id).first()
        context = RequestContext.model_validate(row.context if row else {})
        start = _starting_point(run, row)
        request = BuilderRequest(
            request=own[0].content,
            model=start.candidate_yaml,
            version_id=start.baseline_version_id,
            earlier=earlier[::-1],
            answered_question=context.answered_question,
            unexecuted_plan=context.unexecuted_plan,
        )
        outcome = own[-1].outcome
        expected = {"outcome": outcome} if outcome and outcome not in _NO_REPLY else None
        return Example(args=[request.model_dump(mode="json", exclude_defaults=True)], expected=expected)


by_agent[AGENT_NAME] = BuilderAdapter(AGENT_NAME)


def _request_of(args: Sequence[Any]) -> BuilderRequest:
    if len(args) != 1 or not isinstance(args[0], str | dict):
        problem = "The builder takes one argument: a request as text, or an object with `request` and `model`."
        raise InvalidArgumentError.for_fields({"args": [problem]})
    return validated(BuilderRequest, {"request": args[0]} if isinstance(args[0], str) else args[0])


def _snapshot(given: BuilderRequest) -> Snapshot | None:
    """A file may name a version of another installation."""
    if given.model is None:
        return None
    is_known = given.version_id and Version.objects.filter(id=given.version_id).exists()
    return Snapshot(baseline_version_id=given.version_id if is_known else None, candidate_yaml=given.model)


def _starting_point(run: RunState, row: BuilderRun | None) -> Snapshot:
    """Of a run that made no draft and whose session has closed, only the version that was live is known."""
    if documents := RunDocuments.objects.filter(run=run.run_id).first():
        version_id, text = documents.baseline_version_id, write_yaml(Document.model_validate(documents.start))
    elif row and row.editor_snapshot:
        return row.editor_snapshot
    else:
        version_id = Version.objects.filter(created_date__lte=run.started_at).values_list("id", flat=True).first()
        text = write_yaml(current_state().document_of(version_id))
    return Snapshot(baseline_version_id=version_id, candidate_yaml=text)
