"""The tables that the catalogue describes, with all that is retired or set aside in them."""

from collections.abc import Iterator
from typing import Any

from django.db.models import UniqueConstraint

from dynmodel.schema import Document
from dynmodel.schema.scope import Scope
from dynmodel.storage.catalogue import Catalogue
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.originals import file_paths, originals_model
from dynmodel.storage.migration.uniques import UniqueIndex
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
        document = Document.model_validate(self._active.version.document) if self._active else Document()
        layout = Layout(Scope(document), self._catalogue)
        for entity in document.entities:
            indexes = (UniqueIndex.of(entity, each, layout) for each in entity.unique)
            for index in {each.name: each for each in indexes}.values():
                yield self.models[layout.table(entity.name)[0]], index.constraint()

    def file_paths(self) -> Iterator[str]:
        """Those that any row holds, within the uploads."""
        for table in self._catalogue.tables.values():
            yield from file_paths(table)
