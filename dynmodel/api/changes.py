"""`changes/` and `change-sets/`: the feed of the change log, and undo."""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field, StrictBool
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.idempotency import idempotent_write
from dynmodel.api.openapi.actions import CHANGE_SET, DRY_RUN, IDEMPOTENCY_KEY, PAGING, Action, Parameter, describe
from dynmodel.api.parameters import asks_for_dry_run, only_parameters
from dynmodel.http.bodies import Body, validated
from dynmodel.http.paging import Page
from dynmodel.http.views import GatedViewSet
from dynmodel.records import read_changes, undo_change_set
from dynmodel.records.idempotency.answers import UndoAnswer

ChangeAction = Literal["create", "update", "delete", "restore", "load"]


class RecordChange(BaseModel):
    sequence: int
    change_set: UUID
    occurred_at: datetime
    actor: str | None
    source: str
    entity: str
    id: int | None
    action: ChangeAction
    before: dict[str, Any]
    after: dict[str, Any]


class UndoRequest(Body):
    dry_run: StrictBool = False
    keep_later_edits: StrictBool = False
    fire_automations: StrictBool = False


class UndoCount(BaseModel):
    entity: str
    action: ChangeAction
    records: int


class UndoResult(BaseModel):
    change_set: UUID | None
    counts: list[UndoCount]
    changes: list[RecordChange]
    notes: list[str]


class ChangeViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)
    checks_entities = True

    def list(self, request: Request) -> Response:
        return Response(read_changes(request.user, **only_parameters(request, "after", "entity", "page", "size")))

    @idempotent_write(UndoAnswer())
    def undo(self, request: Request, change_set: UUID) -> Response:
        body = validated(UndoRequest, request.data)
        asked = asks_for_dry_run(request)
        undone = undo_change_set(
            change_set,
            request.user,
            source="api",
            dry_run=body.dry_run or asked,
            keep_later_edits=body.keep_later_edits,
            fire_automations=body.fire_automations,
        )
        return Response(undone, headers={"Change-Set": undone["change_set"]} if undone["change_set"] else None)


describe(
    ChangeViewSet,
    "changes",
    list=Action(
        "list_changes",
        "List the changes to records, oldest first",
        {200: Page[RecordChange]},
        parameters=[
            *PAGING,
            Parameter("after", Annotated[int, Field(ge=0)], "The last `sequence` that was read."),
            Parameter("entity", str, "Only the changes of this entity."),
        ],
    ),
    undo=Action(
        "undo_change_set",
        "Take a change set back",
        {200: UndoResult},
        UndoRequest,
        parameters=[DRY_RUN, IDEMPOTENCY_KEY],
        refusals=["CONFLICT"],
        headers=[CHANGE_SET],
    ),
)
