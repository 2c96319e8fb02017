import logging
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.contrib.auth.models import Group
from django.db import DatabaseError, transaction

from dynmodel.publishing.consent import Consent, unconfirmed
from dynmodel.publishing.jobs import last_chance_to_cancel, running_job
from dynmodel.publishing.loading_ahead import publish_loading_ahead
from dynmodel.publishing.online import publish_online
from dynmodel.publishing.sample_records import add_waiting_samples
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.transactions import write_transaction
from dynmodel.review.access.widening import ACCESS_WIDENS
from dynmodel.review.assessment import Assessment, assess, read_snapshot, require_current
from dynmodel.review.automations.sending import SENDS_DATA_OUT
from dynmodel.review.sample_records.preview import AddedSamples
from dynmodel.schema import Finding, ModelInvalidError, Severity, Snapshot
from dynmodel.schema.findings import FindingsError, with_severity
from dynmodel.schema.groups import groups_named
from dynmodel.schema.yaml_reader import Source, read_yaml
from dynmodel.signals import model_published
from dynmodel.storage.locks import changing_tables
from dynmodel.storage.migration.creating.pending import PendingRecords
from dynmodel.storage.migration.ddl import run_migration
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.migration.progress import report
from dynmodel.storage.models import ActiveModel, Version
from dynmodel.storage.state import ModelState, current_state, get_version, remember

logger = logging.getLogger(__name__)

#: Gets the state before a publish and the state after it.
Sequel = Callable[[ModelState, ModelState], None]


class ConfirmationRequiredError(FindingsError):
    code = "CONFIRMATION_REQUIRED"
    preamble = "This changes existing data, so it must be confirmed."

    def __init__(self, findings: Sequence[Finding]) -> None:
        if all(each.code == ACCESS_WIDENS for each in findings):
            self.preamble = "This widens access, so it must be confirmed."
        elif all(each.code == SENDS_DATA_OUT for each in findings):
            self.preamble = "This sends data out, so it must be confirmed."
        super().__init__(findings)


@dataclass(frozen=True, kw_only=True)
class Publication:
    #: The live version afterwards. None only if an empty model was published on an empty installation.
    version_id: uuid.UUID | None
    #: False if the document was live already, so that nothing was done.
    changed: bool
    #: The sample records that the text names. They are added even if the document was live already.
    samples: AddedSamples | None = None


def publish(
    snapshot: Snapshot,
    *,
    author: Any = None,
    confirm: Consent = False,
    then: Sequel | None = None,
    loaded: Collection[str] = (),
) -> Publication:
    """All of it happens or none: the tables, the version and the running classes change together.

    `confirm` holds the ids of the findings that the caller accepts, or is True for all of them. A Confirmation in
    place of an id accepts only so many records. `then` runs in the same transaction, even if nothing changes, and
    undoes the publish by raising. Raises StaleBaselineError, ModelInvalidError, ConfirmationRequiredError or BusyError.

    If all that `then` does is load the entities whose uids are in `loaded`, it may run first, while others still write.
    """
    # A long text is read before the lock is taken, so that writers do not wait for it.
    state = current_state()
    require_current(snapshot.baseline_version_id, state)
    source = read_snapshot(snapshot, state)
    return _publish(source, snapshot.baseline_version_id, author, confirm, None, then, loaded, snapshot.candidate_yaml)


def restore(
    version_id: uuid.UUID,
    *,
    baseline_version_id: uuid.UUID | None,
    author: Any = None,
    confirm: Consent = False,
) -> Publication:
    """Publishes an earlier version as a new one, and gives each value that has not been written since its old state.

    Raises as `publish` does, or NotFoundError.
    """
    version = get_version(version_id)
    return _publish(read_yaml(version.content), baseline_version_id, author, confirm, version.number)


