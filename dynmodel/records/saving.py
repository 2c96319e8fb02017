"""The one way that a record is created or changed with its checks: permissions, defaults, values, links and rules."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files import File
from django.db import IntegrityError, OperationalError, models, transaction
from django.db.models.fields.files import FieldFile
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.automations.triggering import events_of, triggering
from dynmodel.records.changelog.encoding import Values, is_same
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.constraints import InvalidRecordError, Problem, clashes, is_too_large, violations
from dynmodel.records.queries import find_record, is_record_id
from dynmodel.records.reading import linked_keys
from dynmodel.records.rules.exemptions import is_affected, reads_any
from dynmodel.records.rules.locked import find_locks, require_open_parents, require_unlocked
from dynmodel.records.rules.old_values import read_old_values
from dynmodel.records.rules.on_save import OnSave
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.storing import store_record
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.document import Action
from dynmodel.schema.formulas.tree import Node
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record
from dynmodel.storage.files import check_image, check_size, check_stored_image, repeatable
from dynmodel.storage.formulas import Givens

#: Python values. A link is an id or a record, a `many` several of those, and a new file a Django `File`.
Inputs = Mapping[AttributeField, Any]

RACE = gettext_lazy("Another request has just taken a unique value or changed a linked record. Nothing was saved.")


@dataclass
class _Save:
    """What is kept of one record's write until it is checked."""

    locks: RowLocks
    #: With the results of `old()`.
    givens: Givens
    is_new: bool = False
    #: The values that the `on_save` attributes had.
    earlier: Values = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)
    #: The action, and the grants of which the result must meet one.
    to_meet: tuple[Action, tuple[str, ...]] | None = None


