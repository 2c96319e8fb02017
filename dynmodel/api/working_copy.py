"""`model/working-copy/`: a user's unpublished text."""

from hashlib import sha256
from typing import Any, Literal

from django.contrib.auth import get_user_model
from django.db import transaction
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.openapi.actions import Action, Parameter, describe
from dynmodel.errors import NotFoundError, StaleBaselineError
from dynmodel.http.bodies import validated
from dynmodel.http.views import GatedViewSet
from dynmodel.schema import (
    Snapshot,
)
from dynmodel.storage.models import WorkingCopy


def working_copy_of(user: Any) -> Snapshot | None:
    found = WorkingCopy.objects.filter(pk=user.pk).values(*Snapshot.model_fields).first()
    return Snapshot(**found) if found else None


def tag_of(snapshot: Snapshot | None) -> str:
    return f'"{sha256(snapshot.model_dump_json().encode()).hexdigest()[:32] if snapshot else "none"}"'


class WorkingCopyViewSet(GatedViewSet):
    def retrieve(self, request: Request) -> Response:
        # A browser logs every 404 as an error, and having no copy is the usual state.
        if (copy := working_copy_of(request.user)) is None and request.query_params.get("missing") != "null":
            raise NotFoundError("You have no working copy.")
        return Response(copy, headers={"ETag": tag_of(copy)})

    def update(self, request: Request) -> Response:
        return self._store(request, validated(Snapshot, request.data))

    def destroy(self, request: Request) -> Response:
        return self._store(request, None)

    def _store(self, request: Request, snapshot: Snapshot | None) -> Response:
        user: Any = request.user
        with transaction.atomic():
            # The user's row is locked, since the copy may have none yet.
            list(get_user_model()._default_manager.select_for_update(no_key=True).filter(pk=user.pk).values("pk"))
            stored, expected = working_copy_of(user), request.headers.get("If-Match")
            # A proxy that compresses the answer marks its tag as weak.
            if expected and expected.removeprefix("W/") != tag_of(stored) and stored != snapshot:
                raise StaleBaselineError("Your working copy has been changed elsewhere since it was read.")
            if snapshot:
                WorkingCopy.objects.update_or_create(user=user, defaults=dict(snapshot))
            else:
                WorkingCopy.objects.filter(pk=user.pk).delete()
        return Response(snapshot, status=200 if snapshot else 204, headers={"ETag": tag_of(snapshot)})


_IF_UNCHANGED: dict[str, Any] = {
    "parameters": [Parameter("If-Match", str, "The `ETag` that the copy had when it was read.", place="header")],
    "refusals": ["STALE_BASELINE"],
}

describe(
    WorkingCopyViewSet,
    "editing",
    retrieve=Action(
        "get_working_copy",
        "Read your unpublished text",
        {200: Snapshot},
        parameters=[Parameter("missing", Literal["null"], "With no copy, answer with an empty body instead of 404.")],
    ),
    update=Action("put_working_copy", "Store your unpublished text", {200: Snapshot}, Snapshot, **_IF_UNCHANGED),
    destroy=Action("delete_working_copy", "Discard your unpublished text", {204: None}, **_IF_UNCHANGED),
)
