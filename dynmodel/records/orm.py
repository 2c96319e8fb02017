"""Makes the ORM's own writes on an entity's class go into the change log, and never into a retired column.

These apply no rule and no permission, as a plain `save()` never does in Django. `locked` and `on_save` do hold,
and automations fire.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from django.db import IntegrityError, connection, models, transaction
from django.db.models import ProtectedError

from dynmodel.errors import StaleBaselineError
from dynmodel.records.automations.triggering import events_of, triggering
from dynmodel.records.changelog.writing import ChangeLog
from dynmodel.records.constraints import InvalidRecordError
from dynmodel.records.deleting import Deletion, DeletionRefusedError
from dynmodel.records.rules.changing import changing
from dynmodel.records.rules.locked import require_open_parents
from dynmodel.records.rules.on_save import OnSave
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.tables import batched
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.storage.classes.entity_class import EntityClass, Record
from dynmodel.storage.state import ModelState


def live_class(kept: EntityClass, state: ModelState) -> EntityClass:
    """The present class of an entity. Raises StaleBaselineError if a write through the kept one would go astray."""
    live, uid = state.class_with(kept.entity.uid), kept.entity.uid
    if live is kept:
        return kept
    then = (pair for pair in kept.layout.catalogue.tables[uid].attributes.items() if not pair[1].retired)
    if live is None or not all(
        (now := state.catalogue.tables[uid].attributes.get(key))
        and not now.retired
        and now.column.name == stored.column.name
        and now.column.shape.holds(stored.column.shape)
        for key, stored in then
    ):
        raise StaleBaselineError(
            f"This class of {kept.entity.name} is from before a publish that changed its attributes, so nothing was "
            "written. Call get_entity_class again, inside writing()."
        )
    return live


class _OrmWrite:
    def __init__(self, write: WriteTransaction, kept: EntityClass) -> None:
        self._write, self._kept, self._live = write, kept, live_class(kept, write.state)
        self._log, self._on_save = ChangeLog(write, self._live), OnSave.of(self._live)

    def changing(
        self, keys: Iterable[int], uids: Collection[str] | None = None, values: Mapping[str, Any] | None = None
    ) -> AbstractContextManager[Collection[int]]:
        """`values` are what the records are to get, by Python name."""
        links = (each for each in self._kept.fields.values() if each.attribute.inline)
        given = ((each, (values or {}).get(name)) for each in links for name in (each.name, each.field.attname))
        keyed = ((each, getattr(value, "pk", value)) for each, value in given)
        coming = {each.attribute.uid: key for each, key in keyed if isinstance(key, int)}
        return changing(self._write, self._log, keys, uids, coming=coming)

    def apply_defaults(self, record: Record) -> None:
        locks = RowLocks(self._write.state, self._live)
        self._kept.apply_default_formulas(record, givens=self._write.givens, lock=locks.lock_for_formula)

    def before_insert(self, records: Sequence[Any]) -> None:
        links, shared = [each for each in self._kept.fields.values() if each.attribute.inline], dict[Any, Any]()
        on_save = OnSave.of(self._kept)
        for record in records if links or on_save else ():
            # Takes over the id of a linked record that was saved after it was assigned.
            record._prepare_related_fields_for_save(operation_name="save")
            if problems := on_save.prepare_new(record, self._write.givens, shared):
                raise InvalidRecordError.of(problems, self._write.access)
        parents = [
            {each.attribute.uid: each.field.to_python(getattr(record, each.field.attname)) for each in links}
            for record in records
        ]
        events_of(self._write).before_create(self._write, self._live, parents)
        require_open_parents(self._write, self._live, parents)

    def after_insert(self, records: Sequence[Any]) -> None:
        for batch in batched(records):
            by_key = {record._meta.pk.to_python(record.pk): record for record in batch}
            if self._on_save.needs_stored or self._kept is not self._live:
                for key, results in self._on_save.store(
                    self._write, dict.fromkeys(by_key, self._write.givens), {}
                ).items():
                    self._on_save.show(by_key[key], results)
            self._log.created(self._log.table.read(by_key))

    def show_on_save(self, record: Record, key: int) -> None:
        if self._on_save:
            self._on_save.show(record, self._log.table.read([key], self._on_save.uids)[key])


@contextmanager
def _writing(model: Any, records: Iterable[Any] = ()) -> Iterator[_OrmWrite]:
    """`records` are the objects that are being saved. They get what automations set, or the next save would undo it."""
    with write_transaction() as write:
        with triggering(write) as outcome:
            yield _OrmWrite(write, model._entity_class)
        for record in records:
            outcome.show(record)


def delete_as_django(
    write: WriteTransaction, target: str, keys: Iterable[Any], origin: Any
) -> tuple[int, dict[str, int]]:
    """Answers and refuses as Django's own `delete` does."""
    try:
        counts = Deletion(write.state, target, keys, lock=True).carry_out(write, origin)
    except DeletionRefusedError as refusal:
        holders = {
            record
            for entity_class, ids in refusal.holders.items()
            for batch in batched(ids)
            for record in entity_class.records().filter(pk__in=batch)
        }
        raise ProtectedError(refusal.message, holders) from refusal
    return counts.total(), dict(counts)


@retry_deadlocks
def _delete(model: Any, keys: Iterable[int], origin: Any) -> tuple[int, dict[str, int]]:
    with write_transaction() as write:
        live = write.state.class_with(model._entity_class.entity.uid) or live_class(model._entity_class, write.state)
        return delete_as_django(write, live.entity.name, keys, origin)