def _publish(
    source: Source,
    baseline: uuid.UUID | None,
    author: Any,
    confirm: Consent,
    restores: int | None = None,
    then: Sequel | None = None,
    loaded: Collection[str] = (),
    text: str = "",
) -> Publication:
    def require_consent(findings: list[Finding]) -> None:
        _require_consent(source.locate(findings), confirm)

    def finish(state: ModelState, assessment: Assessment, then: Sequel | None = then) -> Publication:
        after = state
        if assessment.has_changes:
            assert assessment.migration is not None
            assert assessment.cells is not None
            after = _activate(assessment, assessment.migration, author)
            _log_created(assessment.cells.pending, after, author)
        if then:
            then(state, after)
        samples = add_waiting_samples(text, author, state, after)
        last_chance_to_cancel()
        return Publication(version_id=after.version_id, changed=assessment.has_changes, samples=samples)

    try:
        with running_job("restore" if restores else "publish", author):
            if then and loaded:
                rest = partial(finish, then=None)
                if publication := publish_loading_ahead(source.document, baseline, loaded, then, require_consent, rest):
                    return publication
            if publication := publish_online(source.document, baseline, restores, confirm, require_consent, finish):
                return publication
            with _locks() as state:
                require_current(baseline, state)
                assessment = assess(source.document, state, restores)
                require_consent(assessment.findings)
                if assessment.has_changes:
                    assert assessment.migration is not None
                    assert assessment.cells is not None
                    run_migration(assessment.migration, assessment.cells)
                return finish(state, assessment)
    except DatabaseError as error:
        raise database_refusal(error) from error


@contextmanager
def _locks() -> Iterator[ModelState]:
    report("waiting")
    with changing_tables() as state:
        report("checking")
        yield state


def database_refusal(error: DatabaseError) -> ModelInvalidError:
    logger.error("The database refused to change the tables", exc_info=error)
    cause = str(error).partition("\n")[0]
    message = f"The database refused the change, and everything is as it was: {cause}"
    # PostgreSQL's hint is translated, but the name of the setting is not.
    if "max_locks_per_transaction" in str(error):
        message += (
            ". It changes more tables than PostgreSQL can lock at once. Raise `max_locks_per_transaction` in "
            "PostgreSQL's settings and restart it, or make the change in several smaller parts."
        )
    return ModelInvalidError([Finding(id="DATABASE_REFUSED", code="DATABASE_REFUSED", message=message)])


def _require_consent(findings: list[Finding], confirm: Consent) -> None:
    if errors := with_severity(findings, Severity.ERROR):
        raise ModelInvalidError(errors)
    if questions := unconfirmed(with_severity(findings, Severity.CONFIRM), confirm):
        raise ConfirmationRequiredError(questions)


def _activate(assessment: Assessment, migration: Migration, author: Any) -> ModelState:
    document = assessment.document
    groups = groups_named(document.entities, document.reports)
    Group.objects.bulk_create([Group(name=name) for name in sorted(groups)], ignore_conflicts=True)
    version = Version.objects.create(
        number=migration.state.number + 1,
        restores=migration.restores,
        author=author,
        author_name=author.get_username() if author else "",
        document={"format": document.format, **document.as_json()},
        changes=[change.model_dump(mode="json") for change in assessment.changes],
    )
    active, _ = ActiveModel.objects.update_or_create(
        defaults={"version": version, "catalogue": migration.catalogue.as_json(), "stamp": uuid.uuid4()}
    )
    # Built before the commit, so that a version whose classes cannot be built never goes live.
    state = ModelState.of(active)
    transaction.on_commit(lambda: remember(state))
    # A receiver's failure is logged. It cannot undo the publish, so it must not make it look failed.
    transaction.on_commit(lambda: model_published.send_robust(Version, version=version))
    return state


def _log_created(pending: PendingRecords, state: ModelState, author: Any) -> None:
    """As one change set, with a load for each entity."""
    if receivers := pending.changed():
        with write_transaction(source="publish", actor=author, state=state) as write:
            for each in receivers.values():
                log = ChangeLog(write, state.classes[each.entity.name])
                log.loaded(each.base + 1, each.base + each.count + each.gaps, each.count)
