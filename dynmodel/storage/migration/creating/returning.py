"""Brings a filled entity that returns up to date with the edits that its source had while it was away.

That is due only where the publish moves values once more, which would otherwise hide those edits.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dynmodel.schema.formulas.tree import TEXT
from dynmodel.storage.catalogue import Table
from dynmodel.storage.migration.creating import provenance
from dynmodel.storage.migration.creating.entity_fills import FillPlan
from dynmodel.storage.migration.creating.provenance import digests
from dynmodel.storage.migration.generations import read_histories
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.models import FilledRecord
from dynmodel.storage.physical import field_name, stored_rows

Results = Mapping[int, Mapping[str, Any]]


@dataclass
class Sorted:
    """What some of the source's rows call for."""

    #: The rows that get a new record.
    new: list[int] = field(default_factory=list)
    #: By row: its record, and the uids of the attributes that take their source's value again.
    refreshed: dict[int, tuple[FilledRecord, set[str]]] = field(default_factory=dict)
    #: A record's id, an attribute's uid, its row and its value, where both the record and its source were edited.
    conflicts: list[tuple[int, str, int, Any]] = field(default_factory=list)


class Returning:
    def __init__(self, plan: FillPlan, migration: Migration) -> None:
        self._plan, self._migration = plan, migration
        self._table: Table = migration.state.catalogue.tables[plan.entity.uid]

    def sort(self, rows: Mapping[int, str], results: Results) -> Sorted:
        known, found = provenance.made_from(self._plan.entity.uid, list(rows.values())), Sorted()
        edited: dict[int, set[str]] = {}
        for row, source in rows.items():
            if source not in known:
                if self._plan.moves_links or any(results[row][uid] is not None for uid in self._plan.moved):
                    found.new.append(row)
            elif self._is_comparable(known[source]):
                now, given = digests(results[row]), known[source].given
                if uids := {uid for uid in self._plan.moved if now.get(uid) != given.get(uid)}:
                    edited[row] = uids
        records = self._read([known[rows[row]].record_id for row in edited])
        for row, uids in edited.items():
            made = known[rows[row]]
            if (values := records.get(made.record_id)) is None:
                found.new.append(row)
                continue
            now, wanted = digests(values), digests(results[row])
            clashing = {uid for uid in uids if now.get(uid) not in (made.stored.get(uid), wanted.get(uid))}
            found.conflicts += [(made.record_id, uid, row, values.get(uid)) for uid in sorted(clashing)]
            if uids - clashing:
                found.refreshed[row] = made, uids - clashing
        found.new = sorted(self._without_twins(found.new, results) if self._plan.moves_links else found.new)
        return found

    def orphans(self) -> Iterator[list[int]]:
        """The ids of the records that are still as the fill made them, and whose source is gone."""
        plan, tables = self._plan, self._migration.catalogue.tables.values()
        if plan.source is None or any(each.shape.target == plan.entity.uid for it in tables for each in it.storage()):
            return
        for batch in provenance.all_made_from(plan.entity.uid, plan.source.prefix):
            present = set(plan.selected(plan.source.find({each.source for each in batch})).values())
            gone = {
                each.record_id: each.stored
                for each in batch
                if each.source not in present and self._is_comparable(each)
            }
            yield [key for key, values in self._read(gone).items() if digests(values) == gone[key]]

    def _is_comparable(self, made: FilledRecord) -> bool:
        return bool(made.given.items() >= self._plan.reading.items())

    def _read(self, keys: Collection[int]) -> dict[int, dict[str, Any]]:
        """The stored values of those of the records that exist."""
        rows = stored_rows(self._table.name, ()).filter(id__in=list(keys)).values_list("id", flat=True)
        records: dict[int, dict[str, Any]] = {key: {} for key in rows}
        for uid, stored in self._table.attributes.items():
            for key, values, _ in read_histories(self._table.name, stored, records):
                records[key][uid] = values[-1]
        return records

    def _without_twins(self, rows: Sequence[int], results: Results) -> Sequence[int]:
        """A pair that somebody has made a linking record for by hand needs no second one."""
        stored = self._table.attributes
        ends = {
            uid: stored[uid].column
            for uid, fill in self._plan.values.items()
            if uid in stored and stored[uid].column.shape.type == "reference" and fill.program.tree.type != TEXT
        }
        if len(ends) < 2 or not rows or not ends.keys() <= results[rows[0]].keys():
            return rows
        among = {f"{field_name(column)}__in": {results[row][uid] for row in rows} for uid, column in ends.items()}
        records = stored_rows(self._table.name, ends.values()).filter(**among)
        twins = set(records.values_list(*map(field_name, ends.values())))
        return [row for row in rows if tuple(results[row][uid] for uid in ends) not in twins]
