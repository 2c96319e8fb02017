"""Creates, updates, upserts and deletes a list of records. A refusal has each problem under its item's position."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from dynmodel.errors import (
    DynmodelError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    ProtectedRecordError,
)
from dynmodel.http.paging import MAX_SIZE
from dynmodel.records.constraints import Clash, InvalidRecordError
from dynmodel.records.deleting import Deletion, DeletionRefusedError, delete_records
from dynmodel.records.inputs import lock_for_json, write_json
from dynmodel.records.link_keys import key_attributes, resolve_link, with_known_links
from dynmodel.records.queries import is_record_id, lock_records, no_such_record
from dynmodel.records.reading import RecordReader
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.saving import RecordWriter
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.schema.names import quote, suggest
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

Json = dict[str, Any]
Problems = dict[str, Sequence[str]]

_SWAP = (
    "Item {other} gives this value up only for one that is still taken. To swap unique values, first give one of the "
    "records a spare value in a request of its own."
)


def require_list(items: Any, verb: str, name: str = "body") -> None:
    if not isinstance(items, list | tuple):
        raise InvalidArgumentError.for_fields({name: ["Expected a list."]})
    if len(items) > MAX_SIZE:
        raise InvalidArgumentError(f"One request may {verb} {MAX_SIZE} records at most; this has {len(items):,}.")


def create_many(write: WriteTransaction, entity_class: EntityClass, items: Sequence[Any]) -> list[Json]:
    """Finding every bad item takes a savepoint for each, so only a list that has been refused pays for that."""
    items = with_known_links(write.access, entity_class, items)
    writer, records = RecordWriter(write, entity_class), []
    lock_for_json(writer, items)
    try:
        with write_transaction():
            for at, item in enumerate(items):
                with _at(at):
                    records.append(write_json(writer, write.access, None, item, prefix=f"{at}."))
    except InvalidRecordError as first:
        if len(items) == 1:
            raise
        try:
            return _ListWrite(write, entity_class, [_Item(at, item, None) for at, item in enumerate(items)]).run()
        except (PermissionDeniedError, ProtectedRecordError):
            # The first bad item decides the status.
            raise first from None
    return RecordReader(entity_class, write.access).read(records)


def update_many(write: WriteTransaction, entity_class: EntityClass, items: Sequence[Any]) -> list[Json]:
    _require_objects(items)
    keys = _parse_ids({f"{at}.id": item.get("id") for at, item in enumerate(items)})
    _require_distinct(list(keys.values()), "id")
    _lock_all(write, entity_class, keys)
    pairs = zip(with_known_links(write.access, entity_class, items), keys.values(), strict=True)
    return _ListWrite(write, entity_class, [_Item(at, values, key) for at, (values, key) in enumerate(pairs)]).run()


def upsert(write: WriteTransaction, entity_class: EntityClass, items: Sequence[Any], key: Any) -> list[Json]:
    """A record that the user cannot see is never matched. Its key is then taken, as it would be for a create."""
    field = _key_field(write, entity_class, key)
    _require_objects(items)
    values = _key_values(write, field, items)
    _require_distinct(values, key)
    found = _lock_by_key(write, entity_class, field, values)
    pairs = zip(with_known_links(write.access, entity_class, items), values, strict=True)
    listed = [_Item(at, item, found.get(value), (field, value)) for at, (item, value) in enumerate(pairs)]
    return _ListWrite(write, entity_class, listed).run()


def delete_many(write: WriteTransaction, entity_class: EntityClass, ids: Sequence[Any]) -> None:
    keys = _parse_ids({f"ids.{at}": each for at, each in enumerate(ids)})
    _lock_all(write, entity_class, keys)
    try:
        with transaction.atomic():
            delete_records(write, entity_class, set(keys.values()))
    except PermissionDeniedError as error:
        allowed = write.access.allowed_among("delete", entity_class, keys.values())
        error.fields = {
            name: ["None of your groups may delete this record."] for name in keys if keys[name] not in allowed
        }
        raise
    except DeletionRefusedError as error:
        error.fields = {name: [cause] for name, key in keys.items() if (cause := _obstacle(write, entity_class, key))}
        raise


@dataclass
class _Item:
    position: int
    values: Json
    #: None until a record is known for it.
    id: int | None
    #: The attribute and value by which an upsert finds its record.
    key: tuple[AttributeField, Any] | None = None


class _ListWrite:
    """Writes the items in their order, except that one which needs a unique value waits for the item that has it."""

    def __init__(self, write: WriteTransaction, entity_class: EntityClass, items: list[_Item]) -> None:
        self._write, self._entity_class, self._items = write, entity_class, items
        self._writer = RecordWriter(write, entity_class)
        self._untried = {item.id: item for item in items if item.id is not None}
        self._problems: dict[int, Problems] = {}
        #: By id, the positions of the items that have made a record.
        self._created: dict[int, int] = {}

    def run(self) -> list[Json]:
        lock_for_json(self._writer, (item.values for item in self._items), list(self._untried))
        for item in self._items:
            if item.id is None or self._untried.pop(item.id, None) is not None:
                self._write_with_holders(item)
        if self._problems:
            by_position = (self._problems[at] for at in sorted(self._problems))
            raise InvalidRecordError.for_fields({name: each[name] for each in by_position for name in each})
        reader = RecordReader(self._entity_class, self._write.access)
        rows = self._write.access.all_rows(self._entity_class).filter(pk__in=[item.id for item in self._items])
        records = {record["id"]: record for record in reader.dump(list(reader.rows(rows)))}
        return [records[item.id] for item in self._items]

    def _write_with_holders(self, first: _Item) -> None:
        waiting = [first]
        while waiting:
            item = waiting[-1]
            problems = self._try(item)
            holders = {name: each.holder for name in problems for each in problems[name] if isinstance(each, Clash)}
            if later := next((key for key in holders.values() if key in self._untried), None):
                waiting.append(self._untried.pop(later))
                continue
            waiting.pop()
            positions = {each.id: each.position for each in waiting if each.id is not None}
            for name, holder in holders.items():
                if holder in positions:
                    problems[name] = [*problems[name], _SWAP.format(other=positions[holder])]
            if problems:
                self._problems[item.position] = problems

    def _try(self, item: _Item) -> Problems:
        try:
            with _at(item.position), write_transaction():
                record = None if item.id is None else self._writer.lock(item.id)
                record = write_json(
                    self._writer,
                    self._write.access,
                    record,
                    item.values,
                    whole=record is None,
                    prefix=f"{item.position}.",
                    created=self._created,
                )
        except InvalidRecordError as error:
            return self._try(item) if self._has_appeared(item) else dict(error.fields or {})
        if item.id is None:
            item.id, self._created[record.pk] = record.pk, item.position
        return {}

    def _has_appeared(self, item: _Item) -> bool:
        """On PostgreSQL, another request may have created the record since it was looked for."""
        if item.id is not None or item.key is None:
            return False
        field, value = item.key
        item.id = _lock_by_key(self._write, self._entity_class, field, [value]).get(value)
        return item.id is not None


@contextmanager
def _at(position: int) -> Iterator[None]:
    """Says which item a refusal is about, if that names no field."""
    try:
        yield
    except DynmodelError as error:
        if not error.fields:
            error.fields = {str(position): [error.message]}
            error.message = f"{position}: {error.message}"
            error.args = (error.message,)
        raise


def _refuse(problems: Problems) -> None:
    if problems:
        raise InvalidArgumentError.for_fields(problems)


def _require_objects(items: Sequence[Any]) -> None:
    _refuse({str(at): ["Expected a JSON object."] for at, item in enumerate(items) if not isinstance(item, dict)})


def _require_distinct(values: Sequence[Any], name: str) -> None:
    first: dict[Any, int] = {}
    repeats = {at: first[value] for at, value in enumerate(values) if first.setdefault(value, at) != at}
    _refuse(
        {f"{at}.{name}": [f"Item {other} has the same {name}. Give each record once."] for at, other in repeats.items()}
    )


def _parse_ids(given: dict[str, Any]) -> dict[str, int]:
    _refuse({name: ["Expected a record's id."] for name, each in given.items() if not is_record_id(str(each))})
    return {name: int(each) for name, each in given.items()}


def _lock_all(write: WriteTransaction, entity_class: EntityClass, keys: dict[str, int]) -> None:
    """By id, so that two requests for the same records queue and do not deadlock. Raises NotFoundError."""
    RowLocks(write.state, entity_class).lock_parents(list(keys.values()))
    found = set(lock_records(write.access.rows(entity_class).filter(pk__in=keys.values())))
    if missing := {name: [no_such_record(entity_class, key).message] for name, key in keys.items() if key not in found}:
        raise NotFoundError(" ".join(each[0] for each in list(missing.values())[:5]), fields=missing)


def _key_field(write: WriteTransaction, entity_class: EntityClass, name: Any) -> AttributeField:
    if isinstance(name, str) and name in entity_class.fields:
        write.access.require_visible(entity_class.fields[name])
    keys = {
        each.attribute.name: each
        for each in key_attributes(entity_class).values()
        if write.access.may_see(each) and not each.attribute.on_save
    }
    if isinstance(name, str) and name in keys:
        return keys[name]
    entity = entity_class.entity.name
    problem = f"{entity} has no unique attribute {quote(name)}." if name else "Name the attribute that finds a record."
    hint = suggest(str(name or ""), keys) or " Make one unique, or update the records by their ids."
    raise InvalidArgumentError.for_fields({"key": [problem + hint]})


def _key_values(write: WriteTransaction, field: AttributeField, items: Sequence[Json]) -> list[Any]:
    name, values, problems = field.attribute.name, [], Problems()
    for at, item in enumerate(items):
        try:
            given = resolve_link(write.access, field, item.get(name)) if field.attribute.to else item.get(name)
            if (value := field.rules.clean(given)) is None:
                raise ValueError("This is required, since it is the key.")
            values.append(value)
        except ValueError as error:
            problems[f"{at}.{name}"] = [str(error)]
    _refuse(problems)
    return values


def _lock_by_key(
    write: WriteTransaction, entity_class: EntityClass, field: AttributeField, values: Sequence[Any]
) -> dict[Any, int]:
    if not write.access.may("view", entity_class.entity):
        return {}
    column = field.field.attname
    rows = write.access.rows(entity_class).filter(**{f"{column}__in": values})
    RowLocks(write.state, entity_class).lock_parents(list(rows.values_list("pk", flat=True)))
    return dict(rows.filter(pk__in=lock_records(rows)).values_list(column, "pk"))


def _obstacle(write: WriteTransaction, entity_class: EntityClass, key: int) -> str | None:
    deletion = Deletion(write.state, entity_class.entity.name, [key])
    if deletion.protected:
        return "Other records still need this one."
    return next((lock.explain(write.access) for lock in deletion.locks(write.access)), None)
