from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator, Field, StrictBool
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.errors import NotFoundError
from dynmodel.http.bodies import Body, validated
from dynmodel.http.paging import PageRequest
from dynmodel.http.views import GatedViewSet
from dynmodel.publishing import Publication, list_retired, publish, purge, restore
from dynmodel.review import review_restore
from dynmodel.review.assessment import read_snapshot
from dynmodel.schema import Operation, Snapshot, apply_operations, write_yaml
from dynmodel.schema.operations import MAX_OPERATIONS, require_plain_meaning
from dynmodel.schema.uids import assign_uids
from dynmodel.storage.models import Version, WorkingCopy
from dynmodel.storage.state import current_state, get_version


class ConfirmBody(Body):
    confirm: StrictBool | list[str] | None = None


class PublishBody(Snapshot, ConfirmBody):
    pass


class RestoreBody(ConfirmBody):
    baseline_version_id: UUID | None
    dry_run: StrictBool = False


def _from_plan_step(value: Any) -> Any:
    """Lets a step of a plan be sent as it came."""
    if isinstance(value, dict) and isinstance(value.get("arguments"), dict):
        return {**value["arguments"], **{key: value[key] for key in ("action", "entity") if value.get(key)}}
    return value


class OperationsBody(Snapshot):
    operations: list[Annotated[Operation, BeforeValidator(_from_plan_step)]] = Field(max_length=MAX_OPERATIONS)


class ModelViewSet(GatedViewSet):
    def retrieve(self, request: Request) -> Response:
        state = current_state()
        return Response({"version_id": state.version_id, "content": write_yaml(state.document)})

    def publish(self, request: Request) -> Response:
        body = validated(PublishBody, request.data)
        return _published(publish(body, author=request.user, confirm=body.confirm or False))

    def retired(self, request: Request) -> Response:
        return Response(PageRequest.for_fixed_order(request.query_params).cut(list_retired()))

    def purge(self, request: Request) -> Response:
        return Response({"purged": purge(validated(ConfirmBody, request.data).confirm or False)})

    def operations(self, request: Request) -> Response:
        body, state = validated(OperationsBody, request.data), current_state()
        document = apply_operations(read_snapshot(body, state).document, body.operations)
        baseline = state.document_of(body.baseline_version_id)
        document = assign_uids(document, baseline, state.catalogue.uids())
        require_plain_meaning(baseline, document)
        return Response(Snapshot(baseline_version_id=body.baseline_version_id, candidate_yaml=write_yaml(document)))


class WorkingCopyViewSet(GatedViewSet):
    def retrieve(self, request: Request) -> Response:
        copy = WorkingCopy.objects.filter(pk=request.user.pk).values(*Snapshot.model_fields).first()
        if copy is None:
            raise NotFoundError("You have no working copy.")
        return Response(copy)

    def update(self, request: Request) -> Response:
        snapshot = validated(Snapshot, request.data)
        user: Any = request.user
        WorkingCopy.objects.update_or_create(user=user, defaults=dict(snapshot))
        return Response(snapshot)

    def destroy(self, request: Request) -> Response:
        WorkingCopy.objects.filter(pk=request.user.pk).delete()
        return Response(status=204)


class VersionViewSet(GatedViewSet):
    def list(self, request: Request) -> Response:
        page = PageRequest.for_fixed_order(request.query_params)
        return Response(page.fetch(Version.objects.defer("document"), _summary))

    def retrieve(self, request: Request, version_id: UUID) -> Response:
        version = get_version(version_id)
        return Response({**_summary(version), "content": version.content})

    def restore(self, request: Request, version_id: UUID) -> Response:
        body = validated(RestoreBody, request.data)
        if body.dry_run:
            return Response(review_restore(version_id, baseline_version_id=body.baseline_version_id))
        confirm = body.confirm or False
        return _published(
            restore(version_id, baseline_version_id=body.baseline_version_id, author=request.user, confirm=confirm)
        )


def _published(publication: Publication) -> Response:
    return Response({"version_id": publication.version_id}, status=201 if publication.changed else 200)


def _summary(version: Version) -> dict[str, Any]:
    return {
        "id": version.id,
        "number": version.number,
        "author": version.author_name or None,
        "created_date": version.created_date,
        "restores": version.restores,
        "changes": version.changes,
    }
