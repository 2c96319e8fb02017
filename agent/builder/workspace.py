"""The document that a run works on, and what the run may learn about the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from agent.builder.impact import step_impacts
from agent.builder.models import BuilderRun
from agent.builder.service_types import StepImpact
from dynmodel.errors import StaleBaselineError
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.lookups import commonest_values
from dynmodel.review.assessment import assess, read_snapshot, require_current
from dynmodel.schema import Document, Finding, Operation, OperationError, Severity, apply_operations, validate
from dynmodel.schema.document import Attribute, Entity
from dynmodel.schema.findings import with_severity
from dynmodel.schema.operations import require_plain_meaning
from dynmodel.schema.uids import assign_uids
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

    def dry_run(self, operations: Sequence[Operation]) -> DryRun:
        """Uses the very functions that will carry the plan out."""
        try:
            result = self.with_uids(apply_operations(self.document, operations))
            require_plain_meaning(self._baseline, result)
        except OperationError as error:
            return DryRun([error.message])
        if problems := self.new_errors(result):
            return DryRun(problems)
        findings, known = read_consistently(lambda state: self._findings(result, state))
        new = [each for each in findings if (each.id, each.rows) not in known]
        errors = with_severity(new, Severity.ERROR)
        if problems := [each.message for each in errors if each.rows is None and each.code != "TABLE_CHANGED_OUTSIDE"]:
            return DryRun(problems)
        warnings = [finding.message for finding in findings if finding.severity is not Severity.ADVICE]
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
        """The commonest values as text, commonest first."""

        def read(state: ModelState) -> list[str]:
            for entity_class in state.classes.values():
                for each in entity_class.fields.values():
                    if (entity_class.entity.uid, each.attribute.uid) == (entity.uid, attribute.uid):
                        values = commonest_values(Access(unrestricted(), state), entity_class, each, limit)
                        return [str(each.rules.dump(value)) for value in values]
            return []

        return read_consistently(read)
