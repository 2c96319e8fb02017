"""Loads an import's rows on PostgreSQL before writers are shut out. Nobody else can see its new tables anyway."""

from collections.abc import Callable, Collection
from dataclasses import replace
from time import sleep
from typing import TypeVar
from uuid import UUID, uuid4

from django.db import OperationalError, connection, transaction

from dynmodel.errors import is_lock_failure
from dynmodel.publishing.online import MAX_SWITCH_TRIES, SWITCH_PAUSE_SECONDS, SWITCH_WAIT_SECONDS, Gate
from dynmodel.records.rules.lock_plans import lock_plan
from dynmodel.records.rules.locked import parent_links
from dynmodel.review.assessment import Assessment, assess_migration, document_errors, require_current
from dynmodel.review.tables import check_tables
from dynmodel.schema import Document
from dynmodel.storage import locks
from dynmodel.storage.classes.building import build_classes
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.ddl import run_migration
from dynmodel.storage.migration.online.foreign_keys import Unchecked, validate_foreign_keys
from dynmodel.storage.migration.online.loaded_tables import LoadedTables
from dynmodel.storage.migration.online.mirrors import may_make_temporary_tables
from dynmodel.storage.migration.online.scope import large_entities, online_scope
from dynmodel.storage.migration.planning import Migration, plan_migration
from dynmodel.storage.migration.progress import report
from dynmodel.storage.state import ModelState

T = TypeVar("T")


def publish_loading_ahead(
    document: Document,
    baseline: UUID | None,
    loaded: Collection[str],
    load: Callable[[ModelState, ModelState], None],
    require_consent: Gate,
    finish: Callable[[ModelState, Assessment], T],
) -> T | None:
    """None if the rows must be loaded under the lock, and nothing was done. `loaded` has the uids of their entities."""
    if connection.vendor != "postgresql" or connection.in_atomic_block or not may_make_temporary_tables():
        return None
    report("waiting")
    with locks.taking_turn() as state:
        require_current(baseline, state)
        report("checking")
        if document_errors(document, state):
            return None
        # It remembers which tables there were, so that a later plan names the new ones alike.
        database = Database(state.catalogue)
        migration = plan_migration(state, document, database)
        if any(check_tables(migration, database)) or not _leaves_alone(migration, loaded):
            return None
        require_consent(assess_migration(migration, database).findings)
        future = ModelState(uuid4(), None, state.number + 1, migration.layout, build_classes(migration.layout))
        if _locks_live_records(future, state, loaded):
            return None
        tables = LoadedTables(migration)
        load(state, future)
        tables.complete()
        assessment, unchecked = _switch(migration, database, tables, require_consent)
        outcome = finish(state, assessment)
    validate_foreign_keys(unchecked)
    return outcome


def _leaves_alone(migration: Migration, loaded: Collection[str]) -> bool:
    """Whether the load writes only to new tables, and can read only live ones that stay as they are.

    A change to a large table has a preparation of its own, which is worth more.
    """
    live, document = migration.state.catalogue, migration.layout.scope.document
    if migration.receiving or any(uid in live.tables for uid in loaded):
        return False
    links = [{entity.name, str(each.to)} for entity in document.entities for each in entity.attributes if each.to]
    names = {entity.name for entity in document.entities}
    reached = {entity.name for entity in document.entities if entity.uid not in live.tables}
    while more := {name for ends in links if ends & reached for name in ends} & names - reached:
        reached |= more
    if any(step.before and step.entity and step.entity.name in reached for step in migration.tables.values()):
        return False
    return online_scope(migration, large_entities(live)) is None


def _locks_live_records(future: ModelState, live: ModelState, loaded: Collection[str]) -> bool:
    """Their writers would wait for the load, and its switch for them."""
    for entity_class in filter(None, map(future.class_with, loaded)):
        names = [str(path[-1].leads_to) for path in lock_plan(future, entity_class)]
        names += [str(link.attribute.to) for link in parent_links(future, entity_class)]
        if any(name not in future.classes or live.class_with(future.classes[name].entity.uid) for name in names):
            return True
    return False


def _switch(
    first: Migration, database: Database, tables: LoadedTables, require_consent: Gate
) -> tuple[Assessment, list[Unchecked]]:
    """Returns with the writers shut out. They have gone on since the review, so that is done again."""
    for tries_left in reversed(range(MAX_SWITCH_TRIES)):
        report("switching")
        try:
            with transaction.atomic():
                locks.shut_out_writers(SWITCH_WAIT_SECONDS if tries_left else None)
                migration = plan_migration(first.state, first.layout.scope.document, database)
                assessment = assess_migration(migration, database)
                require_consent(assessment.findings)
                assert assessment.cells is not None
                assert all(migration.tables[uid].after == step.after for uid, step in tables.steps.items())
                rest = {uid: step for uid, step in migration.tables.items() if uid not in tables.steps}
                run_migration(replace(migration, tables=rest), assessment.cells)
                return assessment, tables.link_to_live_tables()
        except OperationalError as error:
            if not (tries_left and is_lock_failure(error)):
                raise
            sleep(SWITCH_PAUSE_SECONDS)
    raise AssertionError
