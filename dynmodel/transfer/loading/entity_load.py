"""The rows of one source on their way into one table. A row's id follows from its position in the source."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError

from dynmodel.records.access import Access
from dynmodel.records.constraints import clashes
from dynmodel.records.loading import BulkLoad
from dynmodel.records.rules.on_save import OnSave
from dynmodel.schema.notation.columns import Parsed
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.transfer.loading.bad_rows import BadRows, BatchProblems, Problem
from dynmodel.transfer.loading.values import ColumnReader, fill_required
from dynmodel.transfer.scratch import key_texts
from dynmodel.transfer.sources.table import Batch, Table


@dataclass(frozen=True)
class Feed:
    """Where an attribute's values come from. Several columns make a composite key."""

    positions: tuple[int, ...]
    read: ColumnReader

    def values(self, batch: Batch) -> Parsed:
        is_single = len(self.positions) == 1
        return self.read(batch.columns[self.positions[0]] if is_single else key_texts(batch.columns, self.positions))


@dataclass(eq=False)
class EntityLoad:
    table: Table
    records: BulkLoad
    access: Access
    feeds: dict[AttributeField, Feed] = field(default_factory=dict)
    #: The number in the file of each row so far, by position.
    numbers: "array[int]" = field(default_factory=lambda: array("I"))

    @property
    def entity_class(self) -> EntityClass:
        return self.records.entity_class

    @property
    def base(self) -> int:
        """The id before that of the first row."""
        return self.records.base

    def position_of(self, field: AttributeField) -> int | None:
        return self.feeds[field].positions[0] if field in self.feeds else None

    def insert(self, batch: Batch, bad_rows: BadRows) -> None:
        if not self.records.goes_in_turn:
            self._insert(batch, bad_rows)
            return
        bad_rows.add_batch(self.table, batch, BatchProblems())
        for at, number in enumerate(batch.numbers):
            self._insert(Batch([number], [column[at : at + 1] for column in batch.columns]), bad_rows)

    def _insert(self, batch: Batch, bad_rows: BadRows) -> None:
        first, problems = self.base + len(self.numbers) + 1, BatchProblems()
        self.numbers.extend(batch.numbers)
        values = {each: self._values(each, batch, problems) for each in self._stored}
        if any(each.attribute.default_formula or each.attribute.on_save for each in values):
            self._compute_defaults(values, len(batch.numbers), problems)
        good = [at for at in range(len(batch.numbers)) if at not in problems]
        columns = {
            each: [column[at] for at in good] if problems else column
            for each, column in values.items()
            if each.is_column
        }
        for at in sorted(key - first for key in self.records.insert([first + at for at in good], columns)):
            problems[at] = list(self._clashes(values, at)) if len(problems) < 100 and not bad_rows.is_full else []
        for each, column in values.items():
            if each.is_many:
                pairs = [(first + at, key) for at in good if at not in problems for key in column[at] or ()]
                self.records.insert_links(each, pairs)
        bad_rows.add_batch(self.table, batch, problems)

    @property
    def _stored(self) -> list[AttributeField]:
        return [each for each in self.entity_class.fields.values() if each.is_column or each in self.feeds]

    def _values(self, field: AttributeField, batch: Batch, problems: BatchProblems) -> list[Any]:
        if field.attribute.on_save:
            return [None] * len(batch.numbers)
        feed = self.feeds.get(field)
        parsed: Parsed = feed.values(batch) if feed else ([field.rules.default] * len(batch.numbers), {})
        values, refusals = fill_required(field, parsed)
        if refusals and not feed:
            refusals = dict.fromkeys(refusals, f"{field.attribute.name} is required, and no column gives it.")
        problems.enter(self.position_of(field), refusals)
        return values

    def _record(self, values: dict[AttributeField, list[Any]], at: int) -> Any:
        return self.entity_class.model(**{each.field.attname: values[each][at] for each in values if each.is_column})

    def _compute_defaults(self, values: dict[AttributeField, list[Any]], size: int, problems: BatchProblems) -> None:
        given = [each.attribute.name for each in self.feeds if not each.attribute.required]
        on_save, shared = OnSave.of(self.entity_class), dict[AttributeField, Any]()
        for at in (at for at in range(size) if at not in problems):
            record = self._record(values, at)
            for each in self.records.apply_defaults(record, given):
                values[each][at] = value = getattr(record, each.field.attname)
                try:
                    if value is None and each.attribute.required:
                        raise ValidationError("This is required.")
                    each.field.run_validators(value)
                except ValidationError as error:
                    problems[at].append((self.position_of(each), f"{each.attribute.name}: {error.messages[0]}"))
            for faulty, message in on_save.prepare_new(record, self.records.givens, shared):
                problems[at].append((None, f"{faulty and faulty.attribute.name}: {message}"))
            for each in on_save.fields:
                values[each][at] = getattr(record, each.field.attname)

    def _clashes(self, values: dict[AttributeField, list[Any]], at: int) -> Iterator[Problem]:
        for each, message in clashes(self._record(values, at), self.access) or [(None, "It repeats a unique value.")]:
            if each and self.access.may_see(each):
                yield self.position_of(each), f"Another record has the same {each.attribute.name}."
            else:
                yield None, "It repeats a unique value." if each else message
