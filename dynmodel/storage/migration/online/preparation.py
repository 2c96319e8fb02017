"""The tables of one online migration, from the first copy to the switch. All of it is in the publish's transaction."""

from collections.abc import Sequence
from dataclasses import replace

from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.creating.entity_fills import plan_fills
from dynmodel.storage.migration.creating.writing import publish_records
from dynmodel.storage.migration.ddl import run_migration
from dynmodel.storage.migration.online.blueprints import future_blueprints
from dynmodel.storage.migration.online.foreign_keys import Unchecked, add_foreign_keys
from dynmodel.storage.migration.online.mirrors import Mirror, among, moving_horizon
from dynmodel.storage.migration.online.new_tables import NewTable
from dynmodel.storage.migration.online.replacements import Replacement
from dynmodel.storage.migration.online.tracing import Hop, OnlineScope
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.migration.progress import report
from dynmodel.storage.migration.sql import execute, quote

_NEIGHBOURS = """
    SELECT DISTINCT unnest(ARRAY[conrelid, confrelid])::regclass::text FROM pg_constraint
    WHERE contype = 'f' AND ARRAY[conrelid, confrelid] && %s::regclass[]::oid[]
"""


class StartOverError(Exception):
    """A write made meanwhile has overturned something that was decided for all rows."""


