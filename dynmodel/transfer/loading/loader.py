"""Loads the sources of a proposal into whatever the published model has made of them."""

from collections.abc import Collection, Hashable, Sequence
from contextlib import closing
from functools import partial
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from dynmodel.errors import InvalidArgumentError
from dynmodel.publishing.jobs import report_rows
from dynmodel.records.loading import BulkLoad
from dynmodel.records.transactions import WriteTransaction
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.transfer.loading.bad_rows import BadCell, BadRows, BadRowsError, BatchProblems
from dynmodel.transfer.loading.entity_load import EntityLoad, Feed
from dynmodel.transfer.loading.links import likely_match, link_reader, planned_match, stored_link_reader
from dynmodel.transfer.loading.settling import settle
from dynmodel.transfer.loading.values import refuse_fills, value_reader
from dynmodel.transfer.options import Notation
from dynmodel.transfer.plan import ColumnPlan, LinkPlan, SourcePlan
from dynmodel.transfer.progress import Progress, Report
from dynmodel.transfer.scratch import KeySets, key_text, key_texts
from dynmodel.transfer.sources.table import Batch, Table


class Count(BaseModel):
    source: str
    entity: str
    #: Set for a link table, whose rows are links.
    attribute: str | None = None
    rows: int


class Loaded(BaseModel):
    #: By which the rows can be undone. The published entities stay.
    change_set: UUID | None = None
    loaded: list[Count]
    #: Sources and columns whose entity or attribute was edited out of the snapshot.
    left_out: list[str]
    skipped: int
    bad_rows: list[BadCell]


def load_sources(
    sources: Sequence[SourcePlan],
    tables: Sequence[Table],
    write: WriteTransaction,
    notation: Notation,
    skip: bool,
    report: Report,
) -> Loaded:
    """Must run inside `changing_tables`, whose transaction undoes everything if this raises BadRowsError."""
    with closing(KeySets()) as sets:
        loaded = _Loader(sources, tables, write, notation, sets).run(skip, report)
    return loaded.model_copy(update={"change_set": write.change_set})


