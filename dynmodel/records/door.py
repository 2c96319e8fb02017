"""Records as plain dicts, under one user's permissions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, overload
from uuid import UUID

from django.db import IntegrityError

from dynmodel.errors import InvalidArgumentError, NotFoundError, PreconditionFailedError
from dynmodel.http.paging import DEFAULT_SIZE, Page, PageRequest, require_integer
from dynmodel.records import bulk_writes
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.automations import buttons
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.deleting import delete_records
from dynmodel.records.erasing import erase_record
from dynmodel.records.filters import select_records
from dynmodel.records.inputs import write_json
from dynmodel.records.pages import PagedRecords
from dynmodel.records.queries import find_record, is_record_id, no_such_record
from dynmodel.records.querying.parameters import take_parameters
from dynmodel.records.querying.selection import Selection
from dynmodel.records.querying.summaries import summary_page
from dynmodel.records.reading import RecordReader
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.saving import RACE, RecordWriter
from dynmodel.records.transactions import WriteTransaction, check_as_at_commit, write_transaction
from dynmodel.records.undo import undo
from dynmodel.schema.document import Action
from dynmodel.schema.names import quote
from dynmodel.storage.classes.entity_class import EntityClass, Record
from dynmodel.storage.state import ModelState, read_consistently

Json = dict[str, Any]
Texts = str | Sequence[str] | None


class Records:
    """The records of one entity, spelled as in the REST API. Each call uses the version that is live then.

    With no `user`, nothing is restricted and the changes have no actor. The log says that they came through `source`.
    A refusal is a `DynmodelError`, and changes nothing. With `dry_run`, a write answers or refuses as it would, and
    stores nothing.
    """

    def __init__(self, entity: str, user: Any = None, *, source: str = "python") -> None:
        self.entity, self.user, self.source = entity, user, source
        #: The change set of the last write through this object.
        self.change_set: str | None = None
        #: The ETag of the last record that `get`, `create` or `update` returned, for `if_match`.
        self.etag: str | None = None

    def query(self, /, **parameters: Any) -> Page[Json]:
        """Takes the parameters of the API's list, such as `total__gte=5`, `where`, `expand`, `fields` and `size`."""

        def read(state: ModelState) -> Page[Any]:
            entity_class, access = self._viewing(state)
            taken, query = take_parameters(entity_class, parameters, "expand", "fields")
            selection = Selection.of(entity_class, access, **taken)
            reader = selection.reader()
            plain = reader.plain_rows() if query.keys() <= {"page", "size"} else None
            rows = plain or PagedRecords(
                entity_class,
                reader.rows(select_records(entity_class, access, query)),
                reader.rows(access.all_rows(entity_class)),
            )
            return PageRequest.from_query(query).fetch_together(
                rows, lambda page: selection.expanded(reader.dump(page))
            )

        return read_consistently(read)

    def get(self, id: int | str, *, expand: Texts = None, fields: Texts = None) -> Json:
        def read(state: ModelState) -> Json:
            entity_class, access = self._viewing(state)
            selection = Selection.of(entity_class, access, expand=expand, fields=fields)
            # The ETag is that of the whole record, so that it serves a later write.
            reader = RecordReader(entity_class, access)
            whole = reader.dump([reader.row(id)])[0]
            record = selection.expanded([selection.cut(whole)])[0]
            self.etag = reader.etag(whole, record if selection.links else None)
            return record

        return read_consistently(read)

    def summarise(
        self, /, by: Texts = None, value: Texts = None, *, where: str | None = None, **parameters: Any
    ) -> Page[Json]:
        """A page of `{by, values}`, one for each group. It also takes `ordering`, and a list's filters and paging."""
        given = {"_by": by, "_value": value, "_where": where}
        query = parameters | {name: each for name, each in given.items() if each is not None}
        return read_consistently(lambda state: summary_page(*self._viewing(state), query))

    def open_file(self, id: int | str, attribute: str, name: str | None = None) -> Any:
        """The content of a `file` attribute, open for reading bytes. With `name`, only if the file is called that."""

        def read(state: ModelState) -> Any:
            entity_class, access = self._viewing(state)
            each = entity_class.fields.get(attribute)
            if each is None or each.attribute.type != "file":
                raise NotFoundError(f"{self.entity} has no file attribute named {quote(attribute)}.")
            access.require_visible(each)
            return getattr(find_record(access.rows(entity_class), entity_class, id), each.name)

        stored = read_consistently(read)
        if not stored or name not in (None, str(stored)) or not stored.storage.exists(stored.name):
            raise NotFoundError(f"{self.entity} {id} has no file{'' if name is None else f' named {quote(name)}'}.")
        return stored.storage.open(stored.name).file

    @overload
    def create(self, values: Mapping[str, Any], *, dry_run: bool = False) -> Json: ...
    @overload
    def create(self, values: list[Mapping[str, Any]], *, dry_run: bool = False) -> list[Json]: ...
    @retry_deadlocks
    def create(self, values: Any, *, dry_run: bool = False) -> Any:
        """One record, or a list of up to 200: all or none."""
        if isinstance(values, list):
            bulk_writes.require_list(values, "create")
        with self._writing("add", dry_run) as (write, entity_class):
            if isinstance(values, list):
                return bulk_writes.create_many(write, entity_class, values)
            writer, reader = RecordWriter(write, entity_class), RecordReader(entity_class, write.access)
            return self._tagged(reader, reader.read([write_json(writer, write.access, None, values)]))

    @retry_deadlocks
    def update(
        self,
        id: int | str,
        values: Mapping[str, Any],
        *,
        if_match: str | None = None,
        whole: bool = False,
        dry_run: bool = False,
    ) -> Json:
        """Leaves the attributes that `values` does not name. With `whole`, it must name the required ones."""
        with self._writing("change", dry_run) as (write, entity_class):
            writer, reader = RecordWriter(write, entity_class), RecordReader(entity_class, write.access)
            record = _unchanged(writer.lock(id), reader, if_match)
            return self._tagged(reader, reader.read([write_json(writer, write.access, record, values, whole=whole)]))

    @retry_deadlocks
    def update_many(self, items: Sequence[Mapping[str, Any]], *, dry_run: bool = False) -> list[Json]:
        """Up to 200 records, each with its `id`: all or none. Returns them in the same order."""
        bulk_writes.require_list(items, "change")
        with self._writing("change", dry_run) as (write, entity_class):
            return bulk_writes.update_many(write, entity_class, items)

    @retry_deadlocks
    def upsert(self, items: Sequence[Mapping[str, Any]], *, key: str, dry_run: bool = False) -> list[Json]:
        """As `update_many`, but each item is found by its value of the unique attribute `key`, or else is created."""
        bulk_writes.require_list(items, "write")
        with self._writing(None, dry_run) as (write, entity_class):
            if not write.access.may("add", entity_class.entity):
                write.access.require("change", entity_class.entity)
            return bulk_writes.upsert(write, entity_class, items, key)

    @retry_deadlocks
    def delete_many(self, ids: Sequence[int | str], *, dry_run: bool = False) -> None:
        """Up to 200 records: all or none."""
        bulk_writes.require_list(ids, "delete", "ids")
        with self._writing("delete", dry_run) as (write, entity_class):
            bulk_writes.delete_many(write, entity_class, ids)

    @retry_deadlocks
    def delete(self, id: int | str, *, if_match: str | None = None, dry_run: bool = False) -> None:
        """Into the trash, with all that a cascade takes."""
        with self._writing("delete", dry_run) as (write, entity_class):
            record = RecordWriter(write, entity_class).lock(id)
            _unchanged(record, RecordReader(entity_class, write.access), if_match)
            delete_records(write, entity_class, [record.pk])

    @retry_deadlocks
    def press(self, id: int | str, name: str, *, if_match: str | None = None, dry_run: bool = False) -> Json:
        """Presses a button, and returns the record. Raises ConflictError if the button's `when` does not hold."""
        with self._writing(None, dry_run) as (write, entity_class):
            button = buttons.find_button(write.access, entity_class, name)
            reader = RecordReader(entity_class, write.access)
            record = _unchanged(RecordWriter(write, entity_class).lock(id), reader, if_match)
            buttons.press(write, button, record)
            return self._tagged(reader, reader.read([record]))

    def buttons(self, ids: Sequence[int | str]) -> dict[int, list[str]]:
        """By id, for up to 200 records: the names of the buttons that the user may press now."""
        bulk_writes.require_list(ids, "ask about", "ids")

        def read(state: ModelState) -> dict[int, list[str]]:
            entity_class, access = self._viewing(state)
            found = buttons.buttons_for(access, entity_class, [int(key) for key in ids if is_record_id(str(key))])
            return {key: [each.name for each in listed] for key, listed in found.items()}

        return read_consistently(read)

    @retry_deadlocks
    def erase(self, id: int | str, *, dry_run: bool = False) -> dict[str, int]:
        """For good, with its history and all that a cascade ties to it. Only a superuser may, and nobody can undo it.

        The record may be in the trash. Returns how many records of each entity that is.
        """
        with door_transaction(self.user, self.source, dry_run=dry_run) as write:
            erased = erase_record(write, write.state.entity_class(self.entity), id)
        self.change_set = self.change_set if dry_run else str(write.change_set)
        return {entity_class.entity.name: len(keys) for entity_class, keys in erased.items()}

    def history(self, id: int | str, *, page: Any = 1, size: Any = DEFAULT_SIZE) -> Page[Json]:
        """A record's changes, newest first. It has them still when it is deleted."""

        def read(state: ModelState) -> Page[Json]:
            entity_class, access = self._viewing(state)
            if not is_record_id(str(id)):
                raise no_such_record(entity_class, id)
            reader = ChangeReader(access)
            found = PageRequest.of(page, size).fetch_together(reader.history(entity_class, int(id)), reader.dump_all)
            if not found.count:
                find_record(access.rows(entity_class).values("pk"), entity_class, id)
            return found

        return read_consistently(read)

    def undo(
        self,
        change_set: UUID | str,
        *,
        dry_run: bool = False,
        keep_later_edits: bool = False,
        fire_automations: bool = False,
    ) -> Json:
        """As `undo_change_set`. The change set may reach into other entities."""
        undone = undo_change_set(
            change_set,
            self.user,
            source=self.source,
            dry_run=dry_run,
            keep_later_edits=keep_later_edits,
            fire_automations=fire_automations,
        )
        self.change_set = undone["change_set"] or self.change_set
        return undone

    def _viewing(self, state: ModelState) -> tuple[EntityClass, Access]:
        entity_class, access = state.entity_class(self.entity), _access(self.user, state)
        access.require("view", entity_class.entity)
        return entity_class, access

    @contextmanager
    def _writing(self, action: Action | None, dry_run: bool = False) -> Iterator[tuple[WriteTransaction, EntityClass]]:
        etag = self.etag
        with door_transaction(self.user, self.source, dry_run=dry_run) as write:
            entity_class = write.state.entity_class(self.entity)
            if action:
                write.access.require(action, entity_class.entity)
            yield write, entity_class
        if dry_run:
            self.etag = etag
        else:
            self.change_set = str(write.change_set)

    def _tagged(self, reader: RecordReader, records: Sequence[Json]) -> Json:
        self.etag = reader.etag(records[0])
        return records[0]


