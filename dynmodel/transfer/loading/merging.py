"""Adds and updates records of a live entity, each through the same writer as a form or a REST write."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

from dynmodel.errors import InvalidArgumentError, PermissionDeniedError
from dynmodel.records.access import Access
from dynmodel.records.batches import BatchWriter
from dynmodel.records.constraints import WHOLE_RECORD, InvalidRecordError
from dynmodel.records.reading import linked_keys
from dynmodel.records.rules.locked import RecordLockedError
from dynmodel.records.transactions import WriteTransaction
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.transfer.cells import Absent
from dynmodel.transfer.loading.bad_rows import BadRows, BatchProblems, Problem
from dynmodel.transfer.loading.links import BY_ID, stored_link_reader
from dynmodel.transfer.loading.mapping import Sheet, Target
from dynmodel.transfer.loading.values import ColumnReader, value_reader
from dynmodel.transfer.options import Notation
from dynmodel.transfer.parsing.columns import Parsed, parser_for
from dynmodel.transfer.progress import Progress, Report
from dynmodel.transfer.scratch import KeySets
from dynmodel.transfer.sources.table import Batch, Table

Outcome = Literal["added", "updated", "unchanged"]

#: Far below what the column holds, so that no file can use up the ids.
MAX_GIVEN_ID = 10**12
_CHUNK, _SHOWN = 500, 10


@dataclass
class Merged:
    counts: Counter[Outcome] = field(default_factory=Counter)
    bad_rows: BadRows = field(default_factory=BadRows)
    #: The attributes that are written, and for the first rows each one's number, outcome and values of those.
    names: list[str] = field(default_factory=list)
    shown: list[tuple[int, Outcome, list[str]]] = field(default_factory=list)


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

    def run(self, write: WriteTransaction, report: Report) -> Merged:
        self._writer = BatchWriter(write, self.entity_class, links_exist=True)
        self._result = Merged(names=[each.attribute.name for each in self._fields.values()])
        done, waiting = 0, list[tuple[int, Sequence[str]]]()
        with closing(KeySets()) as seen, self._writer:
            for batch in self.table.batches():
                self._result.bad_rows.add_batch(self.table, batch, BatchProblems())
                rows = list(zip(batch.numbers, zip(*batch.columns, strict=True), strict=True))
                for start in range(0, len(rows), _CHUNK):
                    waiting += self._write_all(rows[start : start + _CHUNK], seen, may_wait=True)
                    done += len(rows[start : start + _CHUNK])
                    report(Progress(stage="loading", source=self.table.title, done=done, total=self.sheet.rows))
            # These point at records that later rows may have added. Each round goes the other way, for long chains.
            may_wait = True
            while waiting:
                rest = [row for each in reversed(waiting) for row in self._write_all([each], seen, may_wait=may_wait)]
                may_wait, waiting = len(rest) < len(waiting), rest
        return self._result

    def _write_all(self, rows: Sequence[tuple[int, Sequence[str]]], seen: KeySets, *, may_wait: bool) -> list[Any]:
        """Returns the rows that have to wait for another."""
        batch = Batch([number for number, _ in rows], list(zip(*(cells for _, cells in rows), strict=True)))
        problems, columns, waiting = BatchProblems(), {}, []
        for position, read in self._readers.items():
            columns[position], refusals = read(batch.columns[position])
            problems.enter(position, refusals)
        keys = [None] * len(rows) if self._key_at is None else columns[self._key_at]
        self._keep_hidden_references(batch, keys, columns, problems)
        records = self._records([key for at, key in enumerate(keys) if key is not None and at not in problems])
        sound = (at for at in range(len(rows)) if at not in problems)
        self._writer.lock_related(
            [record.pk for found in records.values() for record in found],
            ({each: columns[position][at] for position, each in self._fields.items()} for at in sound),
        )
        for at, (number, cells) in enumerate(rows):
            values = {position: column[at] for position, column in columns.items()}
            if may_wait and at in problems and all(position in self._own_links for position, _ in problems[at]):
                waiting.append((number, cells))
                del problems[at]
            elif at in problems:
                continue
            elif keys[at] is not None and not seen.add("keys", [str(keys[at])]):
                problems[at].append((self._key_at, "An earlier row has the same key."))
            elif len(found := records.get(keys[at], ())) > 1:
                problems[at].append((self._key_at, "Several records have this key."))
            elif not found and keys[at] in self._hidden_ids:
                problems[at].append((self._key_at, "Another record already has this id."))
            elif refusals_of_row := self._write(number, found[0] if found else None, values, cells):
                problems[at] = refusals_of_row
        self._result.bad_rows.add_batch(self.table, batch, problems)
        return waiting

    def _keep_hidden_references(
        self, batch: Batch, keys: Sequence[Any], columns: dict[int, Any], problems: BatchProblems
    ) -> None:
        """An export gives the id of a hidden record. That finds nothing, but may come back to the row that has it."""
        for position, each in self._fields.items():
            if each.is_many or self.targets[position].match != BY_ID or not self.access.hides_links(each):
                continue
            refused = [at for at in problems if keys[at] is not None and position in dict(problems[at])]
            records = self._stored([keys[at] for at in refused])
            for at in refused:
                held = [getattr(record, each.field.attname) for record in records.get(keys[at], ())]
                if list(map(str, held)) == [batch.columns[position][at].strip()]:
                    columns[position][at] = held[0]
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

    def _stored(self, keys: list[Any]) -> dict[Any, list[Any]]:
        name = self._fields[self._key_at].field.attname if self._key_at in self._fields else "pk"
        found: dict[Any, list[Any]] = {}
        for record in (
            self.access.rows(self.entity_class)
            .select_for_update(no_key=True)
            .filter(**{f"{name}__in": keys})
            .order_by("pk")
        ):
            found.setdefault(getattr(record, name), []).append(record)
        return found

    def _write(self, number: int, record: Any, values: dict[int, Any], cells: Sequence[str]) -> list[Problem]:
        changes = {each: values[at] for at, each in self._fields.items() if not isinstance(cells[at], Absent)}
        if record is None:
            # Where no empty value is allowed, an empty cell stands for the default.
            changes = {
                each: value for each, value in changes.items() if value is not None or not each.attribute.required
            }
        else:
            changes = {each: value for each, value in changes.items() if _differs(each, record, value, self.access)}
        outcome: Outcome = "added" if record is None else "updated" if changes else "unchanged"
        action: Any = "add" if record is None else "change"
        if outcome != "unchanged" and not self.access.may(action, self.entity_class.entity):
            return [(None, f"None of your groups may {action} records of {self.entity_class.entity.name}.")]
        try:
            with nullcontext() if outcome == "unchanged" else self._writer.savepoint():
                if record is None:
                    # A row of an export gets its id back, so that the links in other exported files still hold.
                    key = values[self._key_at] if self.key == BY_ID and self._key_at is not None else None
                    self._writer.create(changes, key=key)
                elif changes:
                    self._writer.update(record, changes)
        except InvalidRecordError as error:
            return self._problems(error)
        except (PermissionDeniedError, RecordLockedError) as error:
            return [(None, error.message)]
        self._result.counts[outcome] += 1
        if len(self._result.shown) < _SHOWN:
            self._result.shown.append(
                (number, outcome, [_shown(each, values[at]) for at, each in self._fields.items()])
            )
        return []

    def _problems(self, error: InvalidRecordError) -> list[Problem]:
        positions = {each.attribute.name: at for at, each in self._fields.items()}
        return [
            (positions.get(name), message if name in (*positions, WHOLE_RECORD) else f"{name}: {message}")
            for name, messages in (error.fields or {}).items()
            for message in messages
        ]


def _shown(field: AttributeField, value: Any) -> str:
    return "" if value is None else str(field.rules.dump(value))


def _differs(field: AttributeField, record: Any, value: Any, access: Access) -> bool:
    if field.is_many:
        return linked_keys(field, [record.pk], access)[record.pk] != (value or [])
    present = getattr(record, field.field.attname)
    # A spreadsheet cannot keep the spaces around a text, so their absence is no edit.
    is_trimmed = field.attribute.definition.is_text and present is not None and present.strip() == value
    return bool(present != value and not is_trimmed) or isinstance(present, bool) != isinstance(value, bool)
