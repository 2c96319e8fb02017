"""Which uploaded files something still needs: a record, an original or the change log."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import starmap

from django.db import transaction

from dynmodel.records.changelog.inline_originals import INLINE, logged_inline
from dynmodel.records.changelog.shapes import changes_holding, shape_sets
from dynmodel.records.models import Change
from dynmodel.storage.catalogue import Catalogue, Table
from dynmodel.storage.files import delete_upload, is_upload_folder
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.originals import file_paths


def has_files(table: Table) -> bool:
    return any(column.shape.type == "file" for stored in table.attributes.values() for column in stored.generations)


def folders_in_use(catalogue: Catalogue) -> set[str] | None:
    """Their names within the uploads. None if a damaged table keeps that from being known."""
    tables, database = list(filter(has_files, catalogue.tables.values())), Database(catalogue)
    if not all(map(database.is_sound, tables)):
        return None
    # The log comes last, so that a file is found even if its record is deleted meanwhile.
    sources = [*map(file_paths, tables), _logged_paths(), *starmap(_inline_paths, catalogue.tables.items())]
    return {path.partition("/")[0] for paths in sources for path in paths}


def _logged_paths() -> Iterator[str]:
    for row, shapes in shape_sets():
        uids = [uid for uid, shape in shapes.items() if shape.type == "file"]
        for sides in changes_holding(row, uids).filter(has_values=True).values_list("before", "after").iterator():
            yield from (values[uid] for values in sides for uid in uids if values.get(uid))


def _inline_paths(entity_uid: str, table: Table) -> Iterator[str]:
    if has_files(table) and table.originals():
        deletes = Change.objects.filter(entity=entity_uid, action=Change.Action.DELETE, before__has_key=INLINE)
        for before in deletes.values_list("before", flat=True).iterator():
            for uid, stored in table.attributes.items():
                pairs = zip(logged_inline(before, uid, stored), stored.originals, strict=False)
                yield from (path for (path, _), original in pairs if path and original.column.shape.type == "file")


def delete_on_commit(folders: Iterable[str]) -> None:
    for name in filter(is_upload_folder, folders):
        transaction.on_commit(partial(delete_upload, name))
