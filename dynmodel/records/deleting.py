"""Deletes records with all that follows from it. It works on sets of ids, so no cascade is too wide or too deep."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models.signals import post_delete, pre_delete
from django.utils.translation import gettext as _

from dynmodel.errors import PermissionDeniedError, ProtectedRecordError
from dynmodel.records.access import Access
from dynmodel.records.automations.refusals import AutomationRefusedError
from dynmodel.records.automations.triggering import events_of, triggering
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.constraints import Problem, has_constraints, in_words, violations
from dynmodel.records.names import record_names
from dynmodel.records.rules.changing import changing
from dynmodel.records.rules.locked import Lock, find_locks, is_lockable
from dynmodel.records.rules.old_values import read_old_values
from dynmodel.records.rules.on_save import OnSave, OnSaveError
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.tables import StoredTable, batched
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.schema.names import counted
from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.state import ModelState

#: By entity and id: what is wrong with each record.
Broken = dict[EntityClass, dict[int, list[Problem]]]


class DeletionRefusedError(ProtectedRecordError):
    def __init__(self, message: str, holders: dict[EntityClass, Collection[int]]) -> None:
        super().__init__(message)
        #: The records that stand in the way, whether or not the user may see them.
        self.holders = holders


def holders_of(field: AttributeField, keys: Collection[Any], *, lock: bool = False) -> Iterator[tuple[int, Any]]:
    """The id of each record that links to one of `keys` through this attribute, and the key that it links to."""
    if field.is_many:
        rows, name = field.field.remote_field.through.objects.values_list("source_id", "target_id"), "target"
    else:
        rows, name = field.field.model.objects.order_by("pk").values_list("pk", field.field.attname), field.name
    for batch in batched(keys):
        yield from (rows.select_for_update() if lock and not field.is_many else rows).filter(**{f"{name}__in": batch})


class Deletion:
    """What deleting some records would do. Making one changes nothing, and checks no permission.

    `target` is an entity's name, or the label of a host model whose records Django is about to delete. `lock` is for a
    deletion that is to be carried out, and needs a transaction.
    """

    def __init__(self, state: ModelState, target: str, keys: Iterable[Any], *, lock: bool = False) -> None:
        self.state, self.target, self._lock = state, target, lock
        #: By entity name or host label, in the order in which the cascade reaches them.
        self._gone: dict[str, set[Any]] = defaultdict(set)
        #: By attribute: the records that stay, and lose a reference or some links.
        self.emptied: dict[AttributeField, set[int]] = defaultdict(set)
        #: By attribute: the records whose `on_delete: protect` forbids it.
        self.protected: dict[AttributeField, set[int]] = defaultdict(set)
        self.selected = frozenset(self._existing(keys))
        self._follow_links()

    @property
    def deleted(self) -> dict[EntityClass, set[int]]:
        """The selected records, and those that a cascade takes."""
        return {self.state.classes[name]: keys for name, keys in self._gone.items() if name in self.state.classes}

    def _existing(self, keys: Iterable[Any]) -> Iterator[Any]:
        if (entity_class := self.state.classes.get(self.target)) is None:
            yield from keys
            return
        rows = entity_class.model.objects.order_by("pk").values_list("pk", flat=True)
        for batch in batched(sorted(keys)):
            if self._lock:
                RowLocks(self.state, entity_class).lock_parents(batch)
            yield from (rows.select_for_update() if self._lock else rows).filter(pk__in=batch)

    def _follow_links(self) -> None:
        waiting = deque([(self.target, set(self.selected))])
        while waiting:
            name, keys = waiting.popleft()
            if not (keys := keys - self._gone.get(name, set())):
                continue
            self._gone[name] |= keys
            for owner, each in self.state.links_to(name):
                pairs = holders_of(each, sorted(keys), lock=self._lock)
                if not each.is_many and each.attribute.on_delete == "cascade":
                    waiting.append((owner.entity.name, {holder for holder, key in pairs}))
                elif each.is_many or each.attribute.on_delete == "set_null":
                    self.emptied[each].update(holder for holder, key in pairs)
                else:
                    # A record that points at itself does not keep itself from being deleted.
                    is_own = owner.entity.name == name
                    self.protected[each].update(holder for holder, key in pairs if not (is_own and holder == key))
        staying = ((each, keys - self._gone.get(each.entity.name, set())) for each, keys in self.emptied.items())
        self.emptied = {each: keys for each, keys in staying if keys}
        self.protected = {each: keys for each, keys in self.protected.items() if keys}

    def locks(self, access: Access, write: WriteTransaction | None = None) -> list[Lock]:
        """The locked records that forbid it: among those that it deletes or changes, or their inline parents."""
        found: dict[Lock, None] = {}
        for entity_class, keys in (*self.deleted.items(), *self._changed().items()):
            if write and is_lockable(self.state, entity_class):
                StoredTable.of(entity_class).read(keys, (), lock=True)
                RowLocks(self.state, entity_class).lock_related(keys)
            locks = find_locks(self.state, (write or access).givens, entity_class, sorted(keys), write)
            found |= dict.fromkeys(locks.values())
        return list(found)

    def would_break(self, actor: Any = None) -> Broken:
        """The records that would be left with a required `many` empty, or breaking one of their own rules."""
        if self.protected or not any(has_constraints(owner) or OnSave.of(owner) for owner in self._changed()):
            return {}
        with write_transaction(actor=actor, dry_run=True) as write:
            return self._apply(write, rehearses=True)[1] if write.state.stamp == self.state.stamp else {}

    def carry_out(self, write: WriteTransaction, origin: Any = None) -> Counter[str]:
        """Returns how many rows of each Django model went. Raises DeletionRefusedError; the caller then rolls back."""
        if self.protected:
            raise self._still_needed(write.access)
        if locks := self.locks(write.access, write):
            holders: dict[EntityClass, Collection[int]] = {
                owner: [lock.key for lock in locks if lock.entity_class is owner]
                for owner in {lock.entity_class for lock in locks}
            }
            raise DeletionRefusedError(f"{_('Nothing was deleted.')} {locks[0].refusal(write.access).message}", holders)
        try:
            with triggering(write):
                for entity_class, keys in self.deleted.items():
                    events_of(write).before_delete(write, entity_class, keys, self._gone)
                counts, broken = self._apply(write, origin=origin)
                _require_none(broken, write.access)
        except AutomationRefusedError as error:
            raise DeletionRefusedError(f"{_('Nothing was deleted.')} {error.message}", {}) from error
        return counts

    def _changed(self) -> dict[EntityClass, set[int]]:
        changed: dict[EntityClass, set[int]] = defaultdict(set)
        for each, keys in self.emptied.items():
            changed[self.state.classes[each.entity.name]] |= keys
        return changed

    def _apply(
        self, write: WriteTransaction, *, origin: Any = None, rehearses: bool = False
    ) -> tuple[Counter[str], Broken]:
        counts, broken, olds = Counter[str](), Broken(), {}
        for owner, keys in self._changed().items():
            if has_constraints(owner):
                StoredTable.of(owner).read(keys, (), lock=True)
                RowLocks(self.state, owner).lock_related(keys)
                olds[owner] = read_old_values(write, owner, keys)
        earlier = {owner: violations(owner, records) for owner, records in olds.items()}
        signalled = [] if rehearses or write.sandbox else self._records_to_signal()
        for record in signalled:
            pre_delete.send(type(record), instance=record, using=DEFAULT_DB_ALIAS, origin=origin)
        bulk.defer_foreign_keys()
        for owner, keys in self._changed().items():
            for batch in batched(sorted(keys)):
                try:
                    # `locks` has been asked already, before anything changed.
                    self._empty(replace(write, passes_locks=True), owner, batch, counts)
                except OnSaveError as error:
                    return counts, {owner: {error.key: error.problems}}
        for entity_class, keys in reversed(self.deleted.items()):
            selected = self.selected if entity_class.entity.name == self.target else frozenset()
            for part, is_side_effect in ((keys - selected, True), (selected, False)):
                log = ChangeLog(write, entity_class, side_effects=is_side_effect)
                for batch in batched(sorted(part)):
                    if not rehearses:
                        log.deleted(log.table.read(batch))
                    counts += log.table.delete(batch)
        for record in signalled:
            post_delete.send(type(record), instance=record, using=DEFAULT_DB_ALIAS, origin=origin)
        for owner, records in olds.items():
            for key, problems in violations(owner, records).items():
                if new := [problem for problem in problems if problem not in earlier[owner].get(key, ())]:
                    broken.setdefault(owner, {})[key] = new
        return counts, broken

    def _empty(self, write: WriteTransaction, owner: EntityClass, keys: list[int], counts: Counter[str]) -> None:
        log = ChangeLog(write, owner, side_effects=True)
        fields = [each for each in owner.fields.values() if each in self.emptied]
        with changing(write, log, keys, [each.attribute.uid for each in fields], self._gone):
            for each in fields:
                uid, holders = each.attribute.uid, [key for key in keys if key in self.emptied[each]]
                if each.is_many:
                    counts += log.table.remove_links_to(uid, holders, self._gone[str(each.attribute.to)])
                else:
                    log.table.update(holders, {uid: None})

    def _records_to_signal(self) -> list[Any]:
        """Django's own signals need each record as an object, so they are loaded only if somebody listens."""
        return [
            record
            for entity_class, keys in self.deleted.items()
            if pre_delete.has_listeners(entity_class.model) or post_delete.has_listeners(entity_class.model)
            for batch in batched(sorted(keys))
            for record in entity_class.model.objects.filter(pk__in=batch)
        ]

    def _still_needed(self, access: Access) -> DeletionRefusedError:
        holders: dict[EntityClass, set[int]] = defaultdict(set)
        visible: dict[str, set[int]] = defaultdict(set)
        for each, keys in self.protected.items():
            holders[self.state.classes[each.entity.name]] |= keys
            is_visible = access.may("view", each.entity) and access.may_see(each)
            if is_visible and (seen := access.seen_among(self.state.classes[each.entity.name], keys)):
                visible[each.entity.name] |= seen
        what = f"{self.target} {next(iter(self.selected))}" if len(self.selected) == 1 else "The selection"
        if visible:
            count = counted(sum(map(len, visible.values())), "record")
            cause = f"{count} of {', '.join(sorted(visible))}. Delete those first, or point them elsewhere."
        else:
            cause = "records that you may not see. Ask an administrator."
        return DeletionRefusedError(f"{what} is still needed by {cause}", dict(holders))