class _Loader:
    def __init__(
        self,
        sources: Sequence[SourcePlan],
        tables: Sequence[Table],
        write: WriteTransaction,
        notation: Notation,
        sets: KeySets,
    ) -> None:
        self.sources, self.tables, self.access, self.notation, self.sets = sources, tables, write.access, notation, sets
        self.bad_rows, self.left_out = BadRows(), list[str]()
        self.loads: dict[int, EntityLoad] = {}
        for at, source in enumerate(sources):
            if not source.many and (entity_class := write.state.class_with(source.uid)):
                self.loads[at] = EntityLoad(tables[at], BulkLoad(write, entity_class), write.access)
        self.manys = {at: each for at, source in enumerate(sources) if (each := self._many(source))}
        self.left_out += [table.title for at, table in enumerate(tables) if at not in (*self.loads, *self.manys)]
        if not self.loads:
            raise InvalidArgumentError("The snapshot has none of this import's entities, which are found by uid.")
        for at in self.loads:
            self._connect(at)

    def run(self, skip: bool, report: Report) -> Loaded:
        done, total = 0, sum(self.sources[at].rows for at in (*self.loads, *self.manys))
        for at in (*self._targets_first(), *self.manys):
            table, start = self.tables[at], done
            for batch in table.batches():
                if at in self.loads:
                    self.loads[at].insert(batch, self.bad_rows)
                else:
                    self._insert_links(at, batch)
                done += len(batch.numbers) + len(batch.faults)
                report(Progress(stage="loading", source=table.title, done=done, total=total))
                report_rows(table.title, done, total)
            if done - start != self.sources[at].rows:
                raise InvalidArgumentError(f"{table.title} has changed since it was first read. Import it again.")
        report(Progress(stage="checking", done=done, total=total))
        settle(list(self.loads.values()), self.bad_rows, skip=skip)
        if self.bad_rows.count and not skip:
            raise BadRowsError(self.bad_rows)
        for at in self.manys if self.bad_rows.count else ():
            self._report_dropped_links(at)
        counts = [self._finish(at) for at in sorted((*self.loads, *self.manys))]
        return Loaded(loaded=counts, left_out=self.left_out, skipped=self.bad_rows.count, bad_rows=self.bad_rows.cells)

    def _finish(self, at: int) -> Count:
        title = self.tables[at].title
        if load := self.loads.get(at):
            rows = load.records.finish(load.base + len(load.numbers))
            return Count(source=title, entity=load.entity_class.entity.name, rows=rows)
        each = self.manys[at]
        rows = self._owner(at).count_links(each)
        return Count(source=title, entity=each.entity.name, attribute=each.attribute.name, rows=rows)

    def _owner(self, at: int) -> BulkLoad:
        """The records to which the links of a link table belong."""
        return self.loads[self.sources[at].links[0].target].records

    def _targets_first(self) -> list[int]:
        """As far as cycles allow, so that a computed default can read the record that a row points at."""
        order, waiting = [], dict(self.loads)
        while waiting:
            names = {load.entity_class.entity.name: at for at, load in waiting.items()}
            waits = {at: any(names.get(str(e.attribute.to), at) != at for e in waiting[at].feeds) for at in waiting}
            for at in [at for at in waiting if not waits[at]] or list(waiting)[:1]:
                order.append(at)
                del waiting[at]
        return order

    def _many(self, source: SourcePlan) -> AttributeField | None:
        if not source.many or (owner := self.loads.get(source.links[0].target)) is None:
            return None
        each = next(
            (each for each in owner.entity_class.fields.values() if each.attribute.uid == source.many_uid), None
        )
        return each if each and each.is_many and self._leads_to(each, source.links[1].target) else None

    def _leads_to(self, field: AttributeField, target: int) -> bool:
        return target in self.loads and self.loads[target].entity_class.entity.name == field.attribute.to

    def _connect(self, at: int) -> None:
        source, load = self.sources[at], self.loads[at]
        typed = (
            each for each in load.entity_class.fields.values() if not (each.attribute.formula or each.attribute.on_save)
        )
        fields = {each.attribute.uid: each for each in typed}
        refuse_fills(list(fields.values()) if source.rows else [])
        for link in source.links:
            if (each := fields.get(link.uid)) and self._leads_to(each, link.target):
                load.feeds[each] = self._link_feed(link, each.is_many)
        for column in source.columns:
            if (each := fields.get(str(column.uid))) is None:
                self.left_out.append(f"{load.table.title}: {column.header or column.attribute}")
            elif each.attribute.to and each not in load.feeds:
                load.feeds[each] = self._added_link(each, column)
            elif each not in load.feeds:
                read = value_reader(each, column.notation_given(self.notation), column.enum_values)
                load.feeds[each] = Feed((column.position,), read)

    def _added_link(self, field: AttributeField, column: ColumnPlan) -> Feed:
        """A link to a live entity, or one that the user has added. It holds the target's key or display text."""
        target = next((at for at in self.loads if self._leads_to(field, at)), None)
        if target is None:
            match = planned_match(field, self.access, column.match) or likely_match(field, self.access, column.samples)
            return Feed((column.position,), stored_link_reader(field, self.access, match))
        source, display = self.sources[target], self.loads[target].entity_class.entity.display_attribute
        shown = [other.position for other in source.columns if display and other.uid == display.uid]
        links = [
            LinkPlan(columns=(column.position,), target=target, target_columns=(position,))
            for position in (source.key, *shown)
            if position is not None
        ]
        if not links:
            name = f"{field.entity.name}.{field.attribute.name}"
            raise InvalidArgumentError(f"{name} cannot be loaded, since {field.attribute.to} has no key or display.")
        feeds = (self._link_feed(link, field.is_many) for link in links)
        return min(feeds, key=lambda feed: len(feed.read(column.samples)[1]))

    def _link_feed(self, link: LinkPlan, is_many: bool = False) -> Feed:
        name, target = (link.target, link.target_columns), self.loads[link.target]
        if name not in self.sets:
            last = target.base
            for batch in target.table.batches():
                keys = enumerate(key_texts(batch.columns, link.target_columns), start=last + 1)
                self.sets.number(name, ((text, key) for key, text in keys if text))
                last += len(batch.numbers)
        read = link_reader(target.entity_class.entity.name, partial(self._find, name), is_many=is_many)
        return Feed(link.columns, read)

    def _find(self, name: Hashable, texts: Collection[str]) -> dict[str, int | None]:
        found = self.sets.find(name, map(key_text, texts))
        return {text: found[key_text(text)] for text in texts if key_text(text) in found}

    def _link_ends(self, at: int, batch: Batch, problems: BatchProblems) -> list[list[Any]]:
        ends = []
        for link in self.sources[at].links:
            keys, refusals = self._link_feed(link).values(batch)
            empty = {index: "A link needs both its ends." for index, key in enumerate(keys) if key is None}
            problems.enter(link.columns[0], empty | refusals)
            ends.append(keys)
        return ends

    def _insert_links(self, at: int, batch: Batch) -> None:
        problems = BatchProblems()
        pairs = zip(*self._link_ends(at, batch, problems), strict=True)
        self._owner(at).insert_links(self.manys[at], [pair for pair in pairs if None not in pair])
        self.bad_rows.add_batch(self.tables[at], batch, problems)

    def _report_dropped_links(self, at: int) -> None:
        """A link goes when the row at either of its ends is skipped."""
        for batch in self.tables[at].batches():
            reported, problems = BatchProblems(), BatchProblems()
            for link, keys in zip(self.sources[at].links, self._link_ends(at, batch, reported), strict=True):
                kept = self.loads[link.target].records.loaded_among(keys)
                lost = (index for index, key in enumerate(keys) if key not in kept and index not in reported)
                problems.enter(link.columns[0], dict.fromkeys(lost, "It points at a row that is skipped."))
            self.bad_rows.add_batch(self.tables[at], batch, problems)