class RecordWriter:
    """Raises InvalidRecordError, PermissionDeniedError or RecordLockedError. The caller then rolls back.

    With `check=False` the rules and required links are left to a later `check`, for a record that is saved together
    with its children, inside `triggering`. Otherwise each write runs its automations, and shows what they have set.
    `problems` are those that the caller has found already, and are reported with the rest.
    """

    def __init__(self, write: WriteTransaction, entity_class: EntityClass, *, links_exist: bool = False) -> None:
        """`links_exist` is for a caller that has just looked up every linked record among those that the user may."""
        self._write, self._access, self._links_exist = write, write.access, links_exist
        self.entity_class = entity_class
        self._log = ChangeLog(write, entity_class)
        self._table = self._log.table
        self._columns = [each for each in entity_class.fields.values() if each.is_column]
        self._on_save = OnSave.of(entity_class)
        self._unchecked: dict[int, _Save] = {}
        self._may_clash = bool(entity_class.entity.unique) or any(each.attribute.unique for each in self._columns)

    def lock(self, key: int | str) -> Record:
        """The stored record, for `update`. Nobody else can change it until the transaction ends."""
        self._row_locks().lock_parents([int(key)] if is_record_id(str(key)) else [])
        records = self._access.rows(self.entity_class).select_for_update(no_key=True)
        return find_record(records, self.entity_class, key)  # type: ignore[no-any-return]

    def lock_related(self, keys: Collection[int], inputs: Iterable[Inputs]) -> RowLocks:
        """Locks what the checks of these stored records and these inputs will read.

        Each write does so for itself. Before several, one call for all keeps two such requests from a deadlock.
        """
        locks, linking = self._row_locks(), defaultdict[str, set[Any]](set)
        for each, given in (
            pair for values in inputs for pair in values.items() if locks.plan and pair[0].attribute.to
        ):
            # The write itself reports what is wrong with an input.
            with suppress(ValueError, ValidationError):
                if (value := _typed(each, given)) is not None:
                    linking[each.attribute.uid].update(value if each.is_many else [value])
        locks.lock_related(keys, linking)
        return locks

    def open_form(self, keys: Collection[int], inputs: Iterable[Inputs] = ()) -> None:
        """For the records of a form, before its first write: `locked` and `old()` will take them as they are now.

        The caller holds their row locks.
        """
        write, entity_class = self._write, self.entity_class
        self.lock_related(keys, inputs)
        locks = find_locks(write.state, write.givens, entity_class, keys, write)
        olds = read_old_values(write, entity_class, [key for key in keys if key not in locks])
        write.opened.update({(entity_class, key): old for key, old in olds.items()})
        events_of(write).before_update(write, entity_class, keys)

    def create(
        self, inputs: Inputs, *, key: int | None = None, check: bool = True, problems: Sequence[Problem] = ()
    ) -> Record:
        """An attribute that is not among `inputs` gets its default."""
        with triggering(self._write) as outcome:
            record = self._create(inputs, key, check, problems)
        outcome.show(record)
        return record

    def update(self, record: Record, inputs: Inputs, *, check: bool = True, problems: Sequence[Problem] = ()) -> bool:
        """`record` is as `lock` gave it, and gets the new values. Returns whether any of them differs."""
        with triggering(self._write) as outcome:
            is_changed = self._update(record, inputs, check, problems)
        outcome.show(record)
        return is_changed

    def _create(self, inputs: Inputs, key: int | None, check: bool, problems: Sequence[Problem]) -> Record:
        self._access.require("add", self.entity_class.entity)
        record, found = self.entity_class.model(pk=key), list(problems)
        save = _Save(self.lock_related([], [inputs]), self._write.givens, is_new=True)
        values = self._accept(record, inputs, found)
        if not found:
            computed = self.entity_class.apply_default_formulas(
                record, [each.attribute.name for each in values], self._write.givens, lock=save.locks.lock_for_formula
            )
            self._assign(record, {each: getattr(record, each.field.attname) for each in computed}, found, computed=True)
        parents = self._table.values_of(record, (each for each in self._columns if each.attribute.inline))
        require_open_parents(self._write, self.entity_class, [parents])
        self._require_sound(record, [each for each in self._columns if not each.attribute.on_save], found)
        for each in self._on_save.fields:
            save.locks.lock_for_formula(record, each)
        self._require_none(self._on_save.prepare_new(record, save.givens))
        events_of(self._write).before_create(self._write, self.entity_class, [parents])
        if self._write.sandbox and key is None:
            record.pk = self._write.sandbox.new_key(self.entity_class)
        self._store(record, values, force_insert=True)
        linked = self._write_links(record, values, {})
        if self._on_save.needs_stored:
            self._store_on_save(record, save)
        self._log.created({record.pk: self._table.values_of(record, self._columns) | linked})
        if (wheres := self._access.limits("add", self.entity_class.entity)) is not None:
            save.to_meet = "add", wheres
        self._conclude(record, save, check)
        return record  # type: ignore[no-any-return]

    def _update(self, record: Record, inputs: Inputs, check: bool, problems: Sequence[Problem]) -> bool:
        self._access.require("change", self.entity_class.entity)
        save = self._begin(record, inputs)
        if (wheres := self._access.limits("change", self.entity_class.entity)) is not None:
            save.to_meet = "change", self._require_grant("change", record, wheres)
        before, found = self._present(record, inputs) | save.earlier, list(problems)
        values = self._accept(record, inputs, found)
        for each in (each for each in values if each.is_many and self._access.hides_links(each)):
            had = set(before[each.attribute.uid] or ())
            hidden = had - set(linked_keys(each, [record.pk], self._access)[record.pk])
            values[each] = sorted({*(values[each] or ()), *hidden}) or None
        edits = self._edits(values, before)
        if edits or found:
            require_unlocked(self._write, self.entity_class, [record.pk])
            require_open_parents(self._write, self.entity_class, [edits])
        columns = [each for each in values if each.is_column]
        self._require_sound(record, columns, found)
        if edits and not self._on_save.needs_stored:
            self._require_none(self._on_save.compute(record, save.givens))
            columns += self._on_save.fields
        if edits:
            events_of(self._write).before_update(self._write, self.entity_class, [record.pk], edits)
        self._store(record, values, update_fields=[each.name for each in columns])
        linked = self._write_links(record, values, before)
        if edits and self._on_save.needs_stored:
            self._store_on_save(record, save)
        after = self._table.values_of(record, [*values, *self._on_save.fields]) | linked
        self._log.updated({record.pk: before}, {record.pk: after})
        save.changed = {uid for uid in after if not is_same(before[uid], after[uid])}
        self._conclude(record, save, check)
        return bool(save.changed)

    def note_changed_children(self, record: Record) -> None:
        """Before `check`: the save has gone on to change inline children, which `on_save` counts as a change."""
        save = self._unchecked[record.pk]
        events_of(self._write).rows_changed(self._write, self.entity_class, record.pk)
        if self._on_save.reads_lists or (self._on_save and not (save.is_new or save.changed)):
            before = self._table.values_of(record, self._on_save.fields)
            self._log.extend_updates({record.pk: before}, {record.pk: self._store_on_save(record, save)})

    def value_problems(self, inputs: Inputs) -> list[Problem]:
        """What is wrong with each value by itself. It writes nothing, so a page can show all of these at once."""
        problems: list[Problem] = []
        self._assign(self.entity_class.model(), inputs, problems)
        return problems

    def check(self, record: Record, *, links: bool = True) -> None:
        """The grant's `where` on the result, the rules, and with `links` that each required `many` has one."""
        save = self._unchecked.pop(record.pk)
        self._check(record, save, partial(is_affected, self._write, self.entity_class), links=links)

    def _row_locks(self) -> RowLocks:
        return RowLocks(self._write.state, self.entity_class)

    def _begin(self, record: Record, inputs: Inputs) -> _Save:
        locks = self.lock_related([record.pk], [inputs])
        givens = read_old_values(self._write, self.entity_class, [record.pk])[record.pk]
        return _Save(locks, givens, earlier=self._table.values_of(record, self._on_save.fields))

    def _edits(self, values: Inputs, before: Values) -> Values:
        """Those of the values that differ from the stored ones."""
        logged = {
            each.attribute.uid: value if _is_upload(value) else self._table.logged(each, value)
            for each, value in values.items()
        }
        return {uid: value for uid, value in logged.items() if _is_upload(value) or not is_same(before[uid], value)}

    def _store_on_save(self, record: Record, save: _Save) -> Values:
        results = self._on_save.store(self._write, {record.pk: save.givens}, {record.pk: save.earlier})[record.pk]
        self._on_save.show(record, results)
        record._forget_results()
        return results

    def _conclude(self, record: Record, save: _Save, check: bool) -> None:
        if check:
            self._check(record, save, lambda key, rule: save.is_new or reads_any(rule, save.changed))
        else:
            self._unchecked[record.pk] = save

    def _check(self, record: Record, save: _Save, applies: Callable[[int, Node], bool], *, links: bool = True) -> None:
        # Defaults and inline children may have brought further records into reach.
        save.locks.lock_related([record.pk])
        if save.to_meet:
            self._require_grant(save.to_meet[0], record, save.to_meet[1], of_result=True)
        found = violations(self.entity_class, {record.pk: save.givens}, links=links, applies=applies)
        self._require_none(found.get(record.pk, ()))

    def _require_none(self, problems: Sequence[Problem]) -> None:
        if problems:
            raise InvalidRecordError.of(problems, self._access)

    def _require_grant(
        self, action: Action, record: Record, wheres: tuple[str, ...], *, of_result: bool = False
    ) -> tuple[str, ...]:
        """Returns those of the conditions that hold."""
        if met := self._access.grants_met(self.entity_class, record.pk, wheres):
            return met
        name = self.entity_class.entity.name
        if of_result:
            raise PermissionDeniedError(
                f"With these values, it is not a record of {name} that your groups may {action}."
            )
        raise PermissionDeniedError(f"None of your groups may {action} this record of {name}.")

    def check_links(self, record: Record) -> None:
        found = violations(self.entity_class, {record.pk: self._write.givens}, applies=lambda key, rule: False)
        self._require_none(found.get(record.pk, ()))

    def _present(self, record: Record, fields: Iterable[AttributeField]) -> Values:
        present = self._table.values_of(record, fields)
        for uid in (each.attribute.uid for each in fields if each.is_many):
            present[uid] = None if record._state.adding else self._table.links(uid, [record.pk]).get(record.pk)
        return present

    def _accept(self, record: Record, inputs: Inputs, problems: list[Problem]) -> dict[AttributeField, Any]:
        """Sets the inputs that the user may edit, and returns those. One that has an `on_save` is ignored."""
        editable = {}
        for each, value in inputs.items():
            self._access.require_visible(each)
            if self._access.may_edit(each):
                editable[each] = value
            elif not (each.attribute.on_save or self._is_as_it_stands(record, each, value)):
                raise PermissionDeniedError(f"None of your groups may change {each.entity.name}.{each.attribute.name}.")
        return self._assign(record, editable, problems)

    def _is_as_it_stands(self, record: Record, field: AttributeField, value: Any) -> bool:
        """A record may be sent back as it was read. A computed default has no value yet that an input could equal."""
        if _is_upload(value) or (record._state.adding and field.attribute.default_formula):
            return False
        present = self._present(record, [field])[field.attribute.uid]
        if present and field.is_many and self._access.hides_links(field):
            present = linked_keys(field, [record.pk], self._access)[record.pk] or None
        try:
            return is_same(None if present == "" else present, self._table.logged(field, _typed(field, value)))
        except (ValueError, ValidationError):
            return False

    def _assign(
        self, record: Record, inputs: Inputs, problems: list[Problem], *, computed: bool = False
    ) -> dict[AttributeField, Any]:
        """Only what is written is checked, so that no message tells of a value that the user may not see."""
        values = {}
        for each, given in inputs.items():
            try:
                values[each] = value = _typed(each, given)
                # A default may link to any row, and a reference may stay at one that is hidden.
                stays = (
                    each.is_column
                    and each.attribute.to
                    and not record._state.adding
                    and value == getattr(record, each.field.attname)
                )
                self._validate(each, value, checks_links=not (self._links_exist or computed or stays))
                if each.attribute.accept and value is not None:
                    _check_image(each, value, record)
            except ValidationError as error:
                problems += [(each, message) for message in error.messages]
            except ValueError as error:
                problems.append((each, str(error)))
            else:
                if each.is_column:
                    setattr(record, each.field.attname, value)
        return values

    def _validate(self, field: AttributeField, value: Any, *, checks_links: bool) -> None:
        if value is None:
            # Links that the user cannot see may still meet it, which `check` finds out.
            if field.attribute.required and not (field.is_many and self._access.hides_links(field)):
                raise ValueError(_("This is required."))
        elif field.attribute.type == "file":
            if _is_upload(value):
                check_size(value)
        elif not field.attribute.to:
            field.field.run_validators(value)
        elif checks_links:
            keys = value if field.is_many else [value]
            found = self._access.link_targets_among(field, keys)
            if missing := [str(key) for key in keys if key not in found]:
                raise ValueError(f"{field.attribute.to} has no record {', '.join(missing[:10])}.")

    def _require_sound(self, record: Record, columns: Sequence[AttributeField], problems: list[Problem]) -> None:
        faulty = {each for each, message in problems if each}
        required = [each for each in columns if each.attribute.required and each not in faulty]
        empty = [
            each for each in required if each.is_empty_in(record) and not (problems and each.attribute.default_formula)
        ]
        if problems or empty:
            # The database would tell of a clash only on the next try.
            twins = [each for each in clashes(record, self._access, faulty) if each[0]]
            missing = [(each, _("This is required.")) for each in empty]
            raise InvalidRecordError.of([*problems, *missing, *twins], self._access)

    def _store(self, record: Record, values: Inputs, **options: Any) -> None:
        for each, value in values.items():
            if each.attribute.type == "file" and _is_upload(value):
                path = each.field.storage.save(each.field.generate_filename(record, value.name), repeatable(value))
                self._write.uploads.append(path)
                setattr(record, each.field.attname, path)
        try:
            # Finding out which value clashed needs a transaction that is still usable.
            with transaction.atomic(savepoint=self._may_clash):
                store_record(record, sends_signals=not self._write.sandbox, **options)
        except IntegrityError:
            problems = clashes(record, self._access) if self._may_clash else []
            raise InvalidRecordError.of(problems or [(None, str(RACE))], self._access) from None
        except OperationalError as error:
            if not is_too_large(error):
                raise
            message = _("The record is too large for PostgreSQL, so shorten some values: %(cause)s")
            cause = str(error).partition("\n")[0]
            raise InvalidRecordError.of([(None, message % {"cause": cause})], self._access) from None
        record._forget_results()

    def _write_links(self, record: Record, values: Inputs, before: Values) -> Values:
        after = {each.attribute.uid: self._table.logged(each, keys) for each, keys in values.items() if each.is_many}
        for uid, keys in after.items():
            self._table.change_links(uid, record.pk, before.get(uid), keys)
        return after


def _is_upload(value: Any) -> bool:
    return isinstance(value, File) and not (isinstance(value, FieldFile) and value._committed)  # type: ignore[attr-defined]


def _check_image(field: AttributeField, value: Any, record: Record) -> None:
    """The file that the record has may stay, since it may be from before `accept`."""
    if _is_upload(value):
        check_image(value)
    elif value != getattr(record, field.name).name:
        check_stored_image(field.field, value)


def _typed(field: AttributeField, value: Any) -> Any:
    """Blank text and an empty list of links are None. Raises ValueError or ValidationError."""
    if field.attribute.type == "file":
        return value if _is_upload(value) and value.name else getattr(value, "name", value) or None
    if field.is_many and isinstance(value, Iterable) and not isinstance(value, str | dict):
        value = [item.pk if isinstance(item, models.Model) else item for item in value]
    return field.rules.parse(value.pk if isinstance(value, models.Model) else value)
