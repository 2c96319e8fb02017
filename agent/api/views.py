"""Each route passes its address, its query and its body to one method of the service, which checks them."""

from typing import Any

from django.db import connections
from django.http import HttpResponseBase, StreamingHttpResponse
from pydantic import TypeAdapter
from rest_framework.request import Request
from rest_framework.response import Response

from agent.api.server_sent import server_sent
from agent.builder.service_types import AGENT_NAME
from agent.graph import AgentClient
from agent.service import DynamicModelAgentService
from dynmodel.api.idempotency import idempotent_start
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.credentials import Credential
from dynmodel.http.paging import PageRequest
from dynmodel.http.revocation import while_permitted
from dynmodel.http.views import GatedViewSet
from history.writing import HistoryWriteError


class ServiceViewSet(GatedViewSet):
    @property
    def service(self) -> DynamicModelAgentService:
        return DynamicModelAgentService(actor=self.request.user)

    def arguments(self) -> dict[str, Any]:
        body: Any = self.request.data
        if not isinstance(body, dict):
            raise InvalidArgumentError("The body must be a JSON object.")
        return {**body, **self.kwargs}

    def paged(self) -> dict[str, Any]:
        return {**vars(PageRequest.for_fixed_order(self.request.query_params)), **self.kwargs}


class ConversationViewSet(ServiceViewSet):
    def list(self, request: Request) -> Response:
        return Response(self.service.get_conversations(**self.paged(), search=request.query_params.get("search", "")))

    def retrieve(self, request: Request, **route: Any) -> Response:
        return Response(self.service.get_conversation(**route))

    def messages(self, request: Request, **route: Any) -> Response:
        return Response(self.service.get_conversation_messages(**self.paged()))

    def state(self, request: Request, **route: Any) -> Response:
        return Response(self.service.get_conversation_state(**route))

    def touch(self, request: Request, **route: Any) -> Response:
        self.service.touch_conversation_session(**route)
        return Response(status=204)

    def close(self, request: Request, **route: Any) -> Response:
        self.service.close_conversation_session(**route)
        return Response(status=204)

    def publications(self, request: Request, **route: Any) -> Response:
        return Response(self.service.record_editor_publication(**self.arguments()), status=201)


class RunViewSet(ServiceViewSet):
    @idempotent_start
    def create(self, request: Request) -> Response:
        return Response(self.service.submit_message(**self.arguments()), status=202)

    def approve(self, request: Request, **route: Any) -> Response:
        self.service.approve_plan(**route)
        return Response(route, status=202)

    @idempotent_start
    def answer(self, request: Request, **route: Any) -> Response:
        return Response(self.service.answer_human_input(**self.arguments()), status=202)

    def cancel(self, request: Request, **route: Any) -> Response:
        return Response({"cancelled": self.service.cancel_run(**route)})

    def active(self, request: Request, **route: Any) -> Response:
        return Response({"active": self.service.is_run_active(**route)})

    def draft(self, request: Request, **route: Any) -> Response:
        return Response(self.service.get_draft_model(**route))

    def take_back(self, request: Request, **route: Any) -> Response:
        return Response(self.service.take_back_edits(**self.arguments()))

    def history(self, request: Request, **route: Any) -> Response:
        return Response(self.service.get_run_history(**self.paged()))

    def snapshots(self, request: Request, **route: Any) -> Response:
        return Response(self.service.get_run_snapshots(**self.paged()))

    def location(self, request: Request, **route: Any) -> Response:
        return Response(self.service.get_run_history_location(**{**request.query_params.dict(), **route}))

    def events(self, request: Request, **route: Any) -> HttpResponseBase:
        after: Any = request.headers.get("Last-Event-ID") or request.query_params.get("after", 0)
        credential = Credential.from_headers(request.headers)
        events = while_permitted(credential, self.service.stream_events(after=after, **route))
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        run = AgentClient(AGENT_NAME).state(route["run_id"])
        if not run.status.is_active and TypeAdapter(int).validate_python(after) >= run.last_sequence:
            if run.error_code == HistoryWriteError.code:
                raise HistoryWriteError
            # An EventSource reconnects for ever after any stream that ends, and this status stops it.
            return Response(status=204, headers=headers)
        # The stream may last for as long as a plan waits, and must not keep this thread's connection meanwhile.
        connections.close_all()
        return StreamingHttpResponse(server_sent(events), content_type="text/event-stream", headers=headers)
