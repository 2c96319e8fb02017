"""The indexes that let a board or a calendar read only the records that it shows.

Like the sort indexes, they are not in the catalogue. They follow from the document's `views`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

from django.db import connection

from dynmodel.schema.document import Entity
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.migration.sql import execute, quote

#: So many terms of the list's `ordering` leave few ties to sort.
_MAX_ORDER_TERMS = 3
_EXISTING = {
    "postgresql": "SELECT relname FROM pg_class WHERE relkind = 'i' AND pg_table_is_visible(oid)",
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'index'",
}

#: A column, and the SQL for its direction.
_Term = tuple[str, str]


@dataclass(frozen=True)
class _Index:
    table: str
    terms: tuple[_Term, ...]

    @property
    def name(self) -> str:
        """Review knows our own indexes by how their names end."""
        return f"{self.table[:44]}_view_{sha256(repr((self.table, self.terms)).encode()).hexdigest()[:8]}"

    @property
    def columns(self) -> set[str]:
        return {column for column, _ in self.terms}


def drop_view_indexes(migration: Migration) -> None:
    """Those that are no longer wanted, or of which a column is about to be rewritten."""
    wanted = set(_indexes(migration.layout))
    rewritten = {
        (step.after.name, each.before.column.name)
        for step in migration.tables.values()
        for each in step.attributes
        if each.before and each.sets_aside
    }
    for index in _indexes(migration.state.layout):
        if index not in wanted or any((index.table, column) in rewritten for column in index.columns):
            execute(f"DROP INDEX IF EXISTS {quote(index.name)}")


def tables_getting_view_indexes(migration: Migration) -> set[str]:
    return {index.table for index in set(_indexes(migration.layout)) - set(_indexes(migration.state.layout))}


def add_view_indexes(layout: Layout, only: set[str] | None = None) -> None:
    """Those that are not there, as after SQLite has rebuilt a table. `only` names tables."""
    wanted = dict.fromkeys(each for each in _indexes(layout) if only is None or each.table in only)
    existing = {name for (name,) in execute(_EXISTING[connection.vendor])} if wanted else set()
    for index in wanted:
        # A table or a column that has been lost is for review to report, and only if the publish needs it.
        if index.name not in existing and index.columns <= _stored_columns(index.table):
            terms = ", ".join(f"{quote(column)} {direction}" for column, direction in index.terms)
            execute(f"CREATE INDEX {quote(index.name)} ON {quote(index.table)} ({terms})")


def _indexes(layout: Layout) -> Iterator[_Index]:
    for entity in layout.scope.document.entities:
        board, calendar = entity.views.board, entity.views.calendar
        if not (board or calendar):
            continue
        table = layout.catalogue.tables[entity.uid]
        columns = {
            each.name: table.attributes[each.uid].column.name for each in entity.attributes if each.formula is None
        }
        if board and board.by in columns:
            yield _Index(table.name, ((columns[board.by], "ASC"), *_card_order(entity, board.by, columns)))
        if calendar and calendar.starts in columns:
            starts = (columns[calendar.starts], "ASC")
            yield _Index(table.name, (starts, ("id", "ASC")))
            if calendar.ends and calendar.ends in columns:
                yield _Index(table.name, ((columns[calendar.ends], "ASC"), starts))


def _card_order(entity: Entity, by: str, columns: dict[str, str]) -> list[_Term]:
    """The list's order, up to the first term that is no plain column. A text may be too long for an index."""
    plain = {"id": "id"} | {
        each.name: columns[each.name]
        for each in entity.attributes
        if each.name in columns and not (each.to or each.definition.is_text or each.definition.is_opaque)
    }
    # Empty values come last. That is where SQLite has them going downwards, and its indexes cannot say so.
    downwards = "DESC NULLS LAST" if connection.vendor == "postgresql" else "DESC"
    ordering = [term for term in entity.views.list.ordering or () if term.removeprefix("-") != by]
    terms: dict[str, str] = {}
    for term in ordering[:_MAX_ORDER_TERMS]:
        if (column := plain.get(term.removeprefix("-"))) is None:
            break
        terms.setdefault(column, downwards if term.startswith("-") else "ASC")
    terms.setdefault("id", "DESC")
    return list(terms.items())


def _stored_columns(table: str) -> set[str]:
    with connection.cursor() as cursor:
        if table not in connection.introspection.table_names(cursor):
            return set()
        return {each.name for each in connection.introspection.get_table_description(cursor, table)}
