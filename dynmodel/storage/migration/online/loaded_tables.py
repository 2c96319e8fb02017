"""The tables of a migration's new entities, made and filled before the rest of it. No other connection sees them."""

from dynmodel.errors import ConflictError
from dynmodel.storage.catalogue import TARGET, Column
from dynmodel.storage.layout import linked_table
from dynmodel.storage.migration.ddl import create_unlinked_tables
from dynmodel.storage.migration.online.foreign_keys import Unchecked, add_foreign_keys
from dynmodel.storage.migration.online.mirrors import temporary_table
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.migration.progress import report
from dynmodel.storage.migration.sort_indexes import add_sort_indexes
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.migration.view_indexes import add_view_indexes


class LoadedTables:
    """They start with no foreign keys, since making one holds up the writers of the table at its other end."""

    def __init__(self, migration: Migration) -> None:
        self._layout, self._catalogue = migration.layout, migration.catalogue
        self.steps = {uid: step for uid, step in migration.tables.items() if step.before is None}
        #: Each link to a live table: its entity's uid, its storage, and a query that counts its missing targets.
        self._outward: list[tuple[str, Column, str]] = []
        create_unlinked_tables(self._catalogue, self.steps)

    def complete(self) -> None:
        """Once the rows are in, does all that is slow and holds up nobody."""
        execute("SET CONSTRAINTS ALL IMMEDIATE")
        add_view_indexes(self._layout, only={step.after.name for step in self.steps.values()})
        for uid, step in self.steps.items():
            report("altering", step.after.entity)
            add_sort_indexes([step.after])
            for link in (each for each in step.after.storage() if each.foreign_key):
                if link.shape.target not in self.steps:
                    self._outward.append((uid, link, self._note_targets(step.after.name, link)))
                    continue
                for table, name in add_foreign_keys(uid, [link], self._catalogue):
                    execute(f"ALTER TABLE {table} VALIDATE CONSTRAINT {name}")

    def _note_targets(self, table: str, link: Column) -> str:
        """There are mostly far fewer of them than rows, and only they are read while writers wait."""
        target, key = map(quote, linked_table(str(link.shape.target), self._catalogue) or ())
        table, column = map(quote, (link.name, TARGET) if link.is_table else (table, link.name))
        keys = temporary_table(f"AS SELECT DISTINCT {column} AS key FROM {table} WHERE {column} IS NOT NULL")
        execute(f"ANALYZE {keys}")
        # It stops no write. Autovacuum would yield only after a second, which is longer than a switch waits.
        execute(f"LOCK TABLE {target} IN SHARE UPDATE EXCLUSIVE MODE")
        return f"SELECT count(*) FROM {keys} k WHERE NOT EXISTS (SELECT FROM {target} t WHERE t.{key} = k.key)"

    def link_to_live_tables(self) -> list[Unchecked]:
        """With the writers shut out. They knew nothing of these links, so one may be broken: ConflictError."""
        unchecked: list[Unchecked] = []
        for uid, link, count_missing in self._outward:
            unchecked += add_foreign_keys(uid, [link], self._catalogue)
            if execute(count_missing)[0][0]:
                raise ConflictError(
                    f"A record that the rows of {self.steps[uid].after.entity} link to was deleted while they were "
                    "loading, so nothing was changed. Import them again."
                )
        return unchecked
