"""Publishes a proposal, perhaps edited, and loads its rows in the same transaction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

from dynmodel.errors import InvalidArgumentError, PermissionDeniedError
from dynmodel.publishing import ConfirmationRequiredError, publish
from dynmodel.publishing.consent import Consent, unconfirmed
from dynmodel.publishing.jobs import running_job
from dynmodel.records.access import Access
from dynmodel.records.automations.triggering import triggering
from dynmodel.records.transactions import write_transaction
from dynmodel.schema import Severity, Snapshot
from dynmodel.schema.findings import FindingsError, with_severity
from dynmodel.schema.names import counted
from dynmodel.storage.state import ModelState
from dynmodel.transfer.loading.bad_rows import BadRowsError
from dynmodel.transfer.loading.loader import Loaded, load_sources
from dynmodel.transfer.options import Options
from dynmodel.transfer.plan import Proposal, Question, SourcePlan
from dynmodel.transfer.progress import Report, unreported
from dynmodel.transfer.sources import SourceFile, read_files
from dynmodel.transfer.sources.table import Table


class Applied(Loaded):
    version_id: UUID | None


class OpenQuestionsError(InvalidArgumentError):
    def __init__(self, questions: Sequence[Question]) -> None:
        fields: dict[str, list[str]] = {}
        for each in questions:
            fields.setdefault(each.option, []).append(each.message)
        first = questions[0]
        super().__init__(f"{first.message} Set {first.option} to {' or '.join(first.choices)}.", fields=fields)
        self.questions = questions


class TablesLeftOutError(FindingsError):
    code = ConfirmationRequiredError.code
    preamble = "This leaves a table out, so it must be confirmed."


class TooManyBadRowsError(BadRowsError):
    """More rows would be skipped than the caller has accepted."""

    def __init__(self, loaded: Loaded) -> None:
        self.count, self.cells = loaded.skipped, loaded.bad_rows
        self.summary = f"{counted(self.count, 'row')} would be skipped, which is too many, so nothing was changed."
        InvalidArgumentError.__init__(self, f"{self.summary} {self.cells[0]}")


def apply_proposal(
    proposal: Proposal,
    files: Sequence[SourceFile],
    options: Options,
    *,
    snapshot: Snapshot | None = None,
    author: Any = None,
    confirm: Consent = False,
    skip_bad_rows: bool = False,
    max_bad_rows: int | None = None,
    fire_automations: bool = False,
    report: Report = unreported,
) -> Applied:
    """Raises BadRowsError, OpenQuestionsError, PermissionDeniedError, or as `publish` does. Nothing has then changed.

    `max_bad_rows` is the most rows that `skip_bad_rows` may skip.
    """
    if questions := [each for each in proposal.questions if not each.is_answered_by(options)]:
        raise OpenQuestionsError(questions)
    if lost := unconfirmed(with_severity(proposal.findings, Severity.CONFIRM), confirm):
        raise TablesLeftOutError(lost)
    tables, results = read_files(files, options).tables, []
    if len(tables) != len(proposal.sources) or not all(map(_matches, proposal.sources, tables)):
        raise InvalidArgumentError("The files have changed since they were first read. Import them again.")

    def load(before: ModelState, after: ModelState) -> None:
        with write_transaction(author, "import", state=after) as write:
            _require_access(proposal, before, write.access)
            loading = replace(write, fires_automations=fire_automations)
            with triggering(loading):
                loaded = load_sources(proposal.sources, tables, loading, options, skip_bad_rows, report)
        if max_bad_rows is not None and loaded.skipped > max_bad_rows:
            raise TooManyBadRowsError(loaded)
        results.append(loaded)

    # An automation may write to any entity.
    uids = [] if fire_automations else [source.uid for source in proposal.sources]
    with running_job("import", author):
        publication = publish(snapshot or proposal.snapshot, author=author, confirm=confirm, then=load, loaded=uids)
    return Applied(version_id=publication.version_id, **dict(results[0]))


def _matches(source: SourcePlan, table: Table) -> bool:
    return all(table.headers[each.position : each.position + 1] == [each.header] for each in source.columns)


def _require_access(proposal: Proposal, before: ModelState, access: Access) -> None:
    """Whoever creates an entity gives it its first rows. One that was live already is written to like any other."""
    for source in proposal.sources:
        entity_class = access.state.class_with(source.uid)
        if entity_class is None or before.class_with(source.uid) is None:
            continue
        uids = {source.many_uid, *(each.uid for each in source.columns), *(each.uid for each in source.links)}
        fields = [each for each in entity_class.fields.values() if each.attribute.uid in uids]
        is_editable = all(access.may_edit(each) or each.attribute.formula or each.attribute.on_save for each in fields)
        if not access.may("add", entity_class.entity) or not is_editable:
            raise PermissionDeniedError(f"None of your groups may add these records to {entity_class.entity.name}.")
