"""The routes of any agent's runs, and of their evaluations."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator, StrictStr
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from agent.evaluation import EvaluationClient
from agent.evaluation.outcomes import EvaluationRecord, Outcome
from agent.graph import AgentClient, registry
from agent.graph.results import NestedOp, NestedOpType, RunState, RunStatus, RunSummary, Step
from dynmodel.api.openapi.actions import PAGING, Action, Parameter, describe
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.bodies import Body, validated
from dynmodel.http.paging import Page, PageRequest
from dynmodel.http.views import GatedViewSet

_METADATA = "metadata."


def _with_floats(value: Any) -> Any:
    """The parser reads fractions as decimals, which would reach an agent as text."""
    if isinstance(value, list):
        return list(map(_with_floats, value))
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    return float(value) if isinstance(value, Decimal) else value


JsonObject = Annotated[dict[str, Any] | None, BeforeValidator(_with_floats)]


class StartBody(Body):
    args: Annotated[list[Any], BeforeValidator(_with_floats)] = []
    metadata: JsonObject = None


class AnswerBody(Body):
    answer: StrictStr


class EvaluationBody(Body):
    evaluator: StrictStr
    run_id: UUID
    attributes: JsonObject = None


class NodeOutline(TypedDict):
    name: str
    to: Sequence[str]


class AgentOutline(TypedDict):
    name: str
    managed: bool
    nodes: list[NodeOutline]


class Accepted(TypedDict):
    run_id: UUID


class Cancellation(TypedDict):
    """True only for the call that ended the run."""

    cancelled: bool


def _query(request: Request, *filters: str, prefix: str | None = None) -> dict[str, Any]:
    """The page and those filters. A misspelt filter must not pass for no filter."""
    query = request.query_params
    page = PageRequest.for_fixed_order(query)
    for name in query:
        if name not in ("page", "size", *filters) and not (prefix and name.startswith(prefix)):
            known = ", ".join(["page", "size", *filters, *([f"{prefix}KEY"] if prefix else [])])
            raise InvalidArgumentError.for_fields({name: [f"Unknown parameter. This list takes {known}."]})
    return {**vars(page), **{name: query[name] for name in filters if name in query}}


def _require_unmanaged(name: str) -> None:
    if registry.is_managed(name):
        raise PermissionDenied(f"The agent {name!r} is managed: it has routes of its own, and is read-only here.")


class AgentViewSet(GatedViewSet):
    def agents(self, request: Request) -> Response:
        agents: list[AgentOutline] = [
            {
                "name": name,
                "managed": agent.managed,
                "nodes": [{"name": node.name, "to": node.targets} for node in agent.nodes.values()],
            }
            for name, agent in sorted(registry.agents.items())
        ]
        return Response(PageRequest(**_query(request)).cut(agents))

    def list(self, request: Request, name: str) -> Response:
        given = request.query_params.items()
        metadata = {key.removeprefix(_METADATA): value for key, value in given if key.startswith(_METADATA)}
        return Response(AgentClient(name).runs(metadata=metadata, **_query(request, "status", prefix=_METADATA)))

    def create(self, request: Request, name: str) -> Response:
        client = AgentClient(name)
        _require_unmanaged(name)
        body = validated(StartBody, request.data)
        return Response(Accepted(run_id=client.start(*body.args, metadata=body.metadata)), status=202)

    def retrieve(self, request: Request, name: str, run_id: UUID) -> Response:
        return Response(AgentClient(name).state(run_id))

    def answer(self, request: Request, name: str, run_id: UUID, request_id: UUID) -> Response:
        client = AgentClient(name)
        askers = [each.agent for each in client.state(run_id).pending_inputs if each.request_id == request_id]
        for agent in (name, *askers):
            _require_unmanaged(agent)
        client.answer(run_id, request_id, validated(AnswerBody, request.data).answer, actor=request.user.get_username())
        return Response(Accepted(run_id=run_id), status=202)

    def cancel(self, request: Request, name: str, run_id: UUID) -> Response:
        _require_unmanaged(name)
        reason = f"Cancelled by {request.user.get_username()}."
        return Response(Cancellation(cancelled=AgentClient(name).cancel(run_id, reason)))

    def steps(self, request: Request, name: str, run_id: UUID) -> Response:
        """Under the name `trace` it would answer the HTTP method TRACE on every one of these routes."""
        return Response(AgentClient(name).trace(run_id, **_query(request)))

    def operations(self, request: Request, name: str, run_id: UUID) -> Response:
        return Response(AgentClient(name).nested_ops(run_id, **_query(request, "step_id", "type")))


class EvaluationViewSet(GatedViewSet):
    def list(self, request: Request) -> Response:
        return Response(EvaluationClient().list(**_query(request, "run_id", "evaluator", "agent", "outcome")))

    def create(self, request: Request) -> Response:
        return Response(EvaluationClient().start(**dict(validated(EvaluationBody, request.data))), status=202)

    def retrieve(self, request: Request, evaluation_id: UUID) -> Response:
        return Response(EvaluationClient().get(evaluation_id))

    def review(self, request: Request, evaluation_id: UUID) -> Response:
        client = EvaluationClient()
        client.review(evaluation_id, validated(AnswerBody, request.data).answer, author=request.user.get_username())
        return Response(client.get(evaluation_id), status=202)


_CLOSED = ["HUMAN_INPUT_UNAVAILABLE"]

describe(
    AgentViewSet,
    "agents",
    agents=Action("list_agents", "List the agents", {200: Page[AgentOutline]}, parameters=PAGING),
    list=Action(
        "list_agent_runs",
        "List an agent's runs, newest first. `metadata.KEY=value` filters them too",
        {200: Page[RunSummary]},
        parameters=[*PAGING, Parameter("status", RunStatus)],
    ),
    create=Action("start_agent_run", "Start a run", {202: Accepted}, StartBody),
    retrieve=Action("get_agent_run", "Read a run", {200: RunState}),
    answer=Action("answer_agent_run", "Answer a run's question", {202: Accepted}, AnswerBody, refusals=_CLOSED),
    cancel=Action("cancel_agent_run", "Cancel a run", {200: Cancellation}),
    steps=Action("get_agent_run_trace", "List a run's steps", {200: Page[Step]}, parameters=PAGING),
    operations=Action(
        "list_agent_run_operations",
        "List a run's nested operations",
        {200: Page[NestedOp]},
        parameters=[*PAGING, Parameter("step_id", UUID), Parameter("type", NestedOpType)],
    ),
)
describe(
    EvaluationViewSet,
    "evaluations",
    list=Action(
        "list_evaluations",
        "List the evaluations, newest first",
        {200: Page[EvaluationRecord]},
        parameters=[
            *PAGING,
            Parameter("run_id", UUID),
            Parameter("evaluator", str),
            Parameter("agent", str),
            Parameter("outcome", Outcome),
        ],
    ),
    create=Action(
        "start_evaluation",
        "Judge a finished run",
        {202: EvaluationRecord},
        EvaluationBody,
        refusals=["RUN_STATE_CONFLICT"],
    ),
    retrieve=Action("get_evaluation", "Read an evaluation", {200: EvaluationRecord}),
    review=Action("review_evaluation", "Answer a review", {202: EvaluationRecord}, AnswerBody, refusals=_CLOSED),
)
