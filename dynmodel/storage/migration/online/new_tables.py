"""The tables of a new entity that gets records. No other connection can see them until the publish commits."""

from dataclasses import replace

from dynmodel.storage.catalogue import SOURCE, TARGET, Column, Table
from dynmodel.storage.migration.creating import provenance
from dynmodel.storage.migration.creating.pending import Receiver
from dynmodel.storage.migration.online.blueprints import Blueprint
from dynmodel.storage.migration.online.mirrors import temporary_table
from dynmodel.storage.migration.planning import Migration, TableMigration
from dynmodel.storage.migration.progress import report
from dynmodel.storage.migration.sources import Source
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.models import FilledRecord


class NewTable:
    """Its records come either from its fill or from missing names."""

    def __init__(self, uid: str, step: TableMigration, blueprints: dict[str, Blueprint]) -> None:
        self.uid, self.step, self.table, self._name = uid, step, step.after, quote(step.after.name)
        self._blueprints = {name: blueprints[name] for name in step.after.table_names()}
        for name, blueprint in self._blueprints.items():
            blueprint.create(name)
        #: Has the records of the last `copy_records_after`.
        self.refreshed = temporary_table(f"(LIKE {self._name})")

    def add_indexes(self) -> None:
        for name, blueprint in self._blueprints.items():
            for statement in (*blueprint.key_statements(name), f"ANALYZE {quote(name)}"):
                report("altering", self.table.entity)
                execute(statement)
        execute(f"ANALYZE {FilledRecord._meta.db_table} (entity, source)")

    def last_id(self) -> int:
        return int(execute(f"SELECT coalesce(max(id), 0) FROM {self._name}")[0][0])

    def copy_records_after(self, last_id: int) -> None:
        execute(f"TRUNCATE {self.refreshed}")
        execute(f"INSERT INTO {self.refreshed} SELECT * FROM {self._name} WHERE id > {last_id}")

    def take_back(self, source: Source) -> None:
        """Deletes the records that were made from these rows."""
        for rows in source.batches():
            made = provenance.made_from(self.uid, list(rows.values())).values()
            keys = [each.record_id for each in made]
            for links in self.table.link_tables():
                execute(f"DELETE FROM {quote(links.name)} WHERE {SOURCE} = ANY(%s::bigint[])", [keys])
            execute(f"DELETE FROM {self._name} WHERE id = ANY(%s::bigint[])", [keys])
            FilledRecord.objects.filter(pk__in=[each.pk for each in made]).delete()

    def take_back_unused_names(self, migration: Migration, ready: dict[str, Table]) -> None:
        """Deletes the records whose text has been edited, deleted or erased wherever it stood."""
        unused = []
        for entity, attribute in migration.creating_attributes:
            column = ready[entity.uid].attributes[attribute.uid].column
            if column.shape.target == self.uid:
                table, name = (column.name, TARGET) if column.is_table else (ready[entity.uid].name, column.name)
                unused.append(f"NOT EXISTS (SELECT FROM {quote(table)} l WHERE l.{quote(name)} = n.id OFFSET 0)")
        if unused and (rows := execute(f"DELETE FROM {self._name} n WHERE {' AND '.join(unused)} RETURNING id")):
            provenance.forget_records(self.uid, [key for (key,) in rows])

    def as_receiver(self) -> Receiver:
        """Says how many records there are, and holds none."""
        entity, [(count,)] = self.step.entity, execute(f"SELECT count(*) FROM {self._name}")
        assert entity is not None
        return Receiver(entity, self.table, 0, count, filled=count if entity.fill else 0, gaps=self.last_id() - count)

    def remaining_step(self, step: TableMigration) -> TableMigration:
        return replace(step, before=step.after)

    def unlinked_storage(self) -> list[Column]:
        return self.table.storage()
