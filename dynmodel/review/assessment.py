"""The one sequence of checks. A review shows its result, and a publish runs it again under its lock."""

from dataclasses import dataclass
from uuid import UUID

from pydantic import BaseModel, ConfigDict, field_serializer

from dynmodel.errors import StaleBaselineError
from dynmodel.review.access.comparison import Comparison
from dynmodel.review.access.effects import EntityAccess, access_effects
from dynmodel.review.access.inference import check_inference
from dynmodel.review.access.spelling import check_group_names
from dynmodel.review.access.widening import check_widening
from dynmodel.review.constraints import check_constraints
from dynmodel.review.conversions import check_values
from dynmodel.review.design import check_design, check_identities
from dynmodel.review.history import check_history
from dynmodel.review.on_save import check_on_save
from dynmodel.review.removals import check_removals
from dynmodel.review.row_size import check_row_sizes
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
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.planning import Migration, plan_migration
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
    #: Who would reach how many records, for each entity whose grants change.
    access: tuple[EntityAccess, ...] = ()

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
    access: tuple[EntityAccess, ...] = ()

    @property
    def has_changes(self) -> bool:
        """A restore may have values to put back even where the documents are equal."""
        return bool(self.changes or (self.migration and self.migration.moves_data))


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


def assess(
    document: Document, state: ModelState, restores: int | None = None, *, with_access: bool = False
) -> Assessment:
    """Compares a document, which has all its uids, with the live model and its rows.

    `restores` is the number of the version whose document it is, if its values are to come back too. `with_access`
    adds the counts for each member, which no finding depends on.
    """
    changes = diff(state.document, document)
    if errors := validate(document) or [*check_identities(document, state), *check_defaults(document)]:
        return Assessment(document, changes, errors, None)
    database = Database(state.catalogue)
    migration = plan_migration(state, document, database, restores)
    cells, comparison = Cells(migration), Comparison(migration)
    access = []
    if not (findings := list(check_tables(migration, database)) or list(check_row_sizes(migration, cells))):
        findings = [*check_removals(migration), *check_values(migration, cells), *check_constraints(migration, cells)]
        findings += check_on_save(migration)
        findings += check_widening(comparison, cells)
        access = access_effects(comparison, cells) if with_access else []
    advice = [*check_design(document, state), *check_inference(comparison), *check_group_names(document)]
    return Assessment(
        document, changes, [*findings, *check_history(document, state), *advice], migration, tuple(access)
    )


def review(snapshot: Snapshot) -> Review:
    """Whatever is wrong with the text is a finding. Raises only for an unknown baseline or an oversized text."""

    def read(state: ModelState) -> Review:
        try:
            source = read_snapshot(snapshot, state)
        except ModelInvalidError as error:
            return Review(has_changes=True, valid=False, findings=error.findings)
        return _review(source, snapshot.baseline_version_id, state)

    return read_consistently(read)


def review_restore(version_id: UUID, *, baseline_version_id: UUID | None) -> Review:
    """What restoring a version would do. The findings' lines are those of its text."""
    version = get_version(version_id)
    source = read_yaml(version.content)
    return read_consistently(lambda state: _review(source, baseline_version_id, state, version.number))


def _review(source: Source, baseline_version_id: UUID | None, state: ModelState, restores: int | None = None) -> Review:
    baseline, document = state.document_of(baseline_version_id), source.document
    try:
        require_current(baseline_version_id, state)
    except StaleBaselineError as error:
        stale = Finding(id=error.code, code=error.code, message=error.message)
        assessment = Assessment(document, diff(baseline, document), [stale, *validate(document)], None)
    else:
        assessment = assess(document, state, restores, with_access=True)
    before, findings = {entity.uid: entity for entity in baseline.entities}, source.locate(assessment.findings)
    return Review(
        has_changes=assessment.has_changes,
        valid=not with_severity(findings, Severity.ERROR),
        changes=tuple(assessment.changes),
        previews=tuple(entity for entity in document.entities if entity != before.get(entity.uid)),
        findings=tuple(sorted(findings, key=lambda finding: list(Severity).index(finding.severity))),
        access=assessment.access,
    )
