"""The tables that the catalogue describes, with all that is retired or set aside in them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from typing import Any

from django.db.models import UniqueConstraint

from dynmodel.schema import Document
from dynmodel.schema.scope import Scope
from dynmodel.storage.catalogue import Catalogue
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.originals import originals_model
from dynmodel.storage.migration.sort_indexes import add_sort_indexes
from dynmodel.storage.migration.uniques import UniqueIndex
from dynmodel.storage.migration.view_indexes import add_view_indexes
from dynmodel.storage.physical import LINK_META, link_columns, physical_model


class EntityTables:
    """`registry` has the models as the applied migrations define them."""

    def __init__(self, registry: Any) -> None:
        model = registry.all_models["dynmodel"].get("activemodel")
        self._active = model and model.objects.select_related("version").first()
        self._catalogue = Catalogue.model_validate(self._active.catalogue) if self._active else Catalogue()
        self.stamp = self._active and self._active.stamp
        self.models: dict[str, Any] = {}
        for uid, table in self._catalogue.tables.items():
            self.models[table.name] = physical_model(table.name, table.columns(), self._catalogue)
            for links in table.link_tables():
                columns = link_columns(uid, links)
                self.models[links.name] = physical_model(links.name, columns, self._catalogue, **LINK_META)
            if name := table.originals_table:
                self.models[name] = originals_model(name)

    def uniques(self) -> Iterator[tuple[Any, UniqueConstraint]]:
        """The indexes behind each entity's `unique`, which its model does not declare."""
        layout = self._layout()
        for entity in layout.scope.document.entities:
            indexes = (UniqueIndex.of(entity, each, layout) for each in entity.unique)
            for index in {each.name: each for each in indexes}.values():
                yield self.models[layout.table(entity.name)[0]], index.constraint()

    def add_query_indexes(self) -> None:
        """Those that sort texts and serve boards and calendars, which the catalogue does not list."""
        add_sort_indexes(self._catalogue.tables.values())
        add_view_indexes(self._layout())

    def _layout(self) -> Layout:
        document = Document.model_validate(self._active.version.document) if self._active else Document()
        return Layout(Scope(document), self._catalogue)

    def file_paths(self, name: str, columns: list[str], rows: list[list[Any]]) -> Iterator[str]:
        """Those that these rows of a table hold, within the uploads."""
        for column, slot in self._file_columns.get(name, ()):
            held = rows if slot is None else (row for row in rows if row[columns.index("slot")] == slot)
            yield from filter(None, map(itemgetter(columns.index(column)), held))

    @cached_property
    def _file_columns(self) -> dict[str, list[tuple[str, int | None]]]:
        """By table: each column with files, and in a table of originals the slot that has them."""
        found = defaultdict[str, list[tuple[str, int | None]]](list)
        for table in self._catalogue.tables.values():
            found[table.name] += [(each.name, None) for each in table.columns() if each.shape.type == "file"]
            for original in table.originals():
                if original.slot and original.column.shape.type == "file":
                    found[original.slot.table].append(("value", original.slot.number))
        return found
