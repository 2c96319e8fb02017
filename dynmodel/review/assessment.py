"""The one sequence of checks. A review shows its result, and a publish runs it again under its lock."""

from dataclasses import dataclass
from uuid import UUID

from django.db import connection
from pydantic import BaseModel, ConfigDict, field_serializer

from dynmodel.errors import StaleBaselineError
from dynmodel.review.design import check_design, check_identities
from dynmodel.review.rows import check_rows
from dynmodel.review.tables import check_defaults, check_tables
from dynmodel.schema import (
    Change,
    Document,
    Entity,
    Finding,
    ModelInvalidError,
    Severity,
    Snapshot,
    diff,
    validate,
)
from dynmodel.schema.findings import with_severity
from dynmodel.schema.yaml_reader import Source, read_yaml
from dynmodel.storage.migration import Migration, plan_migration
from dynmodel.storage.state import ModelState, get_version, read_consistently


class Review(BaseModel):
    model_config = ConfigDict(frozen=True)

    has_changes: bool
    #: Whether no finding is an error.
    valid: bool
    changes: tuple[Change, ...] = ()
    #: The final state of each entity that is added or changed.
    previews: tuple[Entity, ...] = ()
    findings: tuple[Finding, ...] = ()

    @field_serializer("previews")
    def _as_in_a_document(self, previews: tuple[Entity, ...]) -> list[dict[str, object]]:
        return [entity.as_json() for entity in previews]


@dataclass(frozen=True)
class Assessment:
    document: Document
    changes: list[Change]
    findings: list[Finding]
    #: None when the document has errors of its own.
    migration: Migration | None


def read_snapshot(snapshot: Snapshot, state: ModelState) -> Source:
    """The snapshot's document with all its uids. Raises ModelInvalidError if the text is not a document."""
    baseline = state.document_of(snapshot.baseline_version_id)
    return read_yaml(snapshot.candidate_yaml).with_uids(baseline, state.catalogue.uids())


def require_current(baseline_version_id: UUID | None, state: ModelState) -> None:
    if baseline_version_id == state.version_id:
        return
    if state.version_id is None:
        raise StaleBaselineError("Nothing is published yet, so the baseline must be null.")
    live = get_version(state.version_id)
    raise StaleBaselineError(
        f"This edit did not start from the live model: {live.author_name or 'someone'} published version "
        f"{live.number} at {live.created_date:%Y-%m-%d %H:%M} UTC. Load that version and make the edit again."
    )


def assess(document: Document, state: ModelState) -> Assessment:
    """Compares a document, which has all its uids, with the live model and its rows."""
    changes = diff(state.document, document)
    if errors := validate(document) or [*check_identities(document, state), *check_defaults(document)]:
        return Assessment(document, changes, errors, None)
    migration = plan_migration(state.catalogue, document, connection.introspection.table_names(include_views=True))
    findings = list(check_tables(migration)) or list(check_rows(migration, state))
    return Assessment(document, changes, [*findings, *check_design(document, state)], migration)


def review(snapshot: Snapshot) -> Review:
    """Whatever is wrong with the text is a finding. Raises only for an unknown baseline or an oversized text."""
    return read_consistently(lambda state: _review(snapshot, state))


def _review(snapshot: Snapshot, state: ModelState) -> Review:
    try:
        source = read_snapshot(snapshot, state)
    except ModelInvalidError as error:
        return Review(has_changes=True, valid=False, findings=error.findings)
    baseline, document = state.document_of(snapshot.baseline_version_id), source.document
    try:
        require_current(snapshot.baseline_version_id, state)
    except StaleBaselineError as error:
        changes = diff(baseline, document)
        findings = [Finding(id=error.code, code=error.code, message=error.message), *validate(document)]
    else:
        assessment = assess(document, state)
        changes, findings = assessment.changes, assessment.findings
    before = {entity.uid: entity for entity in baseline.entities}
    return Review(
        has_changes=bool(changes),
        valid=not with_severity(findings, Severity.ERROR),
        changes=tuple(changes),
        previews=tuple(entity for entity in document.entities if entity != before.get(entity.uid)),
        findings=tuple(sorted(source.locate(findings), key=lambda finding: list(Severity).index(finding.severity))),
    )
