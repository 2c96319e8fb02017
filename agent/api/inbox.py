"""The routes of the questions for the caller's groups. They need no permission to manage the model."""

from datetime import datetime
from typing import Any
from uuid import UUID

from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from agent.api.agents import InputBody, list_query
from agent.graph.models import HumanInput
from agent.records.inbox import Inbox
from dynmodel.api.openapi.actions import PAGING, Action, describe
from dynmodel.http.bodies import validated
from dynmodel.http.paging import Page, PageRequest
from dynmodel.http.views import GatedViewSet


class InboxRecord(TypedDict):
    entity: str
    id: int


class InboxQuestion(TypedDict):
    """The answer is one of `options`, an object that fits the JSON Schema `schema`, or with neither any text."""

    request_id: UUID
    prompt: str
    options: list[str] | None
    schema: dict[str, Any] | None
    about: InboxRecord | None
    asked_at: datetime
    expires_at: datetime | None


class InboxReceipt(TypedDict):
    request_id: UUID


class InboxViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)

    def list(self, request: Request) -> Response:
        inbox, page = Inbox(request.user), PageRequest(**list_query(request))
        ids = page.cut(inbox.waiting())
        questions = tuple(_described(inbox, each) for each in inbox.load(ids.results))
        return Response(Page(count=ids.count, page=ids.page, size=ids.size, results=questions))

    def answer(self, request: Request, request_id: UUID) -> Response:
        inbox = Inbox(request.user)
        inbox.answer(inbox.get(request_id), validated(InputBody, request.data).answer)
        return Response(InboxReceipt(request_id=request_id), status=202)


def _described(inbox: Inbox, question: HumanInput) -> InboxQuestion:
    about = inbox.about(question)
    return InboxQuestion(
        request_id=question.id,
        prompt=question.prompt,
        options=question.options,
        schema=question.schema,
        about=InboxRecord(entity=about.entity_class.entity.name, id=about.key) if about else None,
        asked_at=question.asked_at,
        expires_at=question.expires_at,
    )


describe(
    InboxViewSet,
    "agents",
    list=Action(
        "list_inbox",
        "List the open questions for the caller's groups, oldest first",
        {200: Page[InboxQuestion]},
        parameters=PAGING,
    ),
    answer=Action(
        "answer_inbox_question",
        "Answer a question for one of the caller's groups",
        {202: InboxReceipt},
        InputBody,
        refusals=["HUMAN_INPUT_UNAVAILABLE"],
    ),
)
