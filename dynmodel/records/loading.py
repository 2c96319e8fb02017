"""Loads many new records at once, far quicker than `RecordWriter` and as one entry of the log."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.db import models
from django.db.models import Exists, OuterRef, QuerySet

from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.rules.lock_plans import computes_from_own_entity
from dynmodel.records.rules.locked import find_locks, parent_links
from dynmodel.records.rules.on_save import OnSave
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.tables import batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.document import Rule
from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record


class BulkLoad:
    """For a publish's transaction, in which nobody else writes. The records get the ids that follow `base`.

    The caller checks the permissions and each value. Links may point ahead, so the checks that need the stored rows
    come afterwards. The caller then removes the records that fail them or rolls back, and calls `finish`.
    """

    def __init__(self, write: WriteTransaction, entity_class: EntityClass) -> None:
        self._write, self.entity_class, self._model = write, entity_class, entity_class.model
        self.base = bulk.last_id(self._model)
        self.givens = write.givens
        #: Whether each record must be inserted before the next one's values are computed, since they may read it.
        self.goes_in_turn = computes_from_own_entity(entity_class)
        self._locks = RowLocks(write.state, entity_class)
        bulk.defer_foreign_keys()

    def apply_defaults(self, record: Record, given: Collection[str]) -> list[AttributeField]:
        """As `EntityClass.apply_default_formulas`. It also locks what the record's `on_save` will read."""
        lock = self._locks.lock_for_formula
        computed = self.entity_class.apply_default_formulas(record, given, self.givens, lock=lock)
        for each in OnSave.of(self.entity_class).fields:
            lock(record, each)
        return computed

    def insert(self, keys: Sequence[int], columns: Mapping[AttributeField, Sequence[Any]]) -> set[int]:
        """`keys` ascend. Returns those that were left out because they repeat a unique value."""
        values = {self._model._meta.pk: keys} | {each.field: column for each, column in columns.items()}
        if bulk.insert_rows(self._model, values):
            return set()
        return set(keys).difference(_keys(self._records.filter(pk__gte=keys[0])))

    def insert_links(self, field: AttributeField, pairs: Sequence[tuple[int, Any]]) -> None:
        """A link that is there already stays, once."""
        through = _links(field).model
        ends = (through._meta.get_field(name) for name in ("source", "target"))
        if pairs:
            bulk.insert_rows(through, dict(zip(ends, zip(*pairs, strict=True), strict=True)))

    def without_links(self, field: AttributeField) -> Iterator[int]:
        return _keys(self._records.filter(~Exists(_links(field).filter(source=OuterRef("pk")))))

    def with_loose_links(self, field: AttributeField) -> Iterator[int]:
        """The records whose reference, or one of whose links, points at a record that is not there."""
        target, name = field.field.related_model, field.field.attname
        if field.is_many:
            loose = _links(field).filter(_has_no(target, "target_id"), source=OuterRef("pk"))
            return _keys(self._records.filter(Exists(loose)))
        return _keys(self._records.filter(_has_no(target, name), **{f"{name}__isnull": False}))

    def breaking_rules(self) -> Iterator[tuple[Rule, Iterator[int]]]:
        for rule, program in self.entity_class.rule_programs:
            yield (
                rule,
                _keys(
                    self._records.alias(_holds=program.value(models.BooleanField(), self.givens)).filter(_holds=False)
                ),
            )

    def under_locked_parents(self, bases: Mapping[EntityClass, int]) -> Iterator[tuple[AttributeField, Iterator[int]]]:
        """By inline reference: the records that would be added to a locked one, unless that is being loaded too.

        `bases` has the `base` of each entity that is.
        """
        for link in parent_links(self._write.state, self.entity_class):
            parent, name = self._write.state.classes[str(link.attribute.to)], link.field.attname
            earlier = self._records.filter(**{f"{name}__lte": bases.get(parent, bulk.last_id(parent.model))})
            locks = find_locks(self._write.state, self.givens, parent, set(earlier.values_list(name, flat=True)))
            yield link, (key for batch in batched(locks) for key in _keys(earlier.filter(**{f"{name}__in": batch})))

    def store_on_save(self) -> None:
        """Works out what had to wait for the stored rows. Raises OnSaveError."""
        if (on_save := OnSave.of(self.entity_class)).needs_stored:
            on_save.store(self._write, dict.fromkeys(_keys(self._records), self.givens), {})

    def remove(self, keys: Sequence[int]) -> None:
        """Takes out records of this load, and leaves the links from them and to them loose."""
        bulk.delete_rows(self._model, keys)

    def remove_loose_links(self) -> int:
        """Of each `many`. Returns how many there were."""
        count = 0
        for each in (each for each in self.entity_class.fields.values() if each.is_many):
            is_loose = _has_no(self._model, "source_id") | _has_no(each.field.related_model, "target_id")
            keys = list(_keys(_links(each).filter(is_loose)))
            bulk.delete_rows(_links(each).model, keys)
            count += len(keys)
        return count

    def loaded_among(self, keys: Iterable[int | None]) -> set[int]:
        return {key for batch in batched(keys) for key in _keys(self._records.filter(pk__in=batch))}

    def count_links(self, field: AttributeField) -> int:
        return _links(field).filter(source__gt=self.base).count()

    def finish(self, last: int) -> int:
        """Logs the load, keeps later records from the ids up to `last`, and returns how many were loaded."""
        bulk.reserve_ids(self._model, last)
        count = self._records.count()
        ChangeLog(self._write, self.entity_class).loaded(self.base + 1, last, count)
        return count

    @property
    def _records(self) -> QuerySet[Any]:
        return self._model.objects.filter(pk__gt=self.base)  # type: ignore[no-any-return]


def _keys(rows: QuerySet[Any]) -> Iterator[int]:
    return rows.values_list("pk", flat=True).iterator()


def _links(field: AttributeField) -> QuerySet[Any]:
    return field.field.remote_field.through.objects.all()  # type: ignore[no-any-return]


def _has_no(model: Any, key: str) -> Any:
    return ~Exists(model._base_manager.filter(pk=OuterRef(key)))
