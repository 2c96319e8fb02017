"""The few facts about the real tables that planning a migration needs."""

from functools import cached_property

from django.db import connection
from django.db.models import Max

from dynmodel.storage import bulk
from dynmodel.storage.catalogue import SOURCE, TARGET, Catalogue, Column, Table
from dynmodel.storage.physical import field_name, link_rows, linked_records, stored_rows


class Database:
    """A table that has been damaged from outside counts as empty here. The review then refuses it."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._columns: dict[str, set[str]] = {}

    @cached_property
    def table_names(self) -> set[str]:
        return set(connection.introspection.table_names(include_views=True))

    def column_names(self, table: str) -> set[str]:
        if table not in self._columns:
            with connection.cursor() as cursor:
                cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)} LIMIT 0")
                self._columns[table] = {column[0] for column in cursor.description}
        return self._columns[table]

    def missing_tables(self, table: Table) -> list[str]:
        return [name for name in table.table_names() if name not in self.table_names]

    def missing_columns(self, table: Table) -> list[str]:
        return sorted({"id", *(column.name for column in table.columns())} - self.column_names(table.name))

    def is_sound(self, table: Table) -> bool:
        return not self.missing_tables(table) and not self.missing_columns(table)

    def last_id(self, table: Table) -> int:
        return (self.is_sound(table) and stored_rows(table.name, ()).aggregate(last=Max("id"))["last"]) or 0

    def last_given_id(self, table: Table) -> int:
        """Deleted records count too, since they may come back from the trash."""
        given = bulk.last_id(stored_rows(table.name, ()).model) if self.is_sound(table) else 0
        return max(given, self.last_id(table))

    def has_empty(self, table: Table, column: Column, after_id: int) -> bool:
        if not self.is_sound(table):
            return False
        if column.is_table:
            empty = stored_rows(table.name, ()).exclude(id__in=link_rows(column).values(field_name(SOURCE)))
        else:
            empty = stored_rows(table.name, [column]).filter(**{f"{field_name(column)}__isnull": True})
        return bool(empty.filter(id__gt=after_id).exists())

    def has_dangling_links(self, table: Table, column: Column) -> bool:
        targets = linked_records(column.shape, self.catalogue)
        if not self.is_sound(table) or targets is None:
            return True
        rows, name = (
            (link_rows(column), TARGET) if column.is_table else (stored_rows(table.name, [column]), column.name)
        )
        linked = rows.filter(**{f"{field_name(name)}__isnull": False})
        if linked.exclude(**{f"{field_name(name)}__in": targets}).exists():
            return True
        owners = stored_rows(table.name, ()).values("id")
        return column.is_table and bool(rows.exclude(**{f"{field_name(SOURCE)}__in": owners}).exists())
