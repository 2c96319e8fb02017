from datetime import datetime
from typing import NotRequired
from uuid import UUID

from pydantic import StrictBool
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from dynmodel.api.openapi.actions import PAGING, Action, describe
from dynmodel.http.bodies import Body, validated
from dynmodel.http.paging import Page, PageRequest
from dynmodel.http.views import GatedViewSet
from dynmodel.publishing import Confirmation, Publication, list_retired, publish, purge, restore
from dynmodel.publishing.noticeboard import current_progress
from dynmodel.publishing.outcome import PublishOutcome, outcome_of
from dynmodel.publishing.purging import RetiredData
from dynmodel.review import Review, review, review_restore
from dynmodel.review.sample_records.preview import AddedSamples
from dynmodel.schema import Change, Snapshot, write_yaml
from dynmodel.storage.migration.progress import PublishProgress
from dynmodel.storage.models import Version
from dynmodel.storage.state import current_state, get_version


class ConfirmBody(Body):
    confirm: StrictBool | list[str | Confirmation] | None = None


class PublishBody(Snapshot, ConfirmBody):
    pass


class RestoreBody(ConfirmBody):
    baseline_version_id: UUID | None
    dry_run: StrictBool = False


class LiveModel(TypedDict):
    version_id: UUID | None
    content: str


class Published(TypedDict):
    version_id: UUID | None
    #: Only if the text names sample records.
    samples: NotRequired[AddedSamples]


class Publishing(TypedDict):
    progress: PublishProgress | None


class Purged(TypedDict):
    purged: list[RetiredData]


class VersionSummary(TypedDict):
    id: UUID
    number: int
    author: str | None
    created_date: datetime
    restores: int | None
    changes: list[Change]


class VersionDetail(VersionSummary):
    content: str


class ModelViewSet(GatedViewSet):
    reading_actions = ("review", "outcome")

    def retrieve(self, request: Request) -> Response:
        state = current_state()
        return Response(LiveModel(version_id=state.version_id, content=write_yaml(state.document)))

    def review(self, request: Request) -> Response:
        return Response(review(validated(Snapshot, request.data)))

    def publish(self, request: Request) -> Response:
        body = validated(PublishBody, request.data)
        return _published(publish(body, author=request.user, confirm=body.confirm or False))

    def outcome(self, request: Request) -> Response:
        return Response(outcome_of(validated(Snapshot, request.data), request.user))

    def progress(self, request: Request) -> Response:
        return Response(Publishing(progress=current_progress()))

    def retired(self, request: Request) -> Response:
        return Response(PageRequest.for_fixed_order(request.query_params).cut(list_retired()))

    def purge(self, request: Request) -> Response:
        return Response(Purged(purged=purge(validated(ConfirmBody, request.data).confirm or False)))


class VersionViewSet(GatedViewSet):
    def list(self, request: Request) -> Response:
        page = PageRequest.for_fixed_order(request.query_params)
        return Response(page.fetch(Version.objects.defer("document"), version_summary))

    def retrieve(self, request: Request, version_id: UUID) -> Response:
        version = get_version(version_id)
        return Response(VersionDetail(**version_summary(version), content=version.content))

    def restore(self, request: Request, version_id: UUID) -> Response:
        body = validated(RestoreBody, request.data)
        if body.dry_run:
            return Response(review_restore(version_id, baseline_version_id=body.baseline_version_id))
        confirm = body.confirm or False
        return _published(
            restore(version_id, baseline_version_id=body.baseline_version_id, author=request.user, confirm=confirm)
        )


def _published(publication: Publication) -> Response:
    answer = Published(version_id=publication.version_id)
    if publication.samples:
        answer["samples"] = publication.samples
    return Response(answer, status=201 if publication.changed else 200)


def version_summary(version: Version) -> VersionSummary:
    return {
        "id": version.id,
        "number": version.number,
        "author": version.author_name or None,
        "created_date": version.created_date,
        "restores": version.restores,
        "changes": version.changes,
    }


PUBLISH_REFUSALS = ("STALE_BASELINE", "CONFIRMATION_REQUIRED", "MODEL_INVALID", "CANCELLED")

describe(
    ModelViewSet,
    "model",
    retrieve=Action("get_model", "Read the live model", {200: LiveModel}),
    review=Action("review_editor_model", "Say what publishing a snapshot would do", {200: Review}, Snapshot),
    publish=Action(
        "publish_model",
        "Publish a snapshot. The status is 200 if nothing changes",
        {200: Published, 201: Published},
        PublishBody,
        refusals=PUBLISH_REFUSALS,
    ),
    outcome=Action(
        "get_publish_outcome", "Learn whether you have published a snapshot already", {200: PublishOutcome}, Snapshot
    ),
    progress=Action("get_publish_progress", "See how far a running publish or restore has come", {200: Publishing}),
    retired=Action("list_retired", "List the retired data", {200: Page[RetiredData]}, parameters=PAGING),
    purge=Action(
        "purge_retired",
        "Drop retired data for good",
        {200: Purged},
        ConfirmBody,
        refusals=["CONFIRMATION_REQUIRED", "MODEL_INVALID"],
    ),
)
describe(
    VersionViewSet,
    "model",
    list=Action("list_versions", "List the versions, newest first", {200: Page[VersionSummary]}, parameters=PAGING),
    retrieve=Action("get_version", "Read a version", {200: VersionDetail}),
    restore=Action(
        "restore_version",
        "Publish an earlier version again, with its data. A dry run gives a review",
        {200: Published | Review, 201: Published},
        RestoreBody,
        refusals=PUBLISH_REFUSALS,
    ),
)
