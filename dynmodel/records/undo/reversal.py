"""The reverse write for each kind of change. Foreign keys are deferred, and `undoing` checks them at the end."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NoReturn

from django.db import IntegrityError, transaction
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.automations.triggering import events_of
from dynmodel.records.changelog.encoding import Values, decode, is_same
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.constraints import Problem, clashes, in_words, violations
from dynmodel.records.models import Change
from dynmodel.records.rules.exemptions import is_affected
from dynmodel.records.rules.old_values import read_old_values
from dynmodel.records.rules.on_save import OnSave
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.tables import batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.records.undo.automated import AutomatedChanges
from dynmodel.records.undo.hidden_values import note_hidden_values
from dynmodel.records.undo.outcome import Remarks, UndoConflictError
from dynmodel.records.undo.returning import ReturningRecords
from dynmodel.schema.conversions import Fidelity
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.formulas import Givens


class Reversal:
    """For one entity. Each method takes changes of different records, and returns those that it took back in full."""

    def __init__(
        self,
        write: WriteTransaction,
        entity_class: EntityClass,
        shapes: ShapeReader,
        left: Remarks,
        notes: Remarks,
        automated: AutomatedChanges,
    ) -> None:
        """`left` gets what cannot be taken back, and `notes` what comes back a little changed."""
        self._write, self._access, self._shapes, self._left, self._notes = write, write.access, shapes, left, notes
        self.entity_class = entity_class
        self.log = ChangeLog(write, entity_class)
        self._table = self.log.table
        #: The ids of the records that it has written, and of those that it has deleted.
        self.written: set[int] = set()
        self.removed: set[int] = set()
        self._on_save, self._locks = OnSave.of(entity_class), RowLocks(write.state, entity_class)
        #: What rules and `on_save` are given for each record that it is to update, and those that it has changed.
        self._olds: dict[int, Givens] = {}
        self._changed: set[int] = set()
        self._automated = automated
        #: The id and the attribute's uid for each value that only an automation had set.
        self.automated_values: set[tuple[int, str]] = set()

    def begin(self, keys: Iterable[Any]) -> None:
        """Before the undo's first write, for all the records that it is to update."""
        if self._on_save or self.entity_class.entity.rules or self._locks.plan or self._write.fires_automations:
            stored = self._table.read(set(keys), (), lock=True)
            self._locks.lock_related(stored.keys())
            self._olds = read_old_values(self._write, self.entity_class, stored)
            events_of(self._write).before_update(self._write, self.entity_class, stored)

    def conclude(self) -> None:
        """After the undo's last write, before its checks. Raises OnSaveError.

        It works out `on_save` for the changed records. One that has come out of the trash stays as it was.
        """
        self._locks.lock_related(self.written)
        olds = {key: old for key, old in self._olds.items() if key in self._changed and key in self.written}
        if self._on_save and olds:
            before = self._table.read(olds, self._on_save.uids)
            self.log.extend_updates(before, self._on_save.store(self._write, olds, before))

    def violations(self) -> dict[int, list[Problem]]:
        """For a record that has come out of the trash, `old()` gives the values that it has."""
        write, entity_class = self._write, self.entity_class
        olds = read_old_values(write, entity_class, self.written - self._olds.keys()) | self._olds
        records = {key: olds[key] for key in sorted(self.written)}
        return violations(entity_class, records, applies=partial(is_affected, write, entity_class))

    def take_back_updates(self, changes: Sequence[Change]) -> list[Change]:
        present = self._table.read(map(_key, changes), {uid for each in changes for uid in each.after}, lock=True)
        wanted, done = {}, []
        for change in changes:
            if _key(change) not in present:
                self._leave(change, _("It has been deleted since."))
            elif not change.has_values:
                self._leave(change, _("Its earlier values were not kept."))
            else:
                # What `on_save` gave is not put back, but worked out again.
                typed = [uid for uid in change.after if uid not in self._on_save.uids]
                if not typed:
                    self._changed.add(_key(change))
                    self.written.add(_key(change))
                earlier = {uid: self._earlier_value(change, uid, present[_key(change)]) for uid in typed}
                wanted[_key(change)] = {uid: found[0] for uid, found in earlier.items() if found}
                done += [change] if all(earlier.values()) else []
        self._update(present, wanted)
        return done

    def _earlier_value(self, change: Change, uid: str, present: Values) -> tuple[Any] | None:
        """None if the attribute has to stay as it is."""
        if (each := self._table.fields.get(uid)) is None:
            self._notes.add(_("A change to an attribute that has been removed since stays as it is."))
            return None
        if self._automated.includes(change):
            self.automated_values.add((_key(change), uid))
        elif self._access.may_edit(each):
            # The newest change comes first, so this is the one that decides what the value ends up as.
            self.automated_values.discard((_key(change), uid))
        else:
            raise PermissionDeniedError(_("This changed a value that none of your groups may change."))
        (before, fidelity), (after, after_fidelity) = (self._today(change, uid, side) for side in ("before", "after"))
        if fidelity is Fidelity.LOST:
            self._leave(change, self._about_fit(change, each, fidelity))
            return None
        if each.is_many and self._shapes[change.shape_set_id][uid].type == "many":
            # Links that were added or removed since stay so.
            added, removed = set(after or ()) - set(before or ()), set(before or ()) - set(after or ())
            return (sorted(set(present[uid] or ()) - added | removed) or None,)
        is_as_left = is_same(present[uid], after) and after_fidelity is Fidelity.EXACT
        if not (is_as_left or is_same(present[uid], before)) and self._is_edited(change, uid, present[uid], after):
            label = _label(each) if self._access.may_see(each) else _("A value that you may not see")
            self._leave(change, _("%(label)s has been changed since.") % {"label": label})
            return None
        if fidelity is Fidelity.ALTERED:
            self._notes.about(self.entity_class, _key(change), self._about_fit(change, each, fidelity))
        return (before,)

    def _is_edited(self, change: Change, uid: str, present: Any, after: Any) -> bool:
        """For a value that is not plainly the one which the change left. A publish may have converted or filled it."""
        if self._later(change, [_key(change)]).filter(after__has_key=uid).exists():
            return True
        is_same_type = self._shapes[change.shape_set_id][uid] == self._table.shapes[uid]
        # With no publish to explain it, SQL from outside has written it.
        is_unexplained = change.version == self._write.state.number or (is_same_type and after is not None)
        return is_unexplained and not is_same(present, after)

    def _update(self, present: dict[int, Values], wanted: dict[int, Values]) -> None:
        alike = defaultdict(list)
        for key, values in wanted.items():
            self._require_valid(key, values)
            columns = {uid: value for uid, value in values.items() if not self._table.fields[uid].is_many}
            alike[json.dumps(columns, sort_keys=True)].append(key)
            for uid in values.keys() - columns.keys():
                self._table.change_links(uid, key, present[key][uid], values[uid])
        for text, keys in alike.items():
            try:
                with transaction.atomic():
                    if columns := json.loads(text):
                        self._table.update(keys, columns)
            except IntegrityError:
                self._refuse_clashes({key: values | columns for key, values in self._table.read(keys).items()})
        self.log.updated(present, wanted)
        self._changed.update(
            key for key, values in wanted.items() if not all(is_same(present[key][uid], values[uid]) for uid in values)
        )
        self.written.update(key for key, values in wanted.items() if values)

    def take_back_creates(self, changes: Sequence[Change]) -> list[Change]:
        kept = self._delete({_key(change): change for change in changes})
        return [change for change in changes if _key(change) not in kept]

    def take_back_load(self, change: Change) -> list[Change]:
        ids = range(change.after["first"], change.after["last"] + 1)
        kept = [self._delete(dict.fromkeys(batch, change)) for batch in batched(ids)]
        return [] if any(kept) else [change]

    def _delete(self, creations: dict[int, Change]) -> set[int]:
        """Deletes the records that are still as they were made, and returns the others."""
        present, seen, edited = self._table.read(creations, lock=True), set(), set()
        typed = self._table.shapes.keys() - self._on_save.uids
        for later in self._later(min(creations.values(), key=lambda each: each.pk), list(present)).order_by("id"):
            key = _key(later)
            if later.pk <= creations[key].pk or later.action not in (Change.Action.UPDATE, Change.Action.CREATE):
                continue
            # The first later change of an attribute tells what it was made with. Edits that cancel out are none.
            for uid in (uid for uid in later.after if (key, uid) not in seen and uid in typed):
                seen.add((key, uid))
                made_with, fidelity = self._today(later, uid, "before")
                if not (later.has_values and fidelity is Fidelity.EXACT and is_same(made_with, present[key][uid])):
                    edited.add(key)
        for key in sorted(edited):
            self._left.about(self.entity_class, key, _("It has been changed since."))
        if doomed := {key: values for key, values in present.items() if key not in edited}:
            gone = {self.entity_class.entity.name: doomed}
            events_of(self._write).before_delete(self._write, self.entity_class, doomed, gone)
            self.log.deleted(doomed)
            self._table.delete(list(doomed))
            self.removed.update(doomed)
            self.written.difference_update(doomed)
        return edited

    def take_back_deletes(self, changes: Sequence[Change]) -> list[Change]:
        taken, done = self._table.read(map(_key, changes), ()), []
        for change in changes:
            if _key(change) in taken:
                self._leave(change, _("A record with its id exists again."))
            elif not change.has_values:
                self._leave(change, _("Its values were not kept."))
            else:
                done.append(change)
        returning = ReturningRecords(self._table, self._shapes, done, self._write.state.number)
        records = {_key(change): returning.values[change.pk] for change in done}
        for change in returning.outdated:
            for uid, fidelity in returning.misfits(change):
                if (each := self._table.fields.get(uid)) and self._access.may_see(each):
                    text = self._about_fit(change, each, fidelity)
                    if each.attribute.required and records[_key(change)][uid] is None:
                        self._refuse(_key(change), f"{text} {_way_to_fill(each)}")
                    self._notes.about(self.entity_class, _key(change), text)
            if change.version != self._write.state.number:
                self._require_valid(_key(change), records[_key(change)])
        note_hidden_values(self._notes, self._access, self.entity_class, self._shapes, returning.outdated)
        events_of(self._write).before_create(self._write, self.entity_class, records.values())
        if records and not self._table.insert(records):
            stored = self._table.read(records, ())
            self._refuse_clashes({key: values for key, values in records.items() if key not in stored})
        returning.write_originals()
        self.log.created(records, Change.Action.RESTORE)
        self.written.update(records)
        self.removed.difference_update(records)
        return done

    def _later(self, change: Change, keys: Sequence[int]) -> Any:
        """The changes of these records since, other than this undo's own and those that it has just taken back."""
        later = Change.objects.filter(entity=change.entity, record_id__in=keys, id__gt=change.pk)
        own = later.exclude(change_set=self._write.change_set, undoes=change.change_set)
        return own.exclude(change_set=change.change_set, is_undone=True)

    def _today(self, change: Change, uid: str, side: str) -> tuple[Any, Fidelity]:
        then = self._shapes[change.shape_set_id].get(uid)
        return self._shapes.converted(
            getattr(change, side).get(uid), then, self._table.shapes[uid], self._shapes.notation(change, uid)
        )

    def _about_fit(self, change: Change, field: AttributeField, fidelity: Fidelity) -> str:
        if not self._access.may_see(field):
            return _("A value that you may not see does not fit as it was any more.")
        then = self._shapes[change.shape_set_id][field.attribute.uid]
        value = Truncator(then.dump(decode(change.before[field.attribute.uid], then))).chars(60)
        if field.is_many and fidelity is Fidelity.ALTERED:
            text = _("Only a part of “%(value)s” matches records, and %(label)s leaves the rest out.")
            return text % {"value": value, "label": _label(field)}
        if fidelity is Fidelity.LOST:
            return _("“%(value)s” does not fit %(label)s any more.") % {"value": value, "label": _label(field)}
        return _("“%(value)s” is cut or rounded to fit %(label)s.") % {"value": value, "label": _label(field)}

    def _leave(self, change: Change, reason: str) -> None:
        self._left.about(self.entity_class, _key(change), reason)

    def _require_valid(self, key: int, values: Values) -> None:
        for uid, logged in values.items():
            if (each := self._table.fields.get(uid)) is None or each.is_many:
                continue
            try:
                if logged is None and each.attribute.required:
                    raise ValueError(_("This is required."))
                if logged is not None and not each.attribute.to and each.attribute.type != "file":
                    each.rules.check(self._table.python_value(each, logged))
            except ValueError as error:
                self._refuse(key, in_words((each, str(error)), self._access))

    def _refuse(self, key: int, reason: str) -> NoReturn:
        refusal = Remarks(self._access)
        refusal.about(self.entity_class, key, reason)
        raise UndoConflictError(refusal.lines) from None

    def _refuse_clashes(self, records: dict[int, Values]) -> None:
        refusal = Remarks(self._access)
        for key, values in list(records.items())[:20]:
            problems = clashes(self._table.as_record(key, values), self._access)
            text = " ".join(in_words(problem, self._access) for problem in problems)
            refusal.about(self.entity_class, key, text or _("This record would be a duplicate of another."))
        raise UndoConflictError(refusal.lines)


def _key(change: Change) -> int:
    assert change.record_id is not None
    return change.record_id


def _way_to_fill(field: AttributeField) -> str:
    if field.attribute.to:
        return _("It is required, so first add the record that it is to link to.")
    return _("It is required.")


def _label(field: AttributeField) -> str:
    return str(capfirst(field.field.verbose_name))