class Preparation:
    """Once it is made, this connection reads the mirrors in place of the live tables, until `end_mirroring`."""

    def __init__(self, migration: Migration, scope: OnlineScope) -> None:
        self.migration, self._scope = migration, scope
        # Compiling the many small statements would take longer than running them.
        execute("SET LOCAL jit = off")
        _hold_off_maintenance([quote(table) for table in sorted(scope.reads)])
        blueprints = future_blueprints(migration, scope.steps | scope.receivers)
        self._mirrors: dict[str, Mirror] = {}
        with moving_horizon():
            for table in scope.reads:
                report("checking")
                self._mirrors[table] = Mirror(table, scope.linking_columns(table))
        self._replacements = [
            Replacement(uid, step, self._mirrors[step.after.name], blueprints) for uid, step in scope.steps.items()
        ]
        self._new_tables = {uid: NewTable(uid, step, blueprints) for uid, step in scope.receivers.items()}
        self._prepared: list[Replacement | NewTable] = [*self._replacements, *self._new_tables.values()]
        #: Those from whose rows something is made.
        self._sources = {table: self._mirrors[table] for table in scope.sources}

    def build(self, cells: Cells) -> None:
        """`cells` hold the records to create. Afterwards they cover only the stale rows."""
        for each in self._replacements:
            each.build(cells)
        self._write_records(cells)
        for table in self._new_tables.values():
            table.add_indexes()
        self._forget_records(cells)
        cells.subsets.update({table: mirror.subset for table, mirror in self._sources.items()})
        live = [mirror.live for mirror in self._mirrors.values()]
        _hold_off_maintenance([name for (name,) in execute(_NEIGHBOURS, [live])])

    def look(self) -> int | None:
        """Copies the stale rows as they were, and counts them. `advance` is then due. None if nothing was written."""
        with moving_horizon():
            changed = {table for table, mirror in self._mirrors.items() if mirror.look()}
        if not changed:
            return None
        for table in changed & self._scope.directories.keys():
            if execute(f"{self._mirrors[table].changed_in(self._scope.directories[table])} LIMIT 1"):
                raise StartOverError(f"The names of the records in {table} have changed.")
        self._mark_dependents(changed)
        total = 0
        for mirror in self._sources.values():
            mirror.mark_stale(f"SELECT id FROM {mirror.changes}")
            mirror.copy_stale_rows()
            total += execute(f"SELECT count(*) FROM {mirror.stale}")[0][0]
        return total

    def _mark_dependents(self, changed: set[str]) -> None:
        mirrors, reads, hops = self._mirrors, self._scope.reads, self._scope.hops
        sources = changed & {hop.far for hop in hops}
        grown = {table for table in sources if mirrors[table].mark_stale(mirrors[table].changed_in(reads[table]))}
        for _ in range(self._scope.depth):
            grown = {hop.near for hop in hops if hop.far in grown and mirrors[hop.near].mark_stale(self._across(hop))}

    def _across(self, hop: Hop) -> str:
        """A query for the rows that link, or did link, with a stale one."""
        near, far, column = self._mirrors[hop.near], self._mirrors[hop.far], quote(hop.column)
        if not hop.is_reverse:
            return f"SELECT id FROM {near.name} WHERE {among(far.stale, column)}"
        return (
            f"SELECT {column} FROM {far.name} WHERE {among(far.stale)} "
            f"UNION SELECT {column} FROM {far.changes} JOIN {far.stale} USING (id)"
        )

    def advance(self, cells: Cells) -> None:
        """Brings the mirrors, and with them the stale rows, to the moment of the last look."""
        for plan in plan_fills(self.migration, cells.fills):
            assert plan.source is not None
            self._new_tables[plan.entity.uid].take_back(plan.source)
        self._forget_records(cells)
        for mirror in self._mirrors.values():
            mirror.advance()
        for mirror in self._sources.values():
            mirror.copy_stale_rows()
        if any(each.narrows_a_format() for each in self._replacements):
            raise StartOverError("A text has shown which format its column is in.")

    def refresh(self, cells: Cells) -> Layout:
        """Writes what comes of the stale rows. In the layout that it returns, a prepared table has just that."""
        for replacement in self._replacements:
            replacement.refresh(cells)
        self._write_records(cells)
        for uid, table in self._new_tables.items():
            table.copy_records_after(cells.pending.receiver(uid).base)
        catalogue = self.migration.catalogue
        fresh = {each.uid: each.table.model_copy(update={"name": each.refreshed}) for each in self._prepared}
        return Layout(self.migration.layout.scope, catalogue.model_copy(update={"tables": catalogue.tables | fresh}))

    def _write_records(self, cells: Cells) -> None:
        if cells.pending.changed():
            publish_records(cells.pending)

    def _forget_records(self, cells: Cells) -> None:
        """The tables say where to go on, since a switch that gives way takes their last records with it."""
        if self._new_tables:
            cells.pending.continue_after({uid: table.last_id() for uid, table in self._new_tables.items()})

    def stop_outside_writers(self) -> None:
        """Raw SQL does not take the writers' lock."""
        execute(f"LOCK TABLE {', '.join(mirror.live for mirror in self._mirrors.values())} IN SHARE MODE")

    def end_mirroring(self) -> None:
        """After the last look, with the writers shut out."""
        for mirror in self._mirrors.values():
            mirror.drop()
        for table in self._new_tables.values():
            table.take_back_unused_names(self.migration, {each.uid: each.table for each in self._prepared})

    def finished_cells(self, migration: Migration) -> Cells:
        """For the last review. They know the prepared tables, and how many records were created."""
        cells = Cells(migration)
        cells.ready = {each.uid: each.table for each in self._prepared}
        cells.pending.receivers = {uid: table.as_receiver() for uid, table in self._new_tables.items()}
        return cells

    def switch(self, migration: Migration) -> list[Unchecked]:
        """Puts the replacements in place, and runs the rest of `migration`, which is the plan as of now."""
        remaining = {
            each.uid: each.remaining_step(migration.tables.get(each.uid, each.step)) for each in self._prepared
        }
        unchecked: list[Unchecked] = []

        def replace_tables() -> None:
            for each in self._replacements:
                unchecked.extend(each.switch())

        rest = replace(migration, tables=migration.tables | remaining)
        run_migration(rest, Cells(migration), once_staged=replace_tables)
        for each in self._prepared:
            unchecked += add_foreign_keys(each.uid, each.unlinked_storage(), migration.catalogue)
        return unchecked


def _hold_off_maintenance(tables: Sequence[str]) -> None:
    """Stops no read and no write. Autovacuum yields only after a second, which is longer than a switch waits."""
    if tables:
        execute(f"LOCK TABLE {', '.join(tables)} IN SHARE UPDATE EXCLUSIVE MODE")
