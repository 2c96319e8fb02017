"""The table that takes a live one's place. No other connection can see it until the publish commits."""

import secrets
from dataclasses import replace

from dynmodel.storage.catalogue import SOURCE, Column
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.compaction import take_place_of
from dynmodel.storage.migration.dropping import drop_column, drop_table
from dynmodel.storage.migration.generations import move_inline_originals
from dynmodel.storage.migration.notations import narrows
from dynmodel.storage.migration.online.blueprints import Blueprint
from dynmodel.storage.migration.online.foreign_keys import Unchecked
from dynmodel.storage.migration.online.mirrors import Mirror, among, temporary_table
from dynmodel.storage.migration.planning import TableMigration
from dynmodel.storage.migration.progress import report
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.migration.staging import Staging

#: Each with its column, if that is a single one of this table.
_FOREIGN_KEYS = """
    SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(k.oid), convalidated, attname
    FROM pg_constraint k LEFT JOIN pg_attribute
    ON attrelid = conrelid AND conkey = ARRAY[attnum] AND conrelid = %s::regclass
    WHERE contype = 'f' AND %s::regclass IN (conrelid, confrelid)
"""


class Replacement:
    """New originals and new link tables go straight to their own places, where they are as unseen."""

    def __init__(self, uid: str, step: TableMigration, mirror: Mirror, blueprints: dict[str, Blueprint]) -> None:
        assert step.before is not None
        self.uid, self.step, self.mirror, self._before = uid, step, mirror, step.before
        self._name, self._blueprint = f"online_{secrets.token_hex(8)}", blueprints[step.after.name]
        self._fresh_links = [each.fresh.name for each in step.attributes if each.fresh and each.fresh.is_table]
        new_tables = (name for name in step.after.table_names() if name not in step.before.table_names())
        self._companions = {name: blueprints[name] for name in new_tables}
        self._blueprint.create(self._name)
        #: With all the future rows, and with only those of the last `refresh`.
        self.table = step.after.model_copy(update={"name": self._name})
        self.refreshed = temporary_table(f"(LIKE {self._name})")

    def build(self, cells: Cells) -> None:
        """From all the rows of the mirror. Indexes come last, which is much faster than keeping them up."""
        for name, blueprint in self._companions.items():
            blueprint.create(name)
        self._write(cells, self._before.name, self._name)
        statements = self._blueprint.key_statements(self._name, provisional=True)
        statements += [each for name, blueprint in self._companions.items() for each in blueprint.key_statements(name)]
        statements += [f"ANALYZE {quote(name)}" for name in (self._name, *self._fresh_links)]
        if self._new_slots():
            statements.append(f"ANALYZE {quote(str(self.step.after.originals_table))} (slot, id)")
        for statement in statements:
            report("altering", self.step.after.entity)
            execute(statement)

    def narrows_a_format(self) -> bool:
        stale = self._before.model_copy(update={"name": self.mirror.subset.table})
        return any(
            narrows(each.open_ways, each.rules.attribute, stale, each.before.column)
            for each in self.step.attributes
            if each.open_ways and each.before
        )

    def refresh(self, cells: Cells) -> None:
        """Makes all that comes of the stale rows anew. Raises IntegrityError if one of them breaks a constraint."""
        execute(f"DELETE FROM {self._name} WHERE {self.mirror.subset.condition}")
        for links in self._fresh_links:
            execute(f"DELETE FROM {quote(links)} WHERE {among(self.mirror.stale, SOURCE)}")
        if slots := ", ".join(map(str, self._new_slots())):
            originals = quote(str(self.step.after.originals_table))
            execute(f"DELETE FROM {originals} WHERE slot IN ({slots}) AND {self.mirror.subset.condition}")
        execute(f"TRUNCATE {self.refreshed}")
        self._write(cells, self.mirror.subset.table, self.refreshed)
        execute(f"INSERT INTO {self._name} SELECT * FROM {self.refreshed}")

    def _write(self, cells: Cells, source: str, into: str) -> None:
        assert self.step.entity is not None
        staging = Staging()
        for change in self.step.attributes:
            if change.fresh:
                cells.stage(self.step.entity, change, staging)
        for uid, stored in self._before.attributes.items():
            move_inline_originals(source, stored, self.step.after.attributes[uid])
        report("writing", self.step.after.entity)
        added = {each.name for each in self.step.added_columns}
        staging.copy_rows(source, into, [name for name in self._blueprint.columns if name not in added])
        staging.close()

    def _new_slots(self) -> list[int]:
        known = {each.slot.number for each in self._before.originals() if each.slot}
        return [each.slot.number for each in self.step.after.originals() if each.slot and each.slot.number not in known]

    def switch(self) -> list[Unchecked]:
        """Once the mirrors are gone. From here to the commit, readers of the table and of its neighbours wait."""
        table, unchecked = self._before.name, []
        execute(f"LOCK TABLE {quote(table)} IN ACCESS EXCLUSIVE MODE")
        for each in self.step.dropped_storage:
            drop_table(each.name) if each.is_table else drop_column(table, each.name)
        kept = {each.name for each in self.step.after.columns() if each.foreign_key and self._has_foreign_keys(each)}
        ended = {each.name for each in self._before.columns() if each.foreign_key} - kept
        keys = execute(_FOREIGN_KEYS, [quote(table)] * 2)
        for owner, name, *_ in keys:
            execute(f"ALTER TABLE {owner} DROP CONSTRAINT {name}")
        take_place_of(table, self._name)
        self._blueprint.give_real_names(table, self._name)
        for owner, name, definition, is_checked, column in keys:
            if column not in ended:
                execute(f"ALTER TABLE {owner} ADD CONSTRAINT {name} {definition} {'NOT VALID' * is_checked}")
                unchecked += [(owner, name)] * is_checked
        return unchecked

    def remaining_step(self, step: TableMigration) -> TableMigration:
        """All that `switch` and `unlinked_storage` leave to do is to take foreign keys off link tables."""
        attributes = dict(step.after.attributes)
        for uid, old in self._before.attributes.items():
            if old.column.is_table and self._has_foreign_keys(old.column):
                attributes[uid] = attributes[uid].model_copy(update={"column": old.column})
        return replace(step, before=step.after.model_copy(update={"attributes": attributes}), attributes=())

    def unlinked_storage(self) -> list[Column]:
        """The columns and link tables that have no foreign key after `switch`."""
        return [each for each in self.step.after.storage() if not self._has_foreign_keys(each)]

    def _has_foreign_keys(self, column: Column) -> bool:
        """Whether it has them now, and is neither rewritten nor dropped."""
        gone = [*(each.fresh for each in self.step.attributes if each.fresh), *self.step.dropped_storage]
        linked = [each for each in self._before.storage() if each.foreign_key]
        return _place(column) in set(map(_place, linked)) - set(map(_place, gone))


def _place(column: Column) -> tuple[str, bool]:
    return column.name, column.is_table
