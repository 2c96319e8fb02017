"""Publishes a change to large tables while people go on writing, and keeps its review true of their writes."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace
from time import sleep
from typing import Any, TypeVar
from uuid import UUID

from django.db import IntegrityError, OperationalError, ProgrammingError, connection, transaction

from dynmodel.errors import is_lock_failure, is_missing_privilege
from dynmodel.publishing.consent import Consent, unconfirmed
from dynmodel.review.assessment import Assessment, assess_migration, check_cells, document_errors, require_current
from dynmodel.review.constraints import check_own_rules
from dynmodel.review.creations import plan_creations
from dynmodel.review.formats import UNITS_DIFFER
from dynmodel.review.removals import check_removed_columns
from dynmodel.review.tables import check_tables
from dynmodel.schema import Document, Finding, Severity, diff
from dynmodel.schema.findings import with_severity
from dynmodel.storage import locks
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.online.foreign_keys import Unchecked, validate_foreign_keys
from dynmodel.storage.migration.online.preparation import Preparation, StartOverError
from dynmodel.storage.migration.online.scope import large_entities, online_scope
from dynmodel.storage.migration.online.tracing import OnlineScope
from dynmodel.storage.migration.planning import Migration, TableMigration, plan_migration
from dynmodel.storage.migration.progress import report, unreported
from dynmodel.storage.state import ModelState, current_state

logger = logging.getLogger(__name__)

T = TypeVar("T")

#: After so many that writes have overturned, the publish runs under the lock.
MAX_STARTS = 3
#: A switch gives way at once to whatever holds it up, and tries again. Only its last try waits as any publish does.
MAX_SWITCH_TRIES = 30
SWITCH_WAIT_SECONDS = 0.15
SWITCH_PAUSE_SECONDS = 0.5
#: A switch catches up on so many rows while writers wait. With more, it lets them go on and catches up first.
MAX_ROWS_IN_SWITCH = 1000
_MAX_ROUNDS = 5

#: Raises unless the findings let the publish go ahead.
Gate = Callable[[list[Finding]], None]


def publish_online(
    document: Document,
    baseline: UUID | None,
    restores: int | None,
    confirm: Consent,
    require_consent: Gate,
    finish: Callable[[ModelState, Assessment], T],
) -> T | None:
    """None if the change is one for the lock, and nothing was done. `finish` runs once the tables have changed."""
    if connection.in_atomic_block or not (large := large_entities(current_state().catalogue)):
        return None
    for _ in range(MAX_STARTS):
        report("waiting")
        try:
            with locks.taking_turn() as state:
                require_current(baseline, state)
                report("checking")
                if (change := _OnlineChange.planned(document, state, restores, large)) is None:
                    return None
                assessment, unchecked = change.run(confirm, require_consent)
                outcome = finish(state, assessment)
        except StartOverError as error:
            logger.info("An online publish starts over. %s", error)
        except ProgrammingError as error:
            # A change in place needs no right to the linked tables, and often none to make temporary ones.
            if not is_missing_privilege(error):
                raise
            logger.warning("A publish makes writers wait, since its role may not replace the tables: %s", error)
            return None
        else:
            validate_foreign_keys(unchecked)
            return outcome
    logger.warning("Writes have overturned an online publish %d times, so it now makes them wait", MAX_STARTS)
    return None


class _TooFarBehindError(Exception):
    pass


class _OnlineChange:
    @classmethod
    def planned(
        cls, document: Document, state: ModelState, restores: int | None, large: set[str]
    ) -> "_OnlineChange | None":
        """Whatever is wrong with the document or the tables is left for the usual path to say."""
        if document_errors(document, state):
            return None
        database = Database(state.catalogue)
        migration = plan_migration(state, document, database, restores)
        if not (migration.moves_data or diff(state.document, document)):
            return None
        if any(check_tables(migration, database)) or (scope := online_scope(migration, large)) is None:
            return None
        return cls(migration, database, scope)

    def __init__(self, migration: Migration, database: Database, scope: OnlineScope) -> None:
        self._migration, self._database, self._steps = migration, database, scope.steps
        self._prepared, self._sources = {*scope.steps, *scope.receivers}, scope.sources
        self._tables = Preparation(migration, scope)
        self._cells = Cells(migration)

    def run(self, confirm: Consent, require_consent: Gate) -> tuple[Assessment, list[Unchecked]]:
        """Returns with the tables changed and the writers shut out."""
        counted = self._check(self._cells)
        require_consent(counted + self._assess_the_rest(self._migration, self._cells).findings)
        self._tables.build(self._cells)
        counts = _Counts(counted, confirm)
        for tries_left in reversed(range(MAX_SWITCH_TRIES)):
            for _ in range(_MAX_ROUNDS):
                report("switching")
                counts, rows = self._catch_up(counts)
                if rows <= MAX_ROWS_IN_SWITCH // 10:
                    break
            report("switching")
            try:
                with transaction.atomic():
                    return self._switch(counts, require_consent, is_last_try=not tries_left)
            except _TooFarBehindError:
                pass
            except OperationalError as error:
                if not (tries_left and is_lock_failure(error)):
                    raise
                sleep(SWITCH_PAUSE_SECONDS)
        raise AssertionError

    def _check(self, cells: Cells) -> list[Finding]:
        """The findings that count rows one by one. It leaves the records to create in `cells`."""
        created = plan_creations(self._migration, cells) if self._migration.receiving else []
        rows = {name: cells.subsets[name].table if cells.subsets else name for name in self._sources}
        removed = check_removed_columns(self._migration, rows)
        return [*created, *removed, *check_cells(replace(self._migration, tables=self._steps), cells)]

    def _assess_the_rest(
        self, migration: Migration, cells: Cells, constraints_kept: Collection[str] = ()
    ) -> Assessment:
        return assess_migration(
            migration,
            self._database,
            own_cells=cells,
            cells_checked=self._prepared,
            constraints_kept=constraints_kept,
            columns_counted=self._sources,
        )

    def _catch_up(self, counts: "_Counts", limit: int | None = None) -> tuple["_Counts", int]:
        """Also returns how many rows that took."""
        if (rows := self._tables.look()) is None:
            return counts, 0
        if limit is not None and rows > limit:
            raise _TooFarBehindError
        with unreported():
            before = self._check(self._cells.without_pending())
            self._tables.advance(self._cells)
            counts = counts.shifted(before, self._check(self._cells))
            try:
                layout = self._tables.refresh(self._cells)
            except IntegrityError as error:
                raise StartOverError("A record breaks a new constraint.") from error
            _require_no_error(list(check_own_rules(self._migration, self._prepared, layout)))
        return counts, rows

    def _switch(
        self, counts: "_Counts", require_consent: Gate, *, is_last_try: bool
    ) -> tuple[Assessment, list[Unchecked]]:
        locks.shut_out_writers(None if is_last_try else SWITCH_WAIT_SECONDS)
        self._tables.stop_outside_writers()
        self._catch_up(counts, None if is_last_try else MAX_ROWS_IN_SWITCH)
        self._tables.end_mirroring()
        migration = self._plan_again()
        assessment = self._assess_the_rest(migration, self._tables.finished_cells(migration), self._prepared)
        require_consent(assessment.findings)
        unchecked = self._tables.switch(migration)
        locks.limit_waits()
        return assessment, unchecked

    def _plan_again(self) -> Migration:
        """A plan reads the rows too. Only the formats stay as they were chosen, since that takes long."""
        first = self._migration
        chosen = {each.rules.attribute.uid: each for step in self._steps.values() for each in step.attributes}
        again = plan_migration(first.state, first.layout.scope.document, self._database, first.restores, chosen)
        # Any attribute may link to the records that are created.
        settled = (
            again.tables.keys() | first.tables.keys() if first.receiving or again.receiving else self._steps.keys()
        )
        if any(_decisions(again.tables.get(uid)) != _decisions(first.tables.get(uid)) for uid in settled):
            raise StartOverError("The rows call for another plan.")
        return again


class _Counts:
    """The findings that need consent, with their counts as of the mirrors."""

    def __init__(self, findings: list[Finding], confirm: Consent) -> None:
        self._findings, self._confirm = {each.id: each for each in with_severity(findings, Severity.CONFIRM)}, confirm

    def shifted(self, before: list[Finding], after: list[Finding]) -> "_Counts":
        """Takes the findings on the same rows, as they were and as they are.

        Raises StartOverError where the publish may have to be refused. A new start then words that from all the rows.
        """
        _require_no_error(after)
        rows = {key: each.rows or 0 for key, each in self._findings.items()}
        for sign, findings in ((-1, before), (1, after)):
            for each in with_severity(findings, Severity.CONFIRM):
                rows[each.id] = rows.get(each.id, 0) + sign * (each.rows or 0)
        known = {each.id: each for each in (*before, *after)} | self._findings
        now = [known[key].model_copy(update={"rows": count}) for key, count in rows.items() if count > 0]
        # Once the signs differ, that finding counts records that these rows know nothing of.
        is_uncounted = any(each.code == UNITS_DIFFER and each.id not in self._findings for each in after)
        if is_uncounted or unconfirmed(now, self._confirm):
            raise StartOverError("More records are affected than were reviewed.")
        return _Counts(now, self._confirm)


def _require_no_error(findings: list[Finding]) -> None:
    if errors := with_severity(findings, Severity.ERROR):
        raise StartOverError(f"A record now has {errors[0].code}.")


def _decisions(step: TableMigration | None) -> list[Any]:
    return [(each.after, each.fresh, each.computed_after, each.fills_after) for each in step.attributes] if step else []
