"""Writes many records of one entity with a few statements, and with the same results as `RecordWriter` has one by one.

It never says what is wrong. Whatever it would refuse, or cannot be sure of, it leaves to `RecordWriter`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, OperationalError, transaction
from django.db.models.signals import post_save, pre_save

from dynmodel.errors import DynmodelError
from dynmodel.records.automations.programs import EntityAutomations
from dynmodel.records.changelog.encoding import Values, differing
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.constraints import is_too_large, violations
from dynmodel.records.rules.exemptions import reads_any
from dynmodel.records.rules.lock_plans import reads_own_entity
from dynmodel.records.rules.locked import parent_links, require_open_parents, require_unlocked
from dynmodel.records.rules.old_values import read_old_values
from dynmodel.records.rules.on_save import OnSave
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.document import Action
from dynmodel.schema.formulas.tree import givens, members_read
from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

Columns = dict[AttributeField, list[Any]]


class Row(NamedTuple):
    #: The record's id. For a new one, None unless it is to get a certain id.
    key: Any
    #: Each has passed its attribute's `rules`, and each link is the id of a record that the user may link to.
    inputs: dict[AttributeField, Any]
    #: What the record has of those attributes, as read under its row lock. None for a new record.
    stored: dict[AttributeField, Any] | None = None

    @property
    def is_new(self) -> bool:
        return self.stored is None


class _DeclinedError(Exception):
    pass


def _require(condition: Any) -> None:
    if not condition:
        raise _DeclinedError


def may_write_jointly(write: WriteTransaction, entity_class: EntityClass) -> bool:
    """False where one record's write can depend on that of the one before, or is announced by itself."""
    return not (
        reads_own_entity(write.state, entity_class)
        or (write.fires_automations and EntityAutomations.of(write.state, entity_class).follows_writes)
        or any(signal.has_listeners(entity_class.model) for signal in (pre_save, post_save))
    )


