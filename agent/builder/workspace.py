"""The document that a run works on, and what the run may learn about the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from uuid import UUID

from agent.builder.impact import step_impacts
from agent.builder.models import BuilderRun
from agent.builder.planners.interface import Proposal, RequestContext
from agent.builder.service_types import StepImpact
from agent.builder.undo.past import EditorState, Past, read_past
from dynmodel.errors import StaleBaselineError
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.lookups import distinct_texts
from dynmodel.review.assessment import assess, read_snapshot, require_current
from dynmodel.review.creations import CREATED
from dynmodel.review.sample_records.checks import SAMPLES_CLASH, check_samples
from dynmodel.review.sample_records.preview import SamplePreview, preview
from dynmodel.schema import Document, Finding, Operation, OperationError, Severity, apply_operations, validate
from dynmodel.schema.document import Attribute, Entity
from dynmodel.schema.findings import with_severity
from dynmodel.schema.operations import require_plain_meaning
from dynmodel.schema.operations.enumerating import with_texts, without_suggestions
from dynmodel.schema.sample_records.marker import samples_named
from dynmodel.schema.sample_records.reading import read_samples
from dynmodel.schema.sample_records.tables import SampleTable, replacing
from dynmodel.schema.uids import assign_uids
from dynmodel.storage.models import SampleSet
from dynmodel.storage.state import ModelState, current_state, read_consistently


@dataclass(frozen=True)
class DryRun:
    #: Why the operations cannot be used. Errors that the document had already are not held against them.
    problems: list[str]
    changes_anything: bool = False
    #: What they would do to the rows, in counts and never in values.
    warnings: Sequence[str] = ()
    impacts: Sequence[StepImpact] = ()
    #: Those warnings that the operations bring, and that would block a publish.
    row_problems: Sequence[str] = ()
    #: If the plan has sample records: all that a publish would add.
    samples: Sequence[SamplePreview] = ()


def is_fault_of_plan(finding: Finding) -> bool:
    """Whether it blocks a publish, and neither the records nor the tables are the cause."""
    return finding.severity is Severity.ERROR and finding.rows is None and finding.code != "TABLE_CHANGED_OUTSIDE"


class Workspace:
    def __init__(self, run_id: UUID) -> None:
        self.run = BuilderRun.objects.get(id=run_id)
        self.state = current_state()

    def prepare(self) -> None:
        """Reads the editor's text once, for all later nodes. Raises ModelInvalidError if it is not a document."""
        snapshot = self.run.editor_snapshot
        document = read_snapshot(snapshot, self.state).document if snapshot else self._baseline
        self.save(document=document.as_json())

    def save(self, **values: object) -> None:
        BuilderRun.objects.filter(id=self.run.id).update(**values)

    @cached_property
    def document(self) -> Document:
        return Document.model_validate(self.run.document)

    @cached_property
    def _baseline(self) -> Document:
        return self.state.document_of(self.run.baseline_version_id)

    def with_uids(self, document: Document) -> Document:
        return assign_uids(document, self._baseline, self.state.catalogue.uids(), are_new=True)

    def new_errors(self, result: Document) -> list[str]:
        known = {finding.id for finding in validate(self.document)}
        return [finding.message for finding in validate(result) if finding.id not in known]

    @cached_property
    def past(self) -> Past:
        present = EditorState(self.document, samples_named(self.run.editor_yaml or ""))
        texts = RequestContext.model_validate(self.run.context).earlier_texts
        return read_past(present, self.run.baseline_version_id, texts, self.state)

    def waiting_samples(self, document: Document) -> tuple[SampleTable, ...]:
        """The sample records that the editor's text names, in the names of `document`."""
        found = SampleSet.named_in(self.run.editor_yaml or "")
        return found.tables_in(document) if found else ()

    def try_plan(self, proposal: Proposal) -> DryRun:
        """Its operations, and then the sample records. Those that wait already are not held against it."""
        found = self.dry_run(proposal.operations)
        if found.problems or not (proposal.samples or self.waiting_samples(self.document)):
            return found
        result = self.with_uids(apply_operations(self.document, self.completed(proposal.operations)))
        if validate(result):
            return DryRun(["Sample records need a model with no errors."]) if proposal.samples else found
        waiting = self.waiting_samples(result)
        samples = read_samples(tables := replacing(waiting, proposal.samples), result)

        def check(state: ModelState) -> list[Finding]:
            is_current = state.version_id == self.run.baseline_version_id and not samples.problems
            return check_samples(samples, assess(result, state).sound_cells if is_current else None)

        findings = read_consistently(check)
        found = replace(found, warnings=[*found.warnings, *(each.message for each in findings)])
        if not proposal.samples:
            return found
        if problems := [each.message for each in findings if each.code != SAMPLES_CLASH]:
            return DryRun([without_suggestions(each, proposal.operations) for each in problems])
        return replace(
            found,
            changes_anything=found.changes_anything or tables != waiting,
            row_problems=[*found.row_problems, *(each.message for each in findings)],
            samples=preview(samples, result),
        )

    def completed(self, operations: Sequence[Operation]) -> Sequence[Operation]:
        """With what they need from the records, which must stay out of the plan. Raises OperationError."""
        return with_texts(self.document, operations, distinct_texts)

    def dry_run(self, operations: Sequence[Operation]) -> DryRun:
        """Uses the very functions that will carry the plan out."""
        found = self._dry_run(operations)
        return replace(found, problems=[without_suggestions(each, operations) for each in found.problems])

    def _dry_run(self, operations: Sequence[Operation]) -> DryRun:
        try:
            operations = self.completed(operations)
            result = self.with_uids(apply_operations(self.document, operations))
            require_plain_meaning(self._baseline, result)
        except OperationError as error:
            return DryRun([error.message])
        if problems := self.new_errors(result):
            return DryRun(problems)
        findings, known = read_consistently(lambda state: self._findings(result, state))
        new = [each for each in findings if (each.id, each.rows) not in known]
        errors = with_severity(new, Severity.ERROR)
        if problems := [each.message for each in errors if is_fault_of_plan(each)]:
            return DryRun(problems)
        warnings = [each.message for each in findings if each.severity is not Severity.ADVICE or each.code in CREATED]
        try:
            require_current(self.run.baseline_version_id, self.state)
        except StaleBaselineError as error:
            return DryRun([], result != self.document, [error.message], step_impacts(self.document, operations, ()))
        impacts = step_impacts(self.document, operations, new)
        return DryRun([], result != self.document, warnings, impacts, [each.message for each in errors if each.rows])

    def _findings(self, result: Document, state: ModelState) -> tuple[list[Finding], set[tuple[str, int | None]]]:
        """The result's findings, and the id and count of each that the editor had without the plan."""
        if state.version_id != self.run.baseline_version_id:
            return [], set()
        findings = assess(result, state).findings
        before = assess(self.document, state).findings if findings and self.document != state.document else []
        return findings, {(each.id, each.rows) for each in before}

    def record_counts(self, entities: Sequence[Entity]) -> dict[str, int]:
        """By the entity's name in the document. An entity that is not published has no entry."""
        classes = {each.name: self.state.class_with(each.uid) for each in entities}
        access = Access(unrestricted(), self.state)
        return {name: access.rows(each).count() for name, each in classes.items() if each}

    def distinct_values(self, entity: Entity, attribute: Attribute, limit: int) -> list[str]:
        return distinct_texts(entity, attribute, limit)
