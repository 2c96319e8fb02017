"""Erases a record for good: from its table, the trash, the history, the originals, the uploads and Django's log."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.admin_log import admin_entries, drop_inline_names
from dynmodel.records.changelog.scrubbing import in_trash
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.deleting import Deletion
from dynmodel.records.files import delete_on_commit, folders_in_use, has_files
from dynmodel.records.models import Change
from dynmodel.records.queries import is_record_id, no_such_record
from dynmodel.records.tables import StoredTable, batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.migration.originals import erase_originals

#: Ids by entity.
Erased = dict[EntityClass, set[int]]


def erase_record(write: WriteTransaction, entity_class: EntityClass, key: int | str) -> Erased:
    """Erases a live or deleted record, and those that `on_delete: cascade` ties to it, live or in the trash.

    Returns them all, so the same call in a dry run is a preview. All that stays of each is a delete with no values.
    Raises PermissionDeniedError unless the user is a superuser, NotFoundError, or DeletionRefusedError.
    """
    if not (write.access.user.is_active and write.access.user.is_superuser):
        raise PermissionDeniedError(_("Only an administrator may erase a record."))
    if not (is_record_id(str(key)) and _has_traces(entity_class, int(key))):
        raise no_such_record(entity_class, key)
    return _Erasure(write).run(entity_class, int(key))


def _has_traces(entity_class: EntityClass, key: int) -> bool:
    return (
        _changes(entity_class, [key]).exists()
        or bool(StoredTable.of(entity_class).read([key], ()))
        or any(entries.exists() for entries in _admin_entries(entity_class, [key]))
    )


class _Erasure:
    def __init__(self, write: WriteTransaction) -> None:
        self._write, self._state, self._shapes = write, write.state, ShapeReader(write.state)
        self._erased: Erased = defaultdict(set)
        #: The uploads that were in use before, looked up as soon as an entity with files is reached.
        self._folders: set[str] | None = None

    def run(self, entity_class: EntityClass, key: int) -> Erased:
        waiting = deque([(entity_class, {key})])
        while waiting:
            owner, keys = waiting.popleft()
            if keys := keys - self._erased.get(owner, set()):
                waiting.extend(self._delete(owner, keys).items())
                waiting.extend(self._children_in_trash(owner, keys))
                self._erased[owner] |= keys
        for owner, keys in self._erased.items():
            self._forget(owner, keys)
            own = {key} if owner is entity_class else set()
            ChangeLog(self._write, owner, side_effects=True).erased(sorted(keys - own))
        ChangeLog(self._write, entity_class).erased([key])
        if self._folders and (needed := folders_in_use(self._state.catalogue)) is not None:
            delete_on_commit(self._folders - needed)
        return dict(self._erased)

    def _delete(self, entity_class: EntityClass, keys: set[int]) -> Erased:
        """Deletes those that are live, and returns all that this took."""
        for batch in batched(sorted(keys)):
            # An undo locks the changes that it takes back, so none brings these records back from here on.
            list(_changes(entity_class, batch).select_for_update().order_by("-id").values_list("id"))
        deletion = Deletion(self._state, entity_class.entity.name, keys, lock=True)
        tables = (self._state.catalogue.tables[each.entity.uid] for each in (entity_class, *deletion.deleted))
        if self._folders is None and any(map(has_files, tables)):
            self._folders = folders_in_use(self._state.catalogue)
        deletion.carry_out(self._write)
        return deletion.deleted

    def _children_in_trash(self, parent: EntityClass, keys: set[int]) -> Iterator[tuple[EntityClass, set[int]]]:
        for owner, each in self._state.links_to(parent.entity.name):
            if not each.is_many and each.attribute.on_delete == "cascade":
                trash = in_trash(owner.entity.uid)
                children = {key for key, target in self._logged_links(owner, each, trash) if target in keys}
                yield owner, children - StoredTable.of(owner).read(children, ()).keys()

    def _logged_links(
        self, owner: EntityClass, field: AttributeField, changes: QuerySet[Change]
    ) -> Iterator[tuple[int, Any]]:
        """Pairs of a record's id and what its reference pointed at before one of these changes."""
        uid = field.attribute.uid
        family = StoredTable.of(owner).shapes[uid].family
        rows: Any = changes.filter(before__has_key=uid).values_list("record_id", "shape_set", "before")
        for key, shape_set, before in rows.iterator():
            if before[uid] is not None and self._shapes[shape_set][uid].family == family:
                yield key, before[uid]

    def _forget(self, entity_class: EntityClass, keys: set[int]) -> None:
        erase_originals(self._state.catalogue.tables[entity_class.entity.uid], keys)
        for entries in _admin_entries(entity_class, keys):
            entries.delete()
        for batch in batched(sorted(keys)):
            changes = _changes(entity_class, batch)
            for each in StoredTable.of(entity_class).fields.values():
                if not each.is_many and (parent := self._state.classes.get(str(each.attribute.to))):
                    parents = {target for key, target in self._logged_links(entity_class, each, changes)}
                    for entries in _admin_entries(parent, parents):
                        drop_inline_names(entries)
            changes.delete()


def _changes(entity_class: EntityClass, keys: Collection[int]) -> QuerySet[Change]:
    return Change.objects.filter(entity=entity_class.entity.uid, record_id__in=keys)


def _admin_entries(entity_class: EntityClass, keys: Collection[int]) -> Iterator[QuerySet[Any]]:
    """Django's own log of these records, in batches."""
    for batch in batched(keys):
        yield from admin_entries(entity_class.model._meta.db_table, object_id__in=list(map(str, batch)))