class JointWriter:
    """For an entity of which `may_write_jointly` holds. The caller has called `RecordWriter.lock_related`."""

    def __init__(self, write: WriteTransaction, log: ChangeLog) -> None:
        self._write, self._access, self._log, self._table = write, write.access, log, log.table
        self._entity_class = entity_class = log.table.entity_class
        self._columns = [each for each in entity_class.fields.values() if each.is_column]
        self._on_save = OnSave.of(entity_class)
        self._defaults = [each for each in self._columns if each.attribute.default_formula]
        self._unique_uids = _unique_uids(entity_class)

    def write(self, rows: Sequence[Row]) -> list[int] | None:
        """Returns each row's id, or None if it has written nothing. No record may come twice."""
        new, stored = [row for row in rows if row.is_new], [row for row in rows if not row.is_new]
        try:
            self._require_plain(new, stored)
            with transaction.atomic():
                locks = RowLocks(self._write.state, self._entity_class)
                created = self._create(new, locks) if new else {}
                before, after = self._update(stored, locks) if stored else ({}, {})
        except (_DeclinedError, DynmodelError, ValidationError, ValueError, IntegrityError, DataError):
            return None
        except OperationalError as error:
            if not is_too_large(error):
                raise
            return None
        self._log.created(created)
        self._log.updated(before, after)
        keys = iter(created)
        return [next(keys) if row.is_new else row.key for row in rows]

    def _require_plain(self, new: Sequence[Row], stored: Sequence[Row]) -> None:
        added, changed = _fields_of(new), _fields_of(stored)
        _require(all(self._access.may_edit(each) and each.attribute.type != "file" for each in added | changed))
        _require(not any(each.is_many and self._access.hides_links(each) for each in changed))
        # A counter skips the numbers that stored records hold, so it has to see the rows before it.
        for each in (each for each in self._defaults if givens(each.formula.tree, "next_number")):
            if any(each not in row.inputs for row in new):
                _require(each not in added | changed)
                _require(each.uids_read.isdisjoint(other.attribute.uid for other in changed))

    def _create(self, rows: Sequence[Row], locks: RowLocks) -> dict[int, Values]:
        self._access.require("add", self._entity_class.entity)
        columns: Columns = {}
        for each in (*self._columns, *(each for each in _fields_of(rows) if each.is_many)):
            default = each.rules.default
            columns[each] = _without_blanks(each, [row.inputs.get(each, default) for row in rows])
        if self._defaults or self._on_save:
            self._compute(rows, columns, locks)
        _require_filled({each: column for each, column in columns.items() if not each.attribute.on_save})
        model = self._entity_class.model
        keys = bulk.next_ids(model, [row.key for row in rows])
        created = self._logged(keys, columns)
        require_open_parents(self._write, self._entity_class, created.values())
        stored = {each.field: column for each, column in columns.items() if each.is_column}
        bulk.insert_all(model, {model._meta.pk: keys} | stored)
        for uid in (each.attribute.uid for each in columns if each.is_many):
            self._table.add_links(uid, {key: values[uid] for key, values in created.items()})
        given = dict.fromkeys(keys, self._write.givens)
        for key, results in self._on_save.store(self._write, given if self._on_save.needs_stored else {}, {}).items():
            created[key] |= results
        locks.lock_related(keys)
        if (met := self._grants_met("add", keys)) is not None:
            _require(set().union(*met) == set(keys))
        _require(not violations(self._entity_class, given))
        return created

    def _compute(self, rows: Sequence[Row], columns: Columns, locks: RowLocks) -> None:
        """Puts the results of `default_formula` and `on_save` into `columns`."""
        model, given, known, shared = self._entity_class.model, self._write.givens, dict[Any, Any](), dict[Any, Any]()
        names = [each.field.attname for each in self._columns]
        for at, values in enumerate(zip(*(columns[each] for each in self._columns), strict=True)):
            record = model(pk=rows[at].key, **dict(zip(names, values, strict=True)))
            typed = [each.attribute.name for each in self._defaults if each in rows[at].inputs]
            computed = self._entity_class.apply_default_formulas(
                record, typed, given, lock=locks.lock_for_formula, known=known
            )
            for each in computed:
                columns[each][at] = value = getattr(record, each.field.attname)
                each.field.run_validators(value)
            for each in self._on_save.fields:
                locks.lock_for_formula(record, each)
            _require(not self._on_save.prepare_new(record, given, shared))
            for each in self._on_save.fields:
                columns[each][at] = getattr(record, each.field.attname)

    def _update(self, rows: Sequence[Row], locks: RowLocks) -> tuple[dict[int, Values], dict[int, Values]]:
        """Returns the records' values before and after."""
        write, entity_class = self._write, self._entity_class
        self._access.require("change", entity_class.entity)
        keys = [row.key for row in rows]
        olds, met = read_old_values(write, entity_class, keys), self._grants_met("change", keys)
        require_unlocked(write, entity_class, keys)
        before, after = dict[int, Values](), dict[int, Values]()
        for group in self._groups(rows):
            fields, own = list(group[0].inputs), [row.key for row in group]
            columns = {each: _without_blanks(each, [row.inputs[each] for row in group]) for each in fields}
            _require_filled(columns)
            before |= self._logged(own, {each: [row.stored[each] for row in group if row.stored] for each in fields})
            after |= self._logged(own, columns)
            stored = {each.field: column for each, column in columns.items() if each.is_column}
            bulk.update_rows(entity_class.model, own, stored, in_order=self._may_clash(fields))
            for uid in (each.attribute.uid for each in fields if each.is_many):
                self._table.replace_links(uid, {key: after[key][uid] for key in own})
        # Only an edit sets `on_save` off, and only a move asks the parent.
        if self._on_save or parent_links(write.state, entity_class):
            edits = [{uid: after[key][uid] for uid in differing(before[key], after[key])} for key in keys]
            _require(all(edits))
            require_open_parents(write, entity_class, edits)
        earlier = self._table.read(keys if self._on_save else (), self._on_save.uids)
        for key, results in self._on_save.store(write, olds, earlier).items():
            before[key] |= earlier[key]
            after[key] |= results
        locks.lock_related(keys)
        if met is not None:
            still = self._grants_met("change", keys) or ()
            _require(set().union(*map(set.intersection, met, still)) == set(keys))
        _require(
            not violations(
                entity_class, olds, applies=lambda key, rule: reads_any(rule, differing(before[key], after[key]))
            )
        )
        return before, {key: after[key] for key in keys}

    def _groups(self, rows: Sequence[Row]) -> Iterator[list[Row]]:
        """Of rows that write the same attributes. Those that may take or free a unique value stay in their order."""
        alike: dict[tuple[AttributeField, ...], list[Row]] = defaultdict(list)
        for row in rows:
            alike[tuple(row.inputs)].append(row)
        ordered = set(filter(self._may_clash, alike))
        yield from (group for fields, group in alike.items() if fields not in ordered)
        for fields, group in groupby(rows, lambda row: tuple(row.inputs)) if ordered else ():
            if fields in ordered:
                yield list(group)

    def _may_clash(self, fields: Collection[AttributeField]) -> bool:
        return not self._unique_uids.isdisjoint(each.attribute.uid for each in fields)

    def _logged(self, keys: Sequence[int], columns: Columns) -> dict[int, Values]:
        uids = [each.attribute.uid for each in columns]
        logged = [self._table.logged_column(each, column) for each, column in columns.items()]
        rows = zip(*logged, strict=True) if logged else [()] * len(keys)
        return {key: dict(zip(uids, row, strict=True)) for key, row in zip(keys, rows, strict=True)}

    def _grants_met(self, action: Action, keys: Collection[int]) -> list[set[int]] | None:
        """For each of the user's grants, the records that meet it. None if the user needs none."""
        if (wheres := self._access.limits(action, self._entity_class.entity)) is None:
            return None
        rows = self._entity_class.model.objects.filter(pk__in=list(keys)).values_list("pk", flat=True)
        return [set(self._access.meeting(rows, self._entity_class, (where,))) for where in wheres]


def _fields_of(rows: Sequence[Row]) -> set[AttributeField]:
    return set[AttributeField]().union(*(row.inputs for row in rows))


def _without_blanks(field: AttributeField, values: list[Any]) -> list[Any]:
    if field.attribute.definition.is_text or field.attribute.type == "json":
        return [None if isinstance(value, str) and not value.strip() else value for value in values]
    return values


def _require_filled(columns: Columns) -> None:
    _require(not any(None in column for each, column in columns.items() if each.attribute.required))


def _unique_uids(entity_class: EntityClass) -> set[str]:
    """Of the attributes that decide whether a record is a duplicate."""
    uids = {each.attribute.uid for each in entity_class.fields.values() if each.attribute.unique}
    for unique in entity_class.entity.unique:
        uids |= {entity_class.fields[name].attribute.uid for name in unique.attributes}
        if unique.where:
            uids |= {each.attribute.uid for each in members_read(entity_class.condition(unique.where, "unique").tree)}
    return uids
