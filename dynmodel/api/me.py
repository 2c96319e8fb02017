"""`me/`: who is calling, and what they may do with the records."""

from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from dynmodel.api.openapi import actions
from dynmodel.http.views import GatedViewSet
from dynmodel.records.access import Access
from dynmodel.schema.document import ACTIONS, Action
from dynmodel.storage.state import current_state


class Caller(TypedDict):
    """`entities` has what the caller may do with at least some records of each entity, within the token's scope."""

    username: str
    groups: list[str]
    entities: dict[str, list[Action]]


class MeViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)
    checks_entities = True

    def retrieve(self, request: Request) -> Response:
        access = Access(request.user, current_state())
        caller = Caller(
            username=access.user.get_username(),
            groups=sorted(access.groups),
            entities={
                entity.name: allowed
                for entity in access.state.document.entities
                if (allowed := [action for action in ACTIONS if access.may(action, entity)])
            },
        )
        return Response(caller, headers={"Cache-Control": "private, no-cache"})


actions.describe(
    MeViewSet, "me", retrieve=actions.Action("get_me", "Who is calling, and what they may do", {200: Caller})
)