class RecordQuerySet(models.QuerySet[Any]):
    def update(self, **values: Any) -> int:
        if self.query.is_sliced or self.query.combinator:
            return super().update(**values)  # Django refuses it.
        if values.keys() & {"id", "pk"}:
            raise ValueError("A record's id cannot be changed, since its history and its links go by it.")
        fields = self.model._entity_class.fields.values()
        uids = [each.attribute.uid for each in fields if values.keys() & {each.name, each.field.attname}]
        with _writing(self.model) as write, write.changing(self.values_list("pk", flat=True), uids, values) as keys:
            # On PostgreSQL, another record may have come to match since these were locked.
            records = self.filter(pk__in=list(keys)) if connection.vendor == "postgresql" else self
            count = models.QuerySet.update(records, **values)
        self._result_cache = None
        return count

    update.alters_data = True  # type: ignore[attr-defined]

    def delete(self) -> tuple[int, dict[str, int]]:
        if self.query.is_sliced or self.query.combinator or self.query.distinct_fields or self._fields is not None:  # type: ignore[attr-defined]
            return super().delete()  # Django refuses it.
        self._result_cache = None
        return _delete(self.model, self.values_list("pk", flat=True), self)

    delete.alters_data = delete.queryset_only = True  # type: ignore[attr-defined]

    def bulk_create(
        self,
        objs: Iterable[Any],
        batch_size: int | None = None,
        ignore_conflicts: bool = False,
        *args: Any,
        **options: Any,
    ) -> list[Any]:
        records = list(objs)
        options |= dict(zip(("update_conflicts", "update_fields", "unique_fields"), args, strict=False))
        with _writing(self.model, records) as write:
            write.before_insert(records)
            if not (ignore_conflicts or options.get("update_conflicts")):
                super().bulk_create(records, batch_size, **options)
                write.after_insert(records)
                return records
            # One at a time, since the database does not say which rows of a statement were new.
            for record in records:
                try:
                    with transaction.atomic():
                        super().bulk_create([record])
                except IntegrityError:
                    if not ignore_conflicts:
                        with write.changing(self._twins(record, options.get("unique_fields") or ())):
                            super().bulk_create([record], **options)
                else:
                    write.after_insert([record])
        return records

    def _twins(self, record: Any, names: Collection[str]) -> Iterable[int]:
        options = self.model._meta
        columns = [(options.pk if name == "pk" else options.get_field(name)).attname for name in names]
        twins = self.model.objects.filter(**{column: getattr(record, column) for column in columns})
        return twins.values_list("pk", flat=True) if columns else ()


class LoggedRecord(Record):
    objects = RecordQuerySet.as_manager()

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        with _writing(self, [self]) as write:
            keys = [] if self.pk is None else [self._meta.pk.to_python(self.pk)]
            with write.changing(keys, values=vars(self)) as existing:
                if self._state.adding:
                    write.apply_defaults(self)
                if existing:
                    write.show_on_save(self, *keys)
                else:
                    write.before_insert([self])
                models.Model.save(self, **options)
            if existing:
                write.show_on_save(self, *keys)
            else:
                write.after_insert([self])
        self._forget_results()

    def delete(self, using: Any = None, keep_parents: bool = False) -> tuple[int, dict[str, int]]:
        if self.pk is None:
            return super().delete()  # Django refuses it.
        counts = _delete(self, [self.pk], self)
        self.pk = None
        return counts


@contextmanager
def _changing_links(link_model: Any, sources: Iterable[int]) -> Iterator[None]:
    """A change of links is a change of the records that have the `many`."""
    owner = link_model._meta.auto_created
    each = next(
        each
        for each in owner._entity_class.fields.values()
        if each.is_many and each.field.remote_field.through is link_model
    )
    with _writing(owner) as write, write.changing({int(key) for key in sources}, [each.attribute.uid]):
        yield


class LinkQuerySet(models.QuerySet[Any]):
    """A related manager's `add`, `remove`, `set` and `clear` all come down to these."""

    def bulk_create(self, objs: Iterable[Any], *args: Any, **options: Any) -> list[Any]:
        links = list(objs)
        with _changing_links(self.model, (link.source_id for link in links)):
            return super().bulk_create(links, *args, **options)

    def update(self, **values: Any) -> int:
        sources = list(self.values_list("source_id", flat=True))
        for name in values.keys() & {"source", "source_id"}:
            with suppress(TypeError):
                sources.append(int(getattr(values[name], "pk", values[name])))
        with _changing_links(self.model, sources):
            return super().update(**values)

    def delete(self) -> tuple[int, dict[str, int]]:
        sources = self.values_list("source_id", flat=True)
        with _changing_links(self.model, sources):
            return super().delete()

    update.alters_data = delete.alters_data = delete.queryset_only = True  # type: ignore[attr-defined]


class LoggedLink(models.Model):
    source_id: int
    objects = LinkQuerySet.as_manager()

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        earlier = type(self).objects.filter(pk=self.pk).values_list("source_id", flat=True)
        with _changing_links(type(self), [self.source_id, *earlier]):
            super().save(**options)

    def delete(self, *args: Any, **options: Any) -> tuple[int, dict[str, int]]:
        with _changing_links(type(self), [self.source_id]):
            return super().delete(*args, **options)
