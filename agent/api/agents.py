"""The routes of any agent's runs, and of their evaluations."""

from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator, StrictStr
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from agent.evaluation import EvaluationClient
from agent.graph import AgentClient, registry
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.bodies import Body, validated
from dynmodel.http.paging import PageRequest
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
        agents = [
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
        return Response({"run_id": client.start(*body.args, metadata=body.metadata)}, status=202)

    def retrieve(self, request: Request, name: str, run_id: UUID) -> Response:
        return Response(AgentClient(name).state(run_id))

    def answer(self, request: Request, name: str, run_id: UUID, request_id: UUID) -> Response:
        client = AgentClient(name)
        askers = [each.agent for each in client.state(run_id).pending_inputs if each.request_id == request_id]
        for agent in (name, *askers):
            _require_unmanaged(agent)
        client.answer(run_id, request_id, validated(AnswerBody, request.data).answer, actor=request.user.get_username())
        return Response({"run_id": run_id}, status=202)

    def cancel(self, request: Request, name: str, run_id: UUID) -> Response:
        _require_unmanaged(name)
        return Response({"cancelled": AgentClient(name).cancel(run_id, f"Cancelled by {request.user.get_username()}.")})

    def trace(self, request: Request, name: str, run_id: UUID) -> Response:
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
