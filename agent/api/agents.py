"""The routes of any agent's runs, and of their evaluations."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator, StrictStr, TypeAdapter, ValidationError
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from agent.evaluation import EvaluationClient
from agent.evaluation.outcomes import EvaluationRecord, Outcome
from agent.evaluation.ratings import Rating
from agent.graph import AgentClient, registry
from agent.graph.results import NestedOp, NestedOpType, RunState, RunStatus, RunSummary, Step
from agent.records.inbox import require_addressed
from agent.records.readers import require_readable
from dynmodel.api.idempotency import idempotent_start
from dynmodel.api.openapi.actions import IDEMPOTENCY_KEY, PAGING, Action, Parameter, describe
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.bodies import Body, validated
from dynmodel.http.paging import Page, PageRequest
from dynmodel.http.views import GatedViewSet

_METADATA = "metadata."
_FLAG = TypeAdapter(bool)


def with_floats(value: Any) -> Any:
    """The parser reads fractions as decimals, which would reach an agent as text."""
    if isinstance(value, list):
        return list(map(with_floats, value))
    if isinstance(value, dict):
        return {key: with_floats(item) for key, item in value.items()}
    return float(value) if isinstance(value, Decimal) else value


JsonObject = Annotated[dict[str, Any] | None, BeforeValidator(with_floats)]


class StartBody(Body):
    args: Annotated[list[Any], BeforeValidator(with_floats)] = []
    metadata: JsonObject = None


class ForkBody(Body):
    step_id: UUID
    #: In place of those that the step had.
    args: Annotated[list[Any] | None, BeforeValidator(with_floats)] = None


class AnswerBody(Body):
    answer: StrictStr


class InputBody(Body):
    #: An object for a question with a schema.
    answer: Annotated[StrictStr | dict[str, Any], BeforeValidator(with_floats)]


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


def list_query(request: Request, *filters: str, prefix: str | None = None) -> dict[str, Any]:
    """The page and those filters. A misspelt filter must not pass for no filter."""
    query = request.query_params
    page = PageRequest.for_fixed_order(query)
    for name in query:
        if name not in ("page", "size", *filters) and not (prefix and name.startswith(prefix)):
            known = ", ".join(["page", "size", *filters, *([f"{prefix}KEY"] if prefix else [])])
            raise InvalidArgumentError.for_fields({name: [f"Unknown parameter. This list takes {known}."]})
    found: dict[str, Any] = {name: query[name] for name in filters if name in query}
    try:
        found |= {"passed": _FLAG.validate_python(found["passed"])} if "passed" in found else {}
    except ValidationError:
        raise InvalidArgumentError.for_fields({"passed": ["Expected true or false."]}) from None
    return {**vars(page), **found}


def _metadata(request: Request) -> dict[str, Any]:
    given = request.query_params.items()
    return {key.removeprefix(_METADATA): value for key, value in given if key.startswith(_METADATA)}


def _require_unmanaged(name: str) -> None:
    if registry.is_managed(name):
        raise PermissionDenied(f"The agent {name!r} is managed: it has routes of its own, and is read-only here.")


def _if_readable(request: Request, run_id: UUID, found: Any) -> Response:
    require_readable(request.user, run_id)
    return Response(found)


class AgentViewSet(GatedViewSet):
    def agents(self, request: Request) -> Response:
        agents: list[AgentOutline] = [
            {
                "name": name,
                "managed": agent.managed,
                "nodes": [{"name": node.name, "to": node.targets} for node in agent.nodes.values()],
            }
            for name, agent in sorted(registry.agents.items())
            if not agent.internal
        ]
        return Response(PageRequest(**list_query(request)).cut(agents))

    def list(self, request: Request, name: str) -> Response:
        return Response(
            AgentClient(name).runs(
                metadata=_metadata(request), reader=request.user, **list_query(request, "status", prefix=_METADATA)
            )
        )

    @idempotent_start
    def create(self, request: Request, name: str) -> Response:
        client = AgentClient(name)
        _require_unmanaged(name)
        body = validated(StartBody, request.data)
        return Response(
            Accepted(run_id=client.start(*body.args, metadata=body.metadata, user=request.user)), status=202
        )

    @idempotent_start
    def fork(self, request: Request, name: str, run_id: UUID) -> Response:
        client = AgentClient(name)
        _require_unmanaged(name)
        body = validated(ForkBody, request.data)
        return Response(Accepted(run_id=client.fork(run_id, **dict(body), user=request.user)), status=202)

    def retrieve(self, request: Request, name: str, run_id: UUID) -> Response:
        return _if_readable(request, run_id, AgentClient(name).state(run_id))

    def answer(self, request: Request, name: str, run_id: UUID, request_id: UUID) -> Response:
        client = AgentClient(name)
        askers = [each.agent for each in client.state(run_id).pending_inputs if each.request_id == request_id]
        for agent in (name, *askers):
            _require_unmanaged(agent)
        require_readable(request.user, run_id)
        require_addressed(request.user, request_id)
        client.answer(run_id, request_id, validated(InputBody, request.data).answer, actor=request.user.get_username())
        return Response(Accepted(run_id=run_id), status=202)

    def cancel(self, request: Request, name: str, run_id: UUID) -> Response:
        _require_unmanaged(name)
        reason = f"Cancelled by {request.user.get_username()}."
        return Response(Cancellation(cancelled=AgentClient(name).cancel(run_id, reason)))

    def rate(self, request: Request, name: str, run_id: UUID) -> Response:
        AgentClient(name).state(run_id)
        require_readable(request.user, run_id)
        return Response(EvaluationClient().rate(run_id, **dict(validated(Rating, request.data)), user=request.user))

    def remove_rating(self, request: Request, name: str, run_id: UUID) -> Response:
        AgentClient(name).state(run_id)
        EvaluationClient().remove_rating(run_id, user=request.user)
        return Response(status=204)

    def steps(self, request: Request, name: str, run_id: UUID) -> Response:
        """Under the name `trace` it would answer the HTTP method TRACE on every one of these routes."""
        return _if_readable(request, run_id, AgentClient(name).trace(run_id, **list_query(request)))

    def operations(self, request: Request, name: str, run_id: UUID) -> Response:
        return _if_readable(
            request, run_id, AgentClient(name).nested_ops(run_id, **list_query(request, "step_id", "type"))
        )


class EvaluationViewSet(GatedViewSet):
    def list(self, request: Request) -> Response:
        filters = ("run_id", "evaluator", "agent", "outcome", "passed", "label", "rated_by")
        query = list_query(request, *filters, prefix=_METADATA)
        return Response(EvaluationClient().list(metadata=_metadata(request), reader=request.user, **query))

    @idempotent_start
    def create(self, request: Request) -> Response:
        body = validated(EvaluationBody, request.data)
        require_readable(request.user, body.run_id)
        evaluation = EvaluationClient().start(**dict(body), user=request.user)
        require_readable(request.user, evaluation.id)
        return Response(evaluation, status=202)

    def retrieve(self, request: Request, evaluation_id: UUID) -> Response:
        return _if_readable(request, evaluation_id, EvaluationClient().get(evaluation_id))

    def review(self, request: Request, evaluation_id: UUID) -> Response:
        client = EvaluationClient()
        require_readable(request.user, evaluation_id)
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
    create=Action("start_agent_run", "Start a run", {202: Accepted}, StartBody, [IDEMPOTENCY_KEY], ["CONFLICT"]),
    fork=Action(
        "fork_agent_run",
        "Start a new run from a step of this one",
        {202: Accepted},
        ForkBody,
        [IDEMPOTENCY_KEY],
        ["RUN_STATE_CONFLICT", "CONFLICT"],
    ),
    retrieve=Action("get_agent_run", "Read a run", {200: RunState}),
    answer=Action("answer_agent_run", "Answer a run's question", {202: Accepted}, InputBody, refusals=_CLOSED),
    cancel=Action("cancel_agent_run", "Cancel a run", {200: Cancellation}),
    rate=Action(
        "rate_agent_run",
        "Rate a run, in place of the caller's earlier rating",
        {200: EvaluationRecord},
        Rating,
        refusals=["CONFLICT"],
    ),
    remove_rating=Action("remove_agent_run_rating", "Remove the caller's rating of a run", {204: None}),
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
        "List the evaluations and ratings, newest first. `metadata.KEY=value` filters them by their runs",
        {200: Page[EvaluationRecord]},
        parameters=[
            *PAGING,
            Parameter("run_id", UUID),
            Parameter("evaluator", str),
            Parameter("agent", str),
            Parameter("outcome", Outcome),
            Parameter("passed", bool),
            Parameter("label", str),
            Parameter("rated_by", str),
        ],
    ),
    create=Action(
        "start_evaluation",
        "Judge a finished run",
        {202: EvaluationRecord},
        EvaluationBody,
        parameters=[IDEMPOTENCY_KEY],
        refusals=["RUN_STATE_CONFLICT", "CONFLICT"],
    ),
    retrieve=Action("get_evaluation", "Read an evaluation", {200: EvaluationRecord}),
    review=Action("review_evaluation", "Answer a review", {202: EvaluationRecord}, AnswerBody, refusals=_CLOSED),
)
