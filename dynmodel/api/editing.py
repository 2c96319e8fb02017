"""What an editor needs beside a review: a snapshot read, edited or brought up to date."""

from typing import Annotated, Any
from uuid import UUID

from django.utils.translation import get_language
from pydantic import BeforeValidator, Field
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from dynmodel.api.model import VersionSummary, version_summary
from dynmodel.api.openapi.actions import Action, describe
from dynmodel.http.bodies import validated
from dynmodel.http.views import GatedViewSet
from dynmodel.records.lookups import distinct_texts
from dynmodel.review.assessment import read_snapshot
from dynmodel.schema import (
    Change,
    Document,
    Finding,
    ModelInvalidError,
    Operation,
    OperationError,
    Snapshot,
    apply_operations,
    diff,
    validate,
    write_yaml,
)
from dynmodel.schema.document import best_language
from dynmodel.schema.hand_renames import follow_hand_renames
from dynmodel.schema.merging import merge
from dynmodel.schema.operations import MAX_OPERATIONS, require_plain_meaning
from dynmodel.schema.operations.enumerating import with_texts
from dynmodel.schema.sample_records.marker import with_samples
from dynmodel.schema.text_diff import DiffLine, text_diff
from dynmodel.schema.uids import assign_uids
from dynmodel.schema.yaml_comments import has_comments, rewrite_yaml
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
    #: The sample records that the text is to name afterwards, or null for none. If left out, that stays as it is.
    samples: UUID | None = None


class Outline(TypedDict):
    """`document` is null if the text cannot be read."""

    baseline: Document
    is_edited: bool
    document: Document | None
    findings: list[Finding]
    changes: list[Change]
    diff: list[DiffLine]
    has_comments: bool
    #: For each set of languages that a label has, sorted and joined by spaces: the one that the caller is shown.
    label_languages: dict[str, str]


class Rebased(TypedDict):
    snapshot: Snapshot
    conflicts: list[str]
    versions: list[VersionSummary]


def _apply(document: Document, operations: list[Operation]) -> Document:
    """A single operation is refused with its reason alone, since there are no steps to tell apart."""
    try:
        return apply_operations(document, with_texts(document, operations, distinct_texts))
    except OperationError as error:
        if len(operations) > 1 or not error.fields:
            raise
        raise OperationError(error.fields["operations.0"][0], fields=error.fields) from None


def _has_shared_names(document: Document) -> bool:
    places = [(path[:-1], element.name) for path, element in document.elements()]
    return len(set(places)) < len(places)


def _label_languages(*documents: Document) -> dict[str, str]:
    offered = {tuple(label) for each in documents for label in each.labels() if isinstance(label, dict)}
    return {" ".join(keys): best_language(keys, get_language() or "en") for keys in offered}


class EditingViewSet(GatedViewSet):
    """None of these stores anything, and only the operation `make_enumeration` reads records."""

    reading_actions = ("operations", "outline", "rebase")

    def operations(self, request: Request) -> Response:
        body, state = validated(OperationsBody, request.data), current_state()
        before, baseline = read_snapshot(body, state).document, state.document_of(body.baseline_version_id)
        document = assign_uids(_apply(before, body.operations), baseline, state.catalogue.uids(), are_new=True)
        if _has_shared_names(before):
            # Where a name meant two elements, its published uses meant the published one, and follow that.
            document = follow_hand_renames(baseline, document)
        require_plain_meaning(baseline, document)
        text = rewrite_yaml(body.candidate_yaml, before, document)
        if "samples" in body.model_fields_set:
            text = with_samples(text, body.samples)
        return Response(Snapshot(baseline_version_id=body.baseline_version_id, candidate_yaml=text))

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
                "has_comments": False,
                "label_languages": _label_languages(baseline),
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
                "has_comments": has_comments(with_samples(snapshot.candidate_yaml, None)),
                "label_languages": _label_languages(baseline, source.document),
            }
        )

    def rebase(self, request: Request) -> Response:
        snapshot, state = validated(Snapshot, request.data), current_state()
        since = get_version(snapshot.baseline_version_id).number if snapshot.baseline_version_id else 0
        baseline, mine = state.document_of(snapshot.baseline_version_id), read_snapshot(snapshot, state).document
        document, conflicts = merge(baseline, mine, state.document)
        text = rewrite_yaml(snapshot.candidate_yaml, mine, document)
        newer = Version.objects.filter(number__gt=since, number__lte=state.number).defer("document")
        return Response(
            Rebased(
                snapshot=Snapshot(baseline_version_id=state.version_id, candidate_yaml=text),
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
