"""What an editor needs beside a review: a snapshot read, edited or brought up to date."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from dynmodel.api.model import VersionSummary, version_summary
from dynmodel.api.openapi.actions import Action, describe
from dynmodel.http.bodies import validated
from dynmodel.http.views import GatedViewSet
from dynmodel.review.assessment import read_snapshot
from dynmodel.schema import (
    Change,
    Document,
    Finding,
    ModelInvalidError,
    Operation,
    Snapshot,
    apply_operations,
    diff,
    validate,
    write_yaml,
)
from dynmodel.schema.merging import merge
from dynmodel.schema.operations import MAX_OPERATIONS, require_plain_meaning
from dynmodel.schema.text_diff import DiffLine, text_diff
from dynmodel.schema.uids import assign_uids
from dynmodel.storage.models import Version
from dynmodel.storage.state import current_state, get_version

MAX_NEWER_VERSIONS = 20


def _from_plan_step(value: Any) -> Any:
    """Lets a step of a plan be sent as it came."""
    if isinstance(value, dict) and isinstance(value.get("arguments"), dict):
        return {**value["arguments"], **{key: value[key] for key in ("action", "entity") if value.get(key)}}
    return value


class OperationsBody(Snapshot):
    operations: list[Annotated[Operation, BeforeValidator(_from_plan_step)]] = Field(max_length=MAX_OPERATIONS)


class Outline(TypedDict):
    """`document` is null if the text cannot be read."""

    baseline: Document
    is_edited: bool
    document: Document | None
    findings: list[Finding]
    changes: list[Change]
    diff: list[DiffLine]


class Rebased(TypedDict):
    snapshot: Snapshot
    conflicts: list[str]
    versions: list[VersionSummary]


class EditingViewSet(GatedViewSet):
    """None of these stores anything, or reads a record."""

    def operations(self, request: Request) -> Response:
        body, state = validated(OperationsBody, request.data), current_state()
        document = apply_operations(read_snapshot(body, state).document, body.operations)
        baseline = state.document_of(body.baseline_version_id)
        document = assign_uids(document, baseline, state.catalogue.uids(), are_new=True)
        require_plain_meaning(baseline, document)
        return Response(Snapshot(baseline_version_id=body.baseline_version_id, candidate_yaml=write_yaml(document)))

    def outline(self, request: Request) -> Response:
        snapshot, state = validated(Snapshot, request.data), current_state()
        baseline = state.document_of(snapshot.baseline_version_id)
        try:
            source = read_snapshot(snapshot, state)
        except ModelInvalidError as error:
            unread: dict[str, Any] = {
                "is_edited": True,
                "document": None,
                "findings": error.findings,
                "changes": [],
                "diff": [],
            }
            return Response({"baseline": baseline.as_json(), **unread})
        return Response(
            {
                "baseline": baseline.as_json(),
                "is_edited": snapshot.candidate_yaml != write_yaml(baseline),
                "document": source.document.as_json(),
                "findings": source.locate(validate(source.document)),
                "changes": diff(baseline, source.document),
                "diff": text_diff(baseline, source.document),
            }
        )

    def rebase(self, request: Request) -> Response:
        snapshot, state = validated(Snapshot, request.data), current_state()
        since = get_version(snapshot.baseline_version_id).number if snapshot.baseline_version_id else 0
        baseline, mine = state.document_of(snapshot.baseline_version_id), read_snapshot(snapshot, state).document
        document, conflicts = merge(baseline, mine, state.document)
        newer = Version.objects.filter(number__gt=since, number__lte=state.number).defer("document")
        return Response(
            Rebased(
                snapshot=Snapshot(baseline_version_id=state.version_id, candidate_yaml=write_yaml(document)),
                conflicts=conflicts,
                versions=list(map(version_summary, newer[:MAX_NEWER_VERSIONS])),
            )
        )


_UNREADABLE = ["MODEL_INVALID"]

describe(
    EditingViewSet,
    "editing",
    operations=Action("apply_operations", "Edit a snapshot", {200: Snapshot}, OperationsBody, refusals=_UNREADABLE),
    outline=Action("outline_model", "Read a snapshot, and compare it with its baseline", {200: Outline}, Snapshot),
    rebase=Action("rebase_model", "Carry edits over to the live model", {200: Rebased}, Snapshot, refusals=_UNREADABLE),
)
