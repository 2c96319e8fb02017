"""The one sequence of checks. A review shows its result, and a publish runs it again under its lock."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from uuid import UUID

from pydantic import BaseModel, ConfigDict, field_serializer

from dynmodel.errors import StaleBaselineError
from dynmodel.review.access.comparison import Comparison
from dynmodel.review.access.effects import EntityAccess, access_effects
from dynmodel.review.access.inference import check_inference
from dynmodel.review.access.moved_values import check_moved_values
from dynmodel.review.access.spelling import check_group_names
from dynmodel.review.access.widening import check_widening
from dynmodel.review.automations.conditions import check_conditions
from dynmodel.review.automations.leaks import check_leaks
from dynmodel.review.automations.loops import check_possible_loops
from dynmodel.review.automations.revisions import revisions
from dynmodel.review.automations.sending import check_sending
from dynmodel.review.constraints import check_constraints
from dynmodel.review.conversions import check_values
from dynmodel.review.creations import plan_creations
from dynmodel.review.design import check_design, check_identities
from dynmodel.review.first_values import check_first_values
from dynmodel.review.history import check_history
from dynmodel.review.on_save import check_on_save
from dynmodel.review.presentation import check_presentation
from dynmodel.review.removals import check_removals
from dynmodel.review.returning_values import check_returning_values
from dynmodel.review.row_size import check_row_sizes
from dynmodel.review.sample_records.preview import SamplesReview
from dynmodel.review.sample_records.waiting import review_samples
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
    #: The sample records that the text names. Any that would be added count for `has_changes`.
    samples: SamplesReview | None = None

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
    #: They hold the records that the migration creates, for a publish to write.
    cells: Cells | None = None

    @property
    def sound_cells(self) -> Cells | None:
        """None if any finding blocks the publish."""
        return None if with_severity(self.findings, Severity.ERROR) else self.cells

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
    if errors := document_errors(document, state):
        return Assessment(document, diff(state.document, document), errors, None)
    database = Database(state.catalogue)
    return assess_migration(plan_migration(state, document, database, restores), database, with_access=with_access)


def document_errors(document: Document, state: ModelState) -> list[Finding]:
    """What stands against even planning a migration."""
    return validate(document) or [*check_identities(document, state), *check_defaults(document)]


def check_cells(migration: Migration, cells: Cells) -> Iterator[Finding]:
    """The checks that count records one by one. They must read no more than `cells.subsets` where those are set."""
    yield from check_values(migration, cells)
    yield from check_first_values(migration, cells)


def assess_migration(
    migration: Migration,
    database: Database,
    *,
    with_access: bool = False,
    own_cells: Cells | None = None,
    cells_checked: Collection[str] = (),
    constraints_kept: Collection[str] = (),
    columns_counted: Collection[str] = (),
) -> Assessment:
    """An online publish does some checks itself, and some advice is then left out.

    It passes cells for which it has run `plan_creations`, the uids of the entities for which it has run `check_cells`,
    those of the entities that it holds to their constraints, and the tables whose removed columns it has counted.
    """
    state, document = migration.state, migration.layout.scope.document
    changes = diff(state.document, document)
    unchecked = replace(migration, tables={uid: it for uid, it in migration.tables.items() if uid not in cells_checked})
    cells, comparison = own_cells or Cells(migration), Comparison(migration)
    access, automations = [], revisions(migration)
    findings = list(check_tables(migration, database))
    created = [] if findings or own_cells else plan_creations(migration, cells)
    if not (findings := findings or list(check_row_sizes(migration, cells))):
        findings = [
            *created,
            *check_removals(migration, columns_counted),
            *check_cells(unchecked, cells),
            *check_constraints(migration, cells, constraints_kept),
            *check_on_save(migration),
        ]
        findings += [] if own_cells else check_conditions(automations, migration, cells)
        findings += check_returning_values(migration, cells)
        findings += check_widening(comparison, cells)
        findings += check_moved_values(comparison, cells)
        access = access_effects(comparison, cells) if with_access else []
    advice = [*check_design(document, state), *check_inference(comparison), *check_group_names(document)]
    advice += [*check_presentation(document, state), *check_possible_loops(automations)]
    advice += check_leaks(automations, comparison)
    findings += check_sending(automations)
    return Assessment(
        document, changes, [*findings, *check_history(document, state), *advice], migration, tuple(access), cells
    )


def review(snapshot: Snapshot) -> Review:
    """Whatever is wrong with the text is a finding. Raises only for an unknown baseline or an oversized text."""

    def read(state: ModelState) -> Review:
        try:
            source = read_snapshot(snapshot, state)
        except ModelInvalidError as error:
            return Review(has_changes=True, valid=False, findings=error.findings)
        return _review(source, snapshot.baseline_version_id, state, text=snapshot.candidate_yaml)

    return read_consistently(read)


def review_restore(version_id: UUID, *, baseline_version_id: UUID | None) -> Review:
    """What restoring a version would do. The findings' lines are those of its text."""
    version = get_version(version_id)
    source = read_yaml(version.content)
    return read_consistently(lambda state: _review(source, baseline_version_id, state, version.number))


def _review(
    source: Source, baseline_version_id: UUID | None, state: ModelState, restores: int | None = None, text: str = ""
) -> Review:
    baseline, document = state.document_of(baseline_version_id), source.document
    try:
        require_current(baseline_version_id, state)
    except StaleBaselineError as error:
        stale = Finding(id=error.code, code=error.code, message=error.message)
        assessment = Assessment(document, diff(baseline, document), [stale, *validate(document)], None)
    else:
        assessment = assess(document, state, restores, with_access=True)
    samples, of_samples = review_samples(text, document, assessment.sound_cells)
    before = {entity.uid: entity for entity in baseline.entities}
    findings = [*source.locate(assessment.findings), *of_samples]
    return Review(
        has_changes=assessment.has_changes or bool(samples and samples.count),
        valid=not with_severity(findings, Severity.ERROR),
        changes=tuple(assessment.changes),
        previews=tuple(entity for entity in document.entities if entity != before.get(entity.uid)),
        findings=tuple(sorted(findings, key=lambda finding: list(Severity).index(finding.severity))),
        access=assessment.access,
        samples=samples,
    )
