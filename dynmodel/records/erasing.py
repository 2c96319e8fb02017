"""Erases a record for good: from its table, the trash, the history, the originals, the uploads and Django's log."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.admin_log import admin_entries, drop_inline_names
from dynmodel.records.automations.retention import erase_firings
from dynmodel.records.changelog.scrubbing import in_trash
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.deleting import Deletion
from dynmodel.records.files import delete_on_commit, folders_in_use, has_files
from dynmodel.records.idempotency.keys import forget_values
from dynmodel.records.models import Change
from dynmodel.records.queries import is_record_id, no_such_record
from dynmodel.records.retired_children import RetiredChildren
from dynmodel.records.tables import StoredTable, batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.signals import values_erased
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.migration.creating.provenance import forget_digests
from dynmodel.storage.migration.originals import erase_originals
from dynmodel.tokens.scopes import ENTITIES_REFUSAL

#: Ids by entity.
Erased = dict[EntityClass, set[int]]


def erase_record(write: WriteTransaction, entity_class: EntityClass, key: int | str) -> Erased:
    """Erases a live or deleted record, and those that `on_delete: cascade` ties to it, live or in the trash.

    Returns them all, so the same call in a dry run is a preview. All that stays of each is a delete with no values.
    Children in entities that have been removed go too, and are not returned.
    Raises PermissionDeniedError unless the user is a superuser, NotFoundError, or DeletionRefusedError.
    """
    if not (write.access.user.is_active and write.access.user.is_superuser):
        raise PermissionDeniedError(_("Only an administrator may erase a record."))
    if write.access.scope.entities is not None:
        # It also rewrites the trash and the logs of other entities.
        raise PermissionDeniedError(ENTITIES_REFUSAL)
    if not (is_record_id(str(key)) and _has_traces(entity_class, int(key))):
        raise no_such_record(entity_class, key)
    if write.sandbox:
        # It would have to reach into other runs and the uploads, which no rollback mends.
        raise PermissionDeniedError("A run of an experiment cannot erase a record. It can delete one.")
    forget_values()
    # An automation could copy the values elsewhere, or send them out.
    return _Erasure(replace(write, fires_automations=False)).run(entity_class, int(key))


def _has_traces(entity_class: EntityClass, key: int) -> bool:
    return (
        _changes(entity_class, [key]).exists()
        or bool(StoredTable.of(entity_class).read([key], ()))
        or any(entries.exists() for entries in _admin_entries(entity_class.model._meta.db_table, [key]))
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
        self._erase_retired_children()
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
        self._note_folders(each.entity.uid for each in (entity_class, *deletion.deleted))
        deletion.carry_out(self._write)
        return deletion.deleted

    def _note_folders(self, uids: Iterable[str]) -> None:
        if self._folders is None and any(has_files(self._state.catalogue.tables[uid]) for uid in uids):
            self._folders = folders_in_use(self._state.catalogue)

    def _erase_retired_children(self) -> None:
        """A restore hides them, such as the addresses that a reshape made, and another would show them again."""
        children, erased = RetiredChildren(self._state), defaultdict[str, set[int]](set)
        waiting = deque(each for owner, keys in self._erased.items() for each in children.of(owner.entity.uid, keys))
        while waiting:
            uid, keys = waiting.popleft()
            if keys := keys - erased[uid]:
                erased[uid] |= keys
                waiting.extend(children.of(uid, keys))
                self._note_folders([uid])
                self._forget_copies(uid, keys)
                children.delete(uid, keys)
                for batch in batched(sorted(keys)):
                    Change.objects.filter(entity=uid, record_id__in=batch).delete()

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

    def _forget_copies(self, uid: str, keys: set[int]) -> None:
        table = self._state.catalogue.tables[uid]
        erase_originals(table, keys)
        forget_digests(uid, keys)
        erase_firings(uid, keys)
        values_erased.send(None, entity=uid, keys=keys)
        for entries in _admin_entries(table.name, keys):
            entries.delete()

    def _forget(self, entity_class: EntityClass, keys: set[int]) -> None:
        self._forget_copies(entity_class.entity.uid, keys)
        for batch in batched(sorted(keys)):
            changes = _changes(entity_class, batch)
            for each in StoredTable.of(entity_class).fields.values():
                if not each.is_many and (parent := self._state.classes.get(str(each.attribute.to))):
                    parents = {target for key, target in self._logged_links(entity_class, each, changes)}
                    for entries in _admin_entries(parent.model._meta.db_table, parents):
                        drop_inline_names(entries)
            changes.delete()


def _changes(entity_class: EntityClass, keys: Collection[int]) -> QuerySet[Change]:
    return Change.objects.filter(entity=entity_class.entity.uid, record_id__in=keys)


def _admin_entries(table: str, keys: Collection[int]) -> Iterator[QuerySet[Any]]:
    """Django's own log of these records, in batches."""
    for batch in batched(keys):
        yield from admin_entries(table, object_id__in=list(map(str, batch)))