def _require_none(broken: Broken, access: Access) -> None:
    if broken:
        message = _("Nothing was deleted, since that would leave records invalid. Change those first. %(causes)s")
        raise DeletionRefusedError(message % {"causes": " ".join(describe_broken(broken, access)[:3])}, dict(broken))


def describe_broken(broken: Broken, access: Access, limit: int = 10) -> list[str]:
    """A sentence for each of the first records that the user may see, and one for all the others."""
    lines = []
    for entity_class, records in broken.items():
        seen = access.seen_among(entity_class, records) if access.may("view", entity_class.entity) else set()
        if len(seen) < len(records):
            lines.append(_("Some of them are records that you may not see."))
        for key, name in record_names(access, entity_class, sorted(seen)[:limit]).items():
            lines.append(f"{name}: {' '.join(in_words(problem, access) for problem in records[key])}")
    return list(dict.fromkeys(lines))


def delete_records(write: WriteTransaction, entity_class: EntityClass, keys: Collection[int]) -> Deletion:
    """Deletes those records that the user can see. A cascade is carried out whatever they may delete directly.

    It is refused if it would delete or change a record outside the scope of their token.
    """
    write.access.require("delete", entity_class.entity)
    rows = write.access.rows(entity_class).values_list("pk", flat=True)
    own = [key for batch in batched(keys) for key in rows.filter(pk__in=batch)]
    deletion = Deletion(write.state, entity_class.entity.name, own, lock=True)
    if write.access.limits("delete", entity_class.entity) is not None:
        # Asked once the records are locked, so that the answer stays true.
        RowLocks(write.state, entity_class).lock_related(deletion.selected)
        allowed = write.access.rows_to("delete", entity_class)
        if any(allowed.filter(pk__in=batch).count() < len(batch) for batch in batched(deletion.selected)):
            what = "this record" if len(own) == 1 else "all of these records"
            raise PermissionDeniedError(f"None of your groups may delete {what} of {entity_class.entity.name}.")
    reached = [each.entity for each in deletion.deleted] + [each.entity for each in deletion.emptied]
    if not all(write.access.scope.includes(each.uid) for each in reached):
        raise PermissionDeniedError(
            "Nothing was deleted, since that would also delete or change records of an entity that this token is "
            "not for. Use a token that includes the entities which link here."
        )
    deletion.carry_out(write)
    return deletion