def read_changes(
    user: Any = None, *, after: Any = 0, entity: str | None = None, page: Any = 1, size: Any = DEFAULT_SIZE
) -> Page[Json]:
    """The changes that the user may see, oldest first. Passing the last `sequence` as `after` misses none."""

    def read(state: ModelState) -> Page[Json]:
        access, entity_class = _access(user, state), state.entity_class(entity) if entity else None
        if entity_class:
            access.require("view", entity_class.entity)
        reader = ChangeReader(access)
        changes = reader.feed(require_integer("after", after, 0), entity_class)
        return PageRequest.of(page, size).fetch_together(changes, reader.dump_all)

    return read_consistently(read)


@retry_deadlocks
def undo_change_set(
    change_set: UUID | str,
    user: Any = None,
    *,
    source: str = "python",
    dry_run: bool = False,
    keep_later_edits: bool = False,
    fire_automations: bool = False,
) -> Json:
    """Takes a change set back, and returns `{change_set, counts, changes, notes}`. Raises ConflictError if that would
    overwrite a later edit, unless `keep_later_edits` is set, which undoes the rest. It sets off no automation,
    unless `fire_automations` is set.
    """
    try:
        key = UUID(str(change_set))
    except ValueError:
        raise NotFoundError(f"There is no change set {quote(change_set)}.") from None
    with door_transaction(user, source, dry_run=dry_run) as write:
        undone = undo(write, key, keep_later_edits=keep_later_edits, fire_automations=fire_automations)
        reader = ChangeReader(write.access)
        return {
            "change_set": None if dry_run else str(undone.change_set),
            "counts": [
                {"entity": entity_class.entity.name, "action": action, "records": count}
                for (entity_class, action), count in undone.counts.items()
            ],
            "changes": reader.dump_all(undone.changes),
            "notes": undone.notes,
        }


def _access(user: Any, state: ModelState) -> Access:
    return Access(unrestricted() if user is None else user, state)


@contextmanager
def door_transaction(user: Any, source: str, *, dry_run: bool = False) -> Iterator[WriteTransaction]:
    """As `write_transaction`, but what fails at the commit is a refusal, and a dry run meets that too."""
    try:
        with write_transaction(unrestricted() if user is None else user, source, dry_run=dry_run) as write:
            yield write
            if dry_run:
                check_as_at_commit(write)
    except IntegrityError:
        # The checks passed, so another request got in between them and the commit.
        raise InvalidArgumentError(str(RACE)) from None


def _unchanged(record: Record, reader: RecordReader, if_match: str | None) -> Record:
    if if_match is not None and not reader.matches(reader.read([record])[0], if_match):
        raise PreconditionFailedError(
            "The record has changed since you read it, so nothing was written. Read it again."
        )
    return record
