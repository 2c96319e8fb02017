"""Takes back the changes of one change set, newest first, so that every step leads to a state that once existed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.errors import InvalidArgumentError, NotFoundError, PermissionDeniedError
from dynmodel.http.paging import MAX_SIZE
from dynmodel.records.automations.triggering import triggering
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.constraints import in_words
from dynmodel.records.deleting import holders_of
from dynmodel.records.models import Change, PrunedChangeSet
from dynmodel.records.rules.on_save import OnSaveError
from dynmodel.records.tables import batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.records.undo.automated import AutomatedChanges
from dynmodel.records.undo.outcome import Remarks, UndoConflictError, Undone
from dynmodel.records.undo.reversal import Reversal
from dynmodel.records.undo.rights import RowRights
from dynmodel.schema.document import Action, Entity
from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import AttributeField

#: The permission that taking back each action needs.
REVERSE_PERMISSIONS: dict[str, Action] = {
    Change.Action.CREATE: "delete",
    Change.Action.RESTORE: "delete",
    Change.Action.LOAD: "delete",
    Change.Action.UPDATE: "change",
    Change.Action.DELETE: "add",
}
#: What the trash brings back: the deleted records, and the references and links that went with them.
DELETIONS = Q(action=Change.Action.DELETE) | Q(is_side_effect=True)


def undo(
    write: WriteTransaction,
    change_set: UUID,
    *,
    only: Q | None = None,
    keep_later_edits: bool = False,
    fire_automations: bool = False,
) -> Undone:
    """Takes back the change set, or those of its changes that `only` matches. The caller rolls back a refusal.

    Raises NotFoundError, PermissionDeniedError, InvalidArgumentError for a broken rule, or UndoConflictError. With
    `keep_later_edits`, what has been edited since is left as it is and the rest is undone. `locked` does not stop it.
    """
    fires = fire_automations and write.sandbox is None
    write = replace(write, undoes=change_set, passes_locks=True, fires_automations=fires)
    with triggering(write):
        return _Undo(write, change_set, keep_later_edits).run(only or Q())


class _Undo:
    def __init__(self, write: WriteTransaction, change_set: UUID, keep_later_edits: bool) -> None:
        self._write, self._access, self._keep_later_edits = write, write.access, keep_later_edits
        self._changes, self._reader = Change.objects.filter(change_set=change_set), ChangeReader(write.access)
        self._left, self._notes = Remarks(write.access), Remarks(write.access)
        self._reversals: dict[str, Reversal] = {}

    def run(self, only: Q) -> Undone:
        # Locking its first change makes two undos of one change set take turns.
        first = self._changes.select_for_update().order_by("id").only("actor", "change_set").first()
        is_own = first is not None and first.actor == self._write.actor_name and first.actor is not None
        is_known = (is_own or self._access.user.is_superuser) and self._access.scope.entities is None
        if first is None or not (is_known or self._visible(self._changes).exists()):
            raise NotFoundError("There is no such change set. It may have changed nothing, or be too old.")
        pending = self._changes.filter(only, is_undone=False)
        automated = AutomatedChanges(self._access, first.change_set, only)
        self._prepare(pending, automated)
        for uid, reversal in self._reversals.items():
            updates = pending.filter(entity=uid, action=Change.Action.UPDATE)
            reversal.begin(updates.values_list("record_id", flat=True))
        rights = {each: RowRights(self._access, each.entity_class) for each in self._reversals.values()}
        for each in rights.values():
            each.require_beforehand(automated.leave_out(pending), is_own=is_own)
        bulk.defer_foreign_keys()
        for run in self._runs(pending.filter(entity__in=self._reversals)):
            Change.objects.filter(id__in=[change.pk for change in self._take_back(run)]).update(is_undone=True)
        # Asked last, when pruning can no longer take anything away unnoticed.
        if only in (Q(), DELETIONS) and PrunedChangeSet.objects.filter(id=first.change_set).exists():
            self._left.add(_("A part of this is no longer in the history, so that part cannot be taken back."))
        self._require_unlinked()
        self._mend_links()
        self._conclude()
        for reversal, each in rights.items():
            each.require_afterwards(reversal.written, self._own_changes, reversal.automated_values)
        if self._left and automated.go_beyond_rights():
            whole = _("It includes the work of an automation, which you may only undo as a whole.")
            raise UndoConflictError([*self._left.lines, whole])
        if self._left and not self._keep_later_edits:
            raise UndoConflictError(self._left.lines, avoidable=True)
        self._require_rules()
        return self._outcome()

    def _visible(self, changes: QuerySet[Change]) -> QuerySet[Change]:
        return changes & self._reader.changes()

    def _prepare(self, pending: QuerySet[Change], automated: AutomatedChanges) -> None:
        kinds = sorted(set(pending.values_list("entity", "action").distinct()))
        if not kinds:
            raise UndoConflictError([_("This has been undone already.")])
        own = set(automated.leave_out(pending).values_list("entity", "action").distinct())
        for uid, action in kinds:
            if (entity_class := self._write.state.class_with(uid)) is None:
                self._notes.add(_("Records of an entity that has been removed from the model stay as they are."))
                continue
            if not self._access.scope.includes(uid):
                raise PermissionDeniedError(_("This also changed records of an entity that this token is not for."))
            if (uid, action) in own:
                self._require(REVERSE_PERMISSIONS[action], entity_class.entity)
            shapes = self._reader.shapes
            self._reversals[uid] = Reversal(self._write, entity_class, shapes, self._left, self._notes, automated)

    def _require(self, action: Action, entity: Entity) -> None:
        if self._access.may("view", entity):
            self._access.require(action, entity)
        elif not self._access.may(action, entity):
            raise PermissionDeniedError(_("This also changed records that none of your groups may change."))

    def _runs(self, pending: QuerySet[Change]) -> Iterator[list[Change]]:
        """Neighbouring changes of one kind, in which no record comes twice."""
        for ids in batched(list(pending.order_by("-id").values_list("id", flat=True))):
            # Locked, so that a record that is being erased does not come back.
            batch = Change.objects.filter(id__in=ids).select_for_update().order_by("-id")
            for _kind, changes in groupby(batch, key=lambda change: (change.entity, change.action)):
                run: dict[int | None, Change] = {}
                for change in changes:
                    if change.record_id in run:
                        yield list(run.values())
                        run = {}
                    run[change.record_id] = change
                yield list(run.values())

    def _take_back(self, run: list[Change]) -> list[Change]:
        reversal = self._reversals[run[0].entity]
        match run[0].action:
            case Change.Action.UPDATE:
                return reversal.take_back_updates(run)
            case Change.Action.DELETE:
                return reversal.take_back_deletes(run)
            case Change.Action.LOAD:
                return reversal.take_back_load(run[0])
        return reversal.take_back_creates(run)

    def _require_unlinked(self) -> None:
        """A record that something links to by now is not deleted, since a cascade would take later work with it."""
        refusal = Remarks(self._access)
        for reversal in self._reversals.values():
            for owner, each in self._write.state.links_to(reversal.entity_class.entity.name):
                is_visible = self._access.may("view", owner.entity) and self._access.may_see(each)
                holders = capfirst(owner.model._meta.verbose_name_plural) if is_visible else _("Other records")
                for key in sorted({key for holder, key in holders_of(each, reversal.removed)}):
                    refusal.about(
                        reversal.entity_class, key, _("%(holders)s link to it by now.") % {"holders": holders}
                    )
        if refusal:
            raise UndoConflictError([*self._left.lines, *refusal.lines])

    def _mend_links(self) -> None:
        """Drops the links that came back although their targets have been deleted since."""
        refusal = Remarks(self._access)
        for reversal in self._reversals.values():
            log, entity_class = reversal.log, reversal.entity_class
            for uid, each in ((uid, each) for uid, each in log.table.fields.items() if each.attribute.to):
                gone = (each, _("What it linked to has been deleted. Restore that first."))
                for batch in batched(sorted(reversal.written)):
                    loose = list(_loose_links(each, batch))
                    keys = sorted({key for key, target in loose})
                    is_needed = each.attribute.required and not each.is_many
                    for key in keys:
                        (refusal if is_needed else self._left).about(entity_class, key, in_words(gone, self._access))
                    if keys and not is_needed:
                        with log.watching(keys, [uid]):
                            if each.is_many:
                                log.table.remove_links_to(uid, keys, {target for key, target in loose})
                            else:
                                log.table.update(keys, {uid: None})
        if refusal:
            raise UndoConflictError(refusal.lines)

    def _conclude(self) -> None:
        for reversal in self._reversals.values():
            try:
                reversal.conclude()
            except OnSaveError as error:
                refusal = Remarks(self._access)
                text = " ".join(in_words(each, self._access) for each in error.problems)
                refusal.about(reversal.entity_class, error.key, text)
                raise UndoConflictError(refusal.lines) from None

    def _require_rules(self) -> None:
        refusal = Remarks(self._access)
        for reversal in self._reversals.values():
            for key, problems in reversal.violations().items():
                refusal.about(reversal.entity_class, key, " ".join(in_words(each, self._access) for each in problems))
        if refusal:
            raise InvalidArgumentError(
                f"{_('Nothing was undone, since the result would not be valid.')} {' '.join(refusal.lines[:3])}",
                fields={"__all__": refusal.lines},
            )

    @property
    def _own_changes(self) -> QuerySet[Change]:
        return Change.objects.filter(change_set=self._write.change_set, undoes=self._write.undoes)

    def _outcome(self) -> Undone:
        own = self._own_changes
        notes = [*self._left.lines, *self._notes.lines]
        if notes and not own.exists():
            raise UndoConflictError(notes)
        visible, state = self._visible(own), self._write.state
        totals = visible.values_list("entity", "action").annotate(records=Count("record_id", distinct=True))
        counts = {(found, action): n for uid, action, n in totals if (found := state.class_with(uid))}
        first = list(visible.order_by("id")[:MAX_SIZE])
        return Undone(self._write.change_set, counts, first, notes, is_partial=bool(self._left))


def _loose_links(field: AttributeField, keys: list[int]) -> Any:
    """Pairs of a record's id and a key that it links to, where no record has that key."""
    if field.is_many:
        rows, holder, target = field.field.remote_field.through.objects, "source_id", "target_id"
    else:
        rows, holder, target = field.field.model.objects, "pk", field.field.attname
    exists = Exists(field.field.related_model._base_manager.filter(pk=OuterRef(target)))
    return rows.filter(~exists, **{f"{holder}__in": keys, f"{target}__isnull": False}).values_list(holder, target)
