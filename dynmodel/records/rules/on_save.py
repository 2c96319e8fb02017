"""Works out the attributes that have an `on_save`."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, cast

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from dynmodel.records.changelog.encoding import Values
from dynmodel.records.constraints import InvalidRecordError, Problem, clashes
from dynmodel.records.tables import StoredTable, batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.formulas.tree import Given, Node, Place, Read, Rollup, givens, members_read, operands, walk
from dynmodel.schema.scope import KEY_UID
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record
from dynmodel.storage.formulas import Givens

#: By entity name or host label: the ids of records that are being deleted, to which no result may link.
Gone = Mapping[str, Collection[Any]]


class OnSaveError(InvalidRecordError):
    """A result does not fit its attribute."""

    key: int
    problems: list[Problem]

    @classmethod
    def about(cls, key: int, problems: list[Problem], write: WriteTransaction) -> "OnSaveError":
        error = cast(OnSaveError, cls.of(problems, write.access))
        error.key, error.problems = key, problems
        return error


class OnSave:
    """Those of one entity. It is false if there are none."""

    def __init__(self, entity_class: EntityClass) -> None:
        self._entity_class = entity_class
        self.fields = _in_order([each for each in entity_class.fields.values() if each.attribute.on_save])
        self.uids = frozenset(each.attribute.uid for each in self.fields)
        nodes = [node for each in self.fields for node in walk(each.program.tree)]
        self.reads_lists = any(isinstance(node, Rollup) for node in nodes)
        #: Whether the results can be had only once the record and its links are stored.
        self.needs_stored = self.reads_lists or any(
            isinstance(node, Read) and node.place == Place() and node.member.attribute.uid == KEY_UID for node in nodes
        )
        self._same_for_all = {each for each in self.fields if _reads_no_record(each)}

    @classmethod
    def of(cls, entity_class: EntityClass) -> "OnSave":
        known = vars(entity_class)
        return known["_on_save"] if "_on_save" in known else known.setdefault("_on_save", cls(entity_class))  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        return bool(self.fields)

    def prepare_new(
        self, record: Record, given: Givens, shared: dict[AttributeField, Any] | None = None
    ) -> list[Problem]:
        """Sets the results on a record that is about to be inserted. With `needs_stored`, `store` must follow."""
        for each in self.fields:
            setattr(record, each.field.attname, None)
        problems = self.compute(record, given, shared)
        if not self.needs_stored:
            return problems
        for each in (each for each in self.fields if not each.attribute.required):
            setattr(record, each.field.attname, None)
        return [
            (each, message)
            for each, message in problems
            if each and each.attribute.required and each.is_empty_in(record)
        ]

    def compute(
        self, record: Record, given: Givens, shared: dict[AttributeField, Any] | None = None, gone: Gone | None = None
    ) -> list[Problem]:
        """Sets the results on the object. `shared` keeps those that other records of the same write can use too."""
        problems, shared = list[Problem](), {} if shared is None else shared
        for each in self.fields:
            try:
                if each not in shared or each not in self._same_for_all:
                    shared[each] = self._entity_class.computed_default(each, record, givens=given)
                value = None if shared[each] in (gone or {}).get(str(each.attribute.to), ()) else shared[each]
                setattr(record, each.field.attname, value)
                if value is None and each.attribute.required:
                    raise ValueError(_("This is required."))
                each.field.run_validators(value)
            except ValidationError as error:
                problems += [(each, message) for message in error.messages]
            except ValueError as error:
                problems.append((each, str(error)))
        return problems

    def store(
        self,
        write: WriteTransaction,
        olds: Mapping[int, Givens],
        before: Mapping[int, Values],
        gone: Gone | None = None,
    ) -> dict[int, Values]:
        """Writes and returns the results for the records in `olds`, which have just been changed. It logs nothing.

        `before` has the values that these attributes had. Raises OnSaveError.
        """
        table, shared = StoredTable.of(self._entity_class), dict[AttributeField, Any]()
        columns = [uid for uid, each in table.fields.items() if each.is_column]
        results: dict[int, Values] = {}
        for batch in batched(olds) if self else ():
            alike: dict[str, list[Record]] = defaultdict(list)
            for key, values in table.read(batch, columns).items():
                record = table.as_record(key, values | {uid: before.get(key, {}).get(uid) for uid in self.uids})
                if problems := self.compute(record, olds[key], shared, gone):
                    raise OnSaveError.about(key, problems, write)
                results[key] = table.values_of(record, self.fields)
                alike[json.dumps(results[key])].append(record)
            for records in alike.values():
                try:
                    with transaction.atomic():
                        table.update([record.pk for record in records], results[records[0].pk])
                except IntegrityError:
                    duplicate: list[Problem] = [(None, _("This record would be a duplicate of another."))]
                    problems = clashes(records[0], write.access) or duplicate
                    raise OnSaveError.about(records[0].pk, problems, write) from None
        return results

    def show(self, record: Record, values: Values) -> None:
        """Gives an object, whose class may be of an earlier version, those of the values that are worked out."""
        table = StoredTable.of(self._entity_class)
        for each in record._entity_class.fields.values():
            if (uid := each.attribute.uid) in self.uids and uid in values:
                setattr(record, each.field.attname, table.python_value(table.fields[uid], values[uid]))


def _reads_no_record(field: AttributeField) -> bool:
    return not any(members_read(field.program.tree)) and not givens(field.program.tree, "old")


def _reads_now(node: Node) -> set[str]:
    """The uids of the attributes that are read outside `old()`."""
    if isinstance(node, Read):
        return {member.attribute.uid for member in members_read(node)}
    return set() if isinstance(node, Given) else set().union(*map(_reads_now, operands(node)))


def _in_order(fields: list[AttributeField]) -> list[AttributeField]:
    """One that reads another goes after it."""
    reads = {each: _reads_now(each.program.tree) for each in fields}
    ordered: list[AttributeField] = []
    while waiting := [each for each in fields if each not in ordered]:
        pending = {each.attribute.uid for each in waiting}
        ordered.append(min(waiting, key=lambda each: bool(reads[each] & pending - {each.attribute.uid})))
    return ordered
