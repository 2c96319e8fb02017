"""The service's routes in the OpenAPI document. Their shapes are read from the signatures of its methods."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, create_model
from typing_extensions import TypedDict

from agent.api.agents import Cancellation
from agent.api.views import ConversationViewSet, RunViewSet
from agent.service import AgentRun, DynamicModelAgentService
from dynmodel.api.openapi.actions import IDEMPOTENCY_KEY, PAGING, Action, Content, Parameter, describe
from dynmodel.api.openapi.shapes import PREFIX, SCHEMAS
from dynmodel.http.bodies import Body
from dynmodel.schema.names import pascal_case

_IN_THE_ADDRESS = ("conversation_id", "run_id")
_WRITING = ("RUN_STATE_CONFLICT", "HISTORY_WRITE_FAILED")
_OF_A_RUN = ("RUN_UNAVAILABLE", *_WRITING)
#: A live event has the shape of a history record.
_EVENT = {"anyOf": [{"$ref": f"{SCHEMAS}{PREFIX}{name}"} for name in ("AgentHistoryRecord", "Error")]}
_SERVER_SENT_EVENT = {
    "type": "object",
    "properties": {
        "id": {"type": "string"},
        "data": {"type": "string", "contentMediaType": "application/json", "contentSchema": _EVENT},
    },
}


class Activity(TypedDict):
    active: bool


def _action(
    method: Callable[..., Any],
    summary: str,
    status: int = 200,
    *,
    answer: Any = inspect.Signature.empty,
    in_address: tuple[str, ...] = _IN_THE_ADDRESS,
    has_body: bool = False,
    may_be_empty: bool = False,
    **more: Any,
) -> Action:
    """The arguments that are not in the address are the body, or else the query."""
    signature = inspect.signature(method)
    arguments = [each for each in signature.parameters.values() if each.name not in ("self", *in_address)]
    answers = {status: signature.return_annotation if answer is signature.empty else answer}
    if may_be_empty:
        answers[204] = None
    if has_body:
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in arguments
        }
        body = create_model(f"{pascal_case(method.__name__)}Body", __base__=Body, **fields)
        return Action(method.__name__, summary, answers, body, **more)
    paging = {each.name: each for each in PAGING}
    query = [paging.get(each.name) or Parameter(each.name, each.annotation) for each in arguments]
    return Action(method.__name__, summary, answers, parameters=[*query, *more.pop("parameters", ())], **more)


def describe_service() -> None:
    service = DynamicModelAgentService
    last_event = Parameter("Last-Event-ID", Annotated[int, Field(ge=0)], "Wins over `after`.", place="header")
    describe(
        RunViewSet,
        "builder runs",
        create=_action(
            service.submit_message,
            "Send a message",
            202,
            in_address=(),
            has_body=True,
            parameters=[IDEMPOTENCY_KEY],
            refusals=[*_WRITING, "CONFLICT"],
        ),
        approve=_action(service.approve_plan, "Approve the waiting plan", 202, answer=AgentRun, refusals=_OF_A_RUN),
        answer=_action(
            service.answer_human_input,
            "Answer the run's question, which starts a new run",
            202,
            has_body=True,
            parameters=[IDEMPOTENCY_KEY],
            refusals=["HUMAN_INPUT_UNAVAILABLE", *_OF_A_RUN, "CONFLICT"],
        ),
        cancel=_action(service.cancel_run, "Cancel the run", answer=Cancellation, refusals=["RUN_UNAVAILABLE"]),
        active=_action(service.is_run_active, "Tell whether the run works or waits", answer=Activity),
        events=_action(
            service.stream_events,
            "Follow the run as server-sent events, up to `RunCompleted`. 204 means that none is left",
            may_be_empty=True,
            answer=Content({"text/event-stream": _SERVER_SENT_EVENT}),
            parameters=[last_event],
            refusals=["RUN_UNAVAILABLE", "EVENT_HISTORY_UNAVAILABLE", "HISTORY_WRITE_FAILED"],
        ),
        draft=_action(service.get_draft_model, "Read the draft", refusals=["RUN_UNAVAILABLE", "RUN_STATE_CONFLICT"]),
        take_back=_action(
            service.take_back_edits,
            "Give a snapshot without the edits that the run has offered to take back",
            has_body=True,
            refusals=["RUN_UNAVAILABLE", "RUN_STATE_CONFLICT", "MODEL_INVALID"],
        ),
        history=_action(service.get_run_history, "List the run's events and diagnostics"),
        snapshots=_action(service.get_run_snapshots, "List only the run's plan and its end"),
        location=_action(service.get_run_history_location, "Find the page of messages where the run starts"),
    )
    describe(
        ConversationViewSet,
        "conversations",
        list=_action(service.get_conversations, "List the conversations, newest first"),
        retrieve=_action(service.get_conversation, "Read a conversation"),
        messages=_action(service.get_conversation_messages, "List the messages, oldest first"),
        state=_action(service.get_conversation_state, "Read all that a client needs to carry on"),
        touch=_action(service.touch_conversation_session, "Put off the idle timeout", 204),
        close=_action(service.close_conversation_session, "Cancel the active run and drop the draft", 204),
        publications=_action(
            service.record_editor_publication,
            "Note a publish in the conversation",
            201,
            has_body=True,
            refusals=["HISTORY_WRITE_FAILED"],
        ),
    )
