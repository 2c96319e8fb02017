from typing import Any
from uuid import UUID

from pydantic import StrictBool
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.http.bodies import Body, validated
from dynmodel.http.paging import PageRequest
from dynmodel.http.views import GatedViewSet
from dynmodel.publishing import Publication, list_retired, publish, purge, restore
from dynmodel.review import review_restore
from dynmodel.schema import Snapshot, write_yaml
from dynmodel.storage.models import Version
from dynmodel.storage.state import current_state, get_version


class ConfirmBody(Body):
    confirm: StrictBool | list[str] | None = None


class PublishBody(Snapshot, ConfirmBody):
    pass


class RestoreBody(ConfirmBody):
    baseline_version_id: UUID | None
    dry_run: StrictBool = False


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


class VersionViewSet(GatedViewSet):
    def list(self, request: Request) -> Response:
        page = PageRequest.for_fixed_order(request.query_params)
        return Response(page.fetch(Version.objects.defer("document"), version_summary))

    def retrieve(self, request: Request, version_id: UUID) -> Response:
        version = get_version(version_id)
        return Response({**version_summary(version), "content": version.content})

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


def version_summary(version: Version) -> dict[str, Any]:
    return {
        "id": version.id,
        "number": version.number,
        "author": version.author_name or None,
        "created_date": version.created_date,
        "restores": version.restores,
        "changes": version.changes,
    }
