"""Adds and updates records of a live entity, under the same checks as a form or a REST write."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from django.db import connection

from dynmodel.errors import InvalidArgumentError
from dynmodel.publishing.jobs import last_chance_to_cancel, report_rows
from dynmodel.records.access import Access
from dynmodel.records.batches import BatchWriter, Refusal
from dynmodel.records.changelog.encoding import is_same
from dynmodel.records.constraints import WHOLE_RECORD, InvalidRecordError
from dynmodel.records.joint_writes import Row
from dynmodel.records.link_names import link_texts
from dynmodel.records.reading import linked_keys
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.notation.columns import Parsed, parser_for
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.transfer.cells import Absent
from dynmodel.transfer.loading.accidents import erasure_message, is_no_value, may_have_errors, rows_of
from dynmodel.transfer.loading.bad_rows import BatchProblems, Problem
from dynmodel.transfer.loading.links import BY_ID, stored_link_reader
from dynmodel.transfer.loading.mapping import Sheet, Target
from dynmodel.transfer.loading.preview import Merged, Outcome, Update
from dynmodel.transfer.loading.values import ColumnReader, value_reader
from dynmodel.transfer.options import Notation
from dynmodel.transfer.progress import Progress, Report
from dynmodel.transfer.scratch import KeySets
from dynmodel.transfer.sources.table import Batch, Table

#: Far below what the column holds, so that no file can use up the ids.
MAX_GIVEN_ID = 10**12
_CHUNK = 500

#: A row's number and its cells.
_FileRow = tuple[int, Sequence[str]]
#: By a row's position in its chunk, and by attribute.
_RowValues = dict[int, dict[AttributeField, Any]]


@dataclass(kw_only=True)
class Merge:
    """The caller passes only attributes that the user may edit, and decides what to commit."""

    entity_class: EntityClass
    access: Access
    table: Table
    sheet: Sheet
    targets: dict[int, Target]
    #: The attribute, or `id`, by which a row finds its record. With None, every row is added.
    key: str | None
    notation: Notation = field(default_factory=Notation)

    def __post_init__(self) -> None:
        self._fields = {at: self.entity_class.fields[name] for at, (name, _) in self.targets.items() if name != BY_ID}
        self._key_at = next((at for at, target in self.targets.items() if target.attribute == self.key), None)
        #: A stored record is read as its id and then these columns.
        self._places = {each: at for at, each in enumerate((e for e in self._fields.values() if e.is_column), start=1)}
        self._names = ["pk", *(each.field.attname for each in self._places)]
        self._own_links = [at for at, each in self._fields.items() if each.attribute.to == each.entity.name]
        self._readers = {
            column.position: self._reader(column.position, column.notation_given(self.notation))
            for column in self.sheet.columns
            if column.position in self._fields or column.position == self._key_at
        }
        key_field = self.entity_class.fields.get(self.key or "")
        if self.key and (self._key_at is None or (key_field and key_field.attribute.type in ("many", "json"))):
            raise InvalidArgumentError(f"{self.key} cannot be the key. Choose a plain attribute that has a column.")
        if not self._fields:
            raise InvalidArgumentError(f"No column of {self.table.title} goes into {self.entity_class.entity.name}.")

    def _reader(self, at: int, notation: Notation) -> ColumnReader:
        if (each := self._fields.get(at)) is None:
            return self._read_ids
        if each.attribute.to:
            return stored_link_reader(each, self.access, self.targets[at].match)
        return value_reader(each, notation)

    def _read_ids(self, cells: Sequence[str]) -> Parsed:
        values, refusals = parser_for("integer", Notation()).parse(cells)
        unfit = (at for at, key in enumerate(values) if key is not None and not 0 < key <= MAX_GIVEN_ID)
        return values, refusals | dict.fromkeys(unfit, f"Expected an id from 1 to {MAX_GIVEN_ID:,}.")

    def run(self, write: WriteTransaction, report: Report, *, fire_automations: bool = False) -> Merged:
        self._writer = BatchWriter(write, self.entity_class, links_exist=True, fire_automations=fire_automations)
        self._result = Merged(list(self._fields.values()))
        done, waiting = 0, list[_FileRow]()
        with closing(KeySets()) as self._seen, self._writer:
            for batch in self.table.batches():
                self._result.bad_rows.add_batch(self.table, batch, BatchProblems())
                for chunk in _chunks(rows_of(batch), _CHUNK):
                    waiting += self._write_all(chunk, may_wait=True)
                    done += len(chunk)
                    report(Progress(stage="loading", source=self.table.title, done=done, total=self.sheet.rows))
                    report_rows(self.table.title, done, self.sheet.rows)
            self._write_waiting(waiting)
        self._result.put_in_words(self.access, self.entity_class)
        last_chance_to_cancel()
        return self._result

    def _write_waiting(self, waiting: list[_FileRow]) -> None:
        """These rows point at records that later rows may have added."""
        size, may_wait = _CHUNK, True
        while waiting:
            report_rows(self.table.title, self.sheet.rows - len(waiting), self.sheet.rows)
            rest = [row for chunk in _chunks(waiting, size) for row in self._write_all(chunk, may_wait=may_wait)]
            if size > 1:
                size = 1 if len(rest) > len(waiting) * 0.9 else size
            else:
                may_wait = len(rest) < len(waiting)
            # A long chain gets on only row by row, and only in one direction, so each round goes the other way.
            waiting = rest[::-1] if size == 1 else rest

    def _write_all(self, rows: Sequence[_FileRow], *, may_wait: bool) -> list[_FileRow]:
        """Returns the rows that have to wait for another."""
        batch = Batch([number for number, _ in rows], list(zip(*(cells for _, cells in rows), strict=True)))
        problems, columns = BatchProblems(), {}
        for position, read in self._readers.items():
            columns[position], refusals = read(batch.columns[position])
            problems.enter(position, refusals)
        keys = [None] * len(rows) if self._key_at is None else columns[self._key_at]
        self._keep_hidden_references(batch, keys, columns, problems)
        waiting = [at for at in sorted(problems) if may_wait and all(p in self._own_links for p, _ in problems[at])]
        records = self._match(batch, keys, problems)
        before, after = self._locked_changes(batch, columns, records, problems)
        values = list(zip(*(columns[position] for position in self._fields), strict=True))
        to_write: dict[int, Row] = {}
        for at in (at for at in range(len(rows)) if at not in problems):
            if at not in records:
                # A row of an export gets its id back, so that the links in other exported files still hold.
                key = keys[at] if self.key == BY_ID else None
                to_write[at] = Row(key, self._for_new_record(values[at], rows[at][1]))
            elif after[at]:
                to_write[at] = Row(records[at][0], after[at], before[at])
        self._write(to_write, problems)
        for at in (at for at in range(len(rows)) if at not in problems):
            if at in records and after[at]:
                self._result.note_update(Update(batch.numbers[at], records[at][0], before[at], after[at]))
            outcome: Outcome = "added" if at not in records else "updated" if after[at] else "unchanged"
            self._result.count(batch.numbers[at], outcome, values[at])
        for at in waiting:
            del problems[at]
        self._result.bad_rows.add_batch(self.table, batch, problems)
        return [rows[at] for at in waiting]

    def _match(self, batch: Batch, keys: Sequence[Any], problems: BatchProblems) -> dict[int, Any]:
        """The record of each row that has one."""
        if self._key_at is None:
            return {}
        sound = {at: key for at, key in enumerate(keys) if at not in problems}
        texts = {at: str(key) for at, key in sound.items() if key is not None}
        stored, records = self._records([sound[at] for at in texts]), {}
        earlier = set(self._seen.find("keys", texts.values()))
        self._seen.add("keys", texts.values())
        key_field, cells = self._fields.get(self._key_at), batch.columns[self._key_at]
        for at, key in sound.items():
            if not (found := stored.get(key, ())) and is_no_value(key_field, cells[at], key):
                problems[at].append((self._key_at, "This is no key, so the row cannot find its record."))
            elif key is None:
                continue
            elif texts[at] in earlier:
                problems[at].append((self._key_at, "An earlier row has the same key."))
            elif len(found) > 1:
                problems[at].append((self._key_at, "Several records have this key."))
            elif key in self._hidden_ids:
                problems[at].append((self._key_at, "Another record already has this id."))
            elif found:
                records[at] = found[0]
            earlier.add(texts.get(at, ""))
        return records

    def _locked_changes(
        self, batch: Batch, columns: dict[int, Any], records: dict[int, Any], problems: BatchProblems
    ) -> tuple[_RowValues, _RowValues]:
        """Locks only the records that change, since their other writers wait until the import ends."""
        found = BatchProblems()
        before, after = self._changes(batch, columns, records, found)
        changing = {at: record for at, record in records.items() if after[at]}
        if changing and connection.vendor == "postgresql":
            locking = self._rows.select_for_update(no_key=True).filter(pk__in=[each[0] for each in changing.values()])
            locked, again, key = {record[0]: record for record in locking}, {}, self._key_place
            has_many = any(each.is_many for each in self._fields.values())
            for at, record in changing.items():
                if (now := locked.get(record[0])) is None or now[key] != record[key]:
                    found[at] = [(self._key_at, "Somebody has just deleted this record, or changed its key.")]
                elif now != record or has_many:
                    again[at] = now
                    found.pop(at, None)
            for values, newer in zip((before, after), self._changes(batch, columns, again, found), strict=True):
                values.update(newer)
        for at, more in found.items():
            problems[at] += more
        return before, after

    def _changes(
        self, batch: Batch, columns: dict[int, Any], records: dict[int, Any], problems: BatchProblems
    ) -> tuple[_RowValues, _RowValues]:
        """The stored values that the rows would change, and what they would become."""
        before: _RowValues = {at: {} for at in records}
        after: _RowValues = {at: {} for at in records}
        for position, each in self._fields.items() if records else ():
            values, cells = columns[position], batch.columns[position]
            is_text, is_json = each.attribute.definition.is_text, each.attribute.type == "json"
            has_errors = may_have_errors(cells)
            for at, present in zip(records, self._present(each, list(records.values())), strict=True):
                value, cell = values[at], cells[at]
                if (is_same(present, value) if is_json else present == value) or isinstance(cell, Absent):
                    continue
                # A spreadsheet cannot keep the spaces around a text, so their absence is no edit.
                if is_text and present is not None and present.strip() == value:
                    continue
                if (has_errors or value is None or not cell) and is_no_value(each, cell, value):
                    if present is None:
                        continue
                    problems[at].append((position, erasure_message(cell)))
                if (is_text or is_json) and isinstance(value, str) and not value.strip():
                    value = None
                if value is not None or present is not None:
                    before[at][each], after[at][each] = present, value
        return before, after

    def _present(self, field: AttributeField, records: list[Any]) -> list[Any]:
        if field.is_many:
            links = linked_keys(field, [record[0] for record in records], self.access)
            return [links.get(record[0]) for record in records]
        return list(map(itemgetter(self._places[field]), records))

    def _for_new_record(self, values: Sequence[Any], cells: Sequence[str]) -> dict[AttributeField, Any]:
        """Where no empty value is allowed, an empty cell stands for the default."""
        inputs = dict(zip(self._fields.values(), values, strict=True))
        for at, each in self._fields.items() if "" in cells or None in values else ():
            if isinstance(cells[at], Absent) or (inputs[each] is None and each.attribute.required):
                del inputs[each]
        return inputs

    def _write(self, rows: dict[int, Row], problems: BatchProblems) -> None:
        added = []
        for (at, row), result in zip(rows.items(), self._writer.write_all(list(rows.values())), strict=True):
            if not isinstance(result, int):
                problems[at] = self._problems(result)
            elif self.key == BY_ID and row.key is None:
                added.append(str(result))
        # A later row must not take the record for one that was there before.
        if added:
            self._seen.add("keys", added)

    def _keep_hidden_references(
        self, batch: Batch, keys: Sequence[Any], columns: dict[int, Any], problems: BatchProblems
    ) -> None:
        """An export gives the id of a hidden record. That finds nothing, but may come back to the row that has it."""
        for position, each in self._fields.items():
            if each.is_many or not self.access.hides_links(each):
                continue
            refused = [at for at in problems if keys[at] is not None and position in dict(problems[at])]
            records = self._stored([keys[at] for at in refused])
            held = {key: found[0][self._places[each]] for key, found in records.items() if len(found) == 1}
            texts = link_texts(self.access, each, set(held.values()) - {None})
            for at in (at for at in refused if held.get(keys[at]) is not None):
                link, is_by_id = held[keys[at]], self.targets[position].match == BY_ID
                if batch.columns[position][at].strip() in (texts[link], is_by_id and str(link)):
                    columns[position][at] = link
                    problems[at] = [problem for problem in problems[at] if problem[0] != position]
                    if not problems[at]:
                        del problems[at]

    def _records(self, keys: list[Any]) -> dict[Any, list[Any]]:
        found = self._stored(keys)
        self._hidden_ids: set[int] = set()
        if self.key == BY_ID and (new := [key for key in keys if key not in found]):
            self._writer.reserve_ids(max(new))
            if self.access.row_limits(self.entity_class.entity.name) is not None:
                taken = self.access.all_rows(self.entity_class).filter(pk__in=new)
                self._hidden_ids = set(taken.values_list("pk", flat=True))
        return found

    @property
    def _key_place(self) -> int:
        return self._places[self._fields[self._key_at]] if self._key_at in self._fields else 0

    @property
    def _rows(self) -> Any:
        return self.access.rows(self.entity_class).order_by("pk").values_list(*self._names)

    def _stored(self, keys: list[Any]) -> dict[Any, list[Any]]:
        place, found = self._key_place, dict[Any, list[Any]]()
        for record in self._rows.filter(**{f"{self._names[place]}__in": keys}):
            found.setdefault(record[place], []).append(record)
        return found

    def _problems(self, error: Refusal) -> list[Problem]:
        if not isinstance(error, InvalidRecordError):
            return [(None, error.message)]
        positions = {each.attribute.name: at for at, each in self._fields.items()}
        return [
            (positions.get(name), message if name in (*positions, WHOLE_RECORD) else f"{name}: {message}")
            for name, messages in (error.fields or {}).items()
            for message in messages
        ]


def _chunks(rows: list[_FileRow], size: int) -> Iterator[list[_FileRow]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
