"""The one pass over all the rows, and what it shows of each table."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from dynmodel.schema.names import counted
from dynmodel.transfer.cells import showable
from dynmodel.transfer.inference.keys import KeyFinder
from dynmodel.transfer.inference.profile import ColumnProfile
from dynmodel.transfer.inference.types import Reading, read_columns
from dynmodel.transfer.options import Notation
from dynmodel.transfer.plan import ColumnPlan, LinkPlan
from dynmodel.transfer.progress import Progress, Report
from dynmodel.transfer.scratch import KeySets
from dynmodel.transfer.sources.table import Table


@dataclass
class Survey:
    table: Table
    profiles: list[ColumnProfile]
    readings: list[Reading] = field(default_factory=list)
    rows: int = 0
    #: The rows among those that are no records.
    faults: int = 0
    key: int | None = None
    links: list[LinkPlan] = field(default_factory=list)

    @property
    def positions(self) -> list[int]:
        """Of the columns that have a header or a value."""
        headers, is_declared = self.table.headers, self.table.declaration is not None
        return [at for at, profile in enumerate(self.profiles) if profile.filled or headers[at] or is_declared]

    def column_plans(self) -> list[ColumnPlan]:
        """With no attribute yet."""
        return [
            ColumnPlan(
                position=at,
                header=self.table.headers[at],
                type=self.readings[at].keys["type"],
                notes=list(map(showable, self.readings[at].notes)),
                samples=[showable(cell) for cell in self.profiles[at].samples],
                notation=self.readings[at].notation,
                shown=self.readings[at].shown,
            )
            for at in self.positions
        ]


def survey_tables(tables: Sequence[Table], notation: Notation, report: Report) -> list[Survey]:
    surveys = [Survey(table, [ColumnProfile() for _ in table.headers]) for table in tables]
    with closing(KeySets()) as sets:
        keys, done = KeyFinder(tables, sets), 0
        for at, survey in enumerate(surveys):
            table, first_fault, first_short = survey.table, None, None
            for batch in table.batches():
                for profile, cells in zip(survey.profiles, batch.columns, strict=True):
                    profile.add(cells, batch.numbers)
                keys.add(at, batch)
                first_fault = first_fault or min(batch.faults, default=None)
                first_short = first_short or min(batch.short, default=None)
                survey.faults += len(batch.faults)
                survey.rows += len(batch.numbers) + len(batch.faults)
                report(Progress(stage="reading", source=table.title, done=done + survey.rows))
            if first_fault:
                row, cause = first_fault
                table.notes.append(f"{counted(survey.faults, 'row')} cannot be loaded. Row {row}: {cause}")
            if first_short:
                table.notes.append(f"Row {first_short} is the first with too few cells. The missing ones are empty.")
            survey.readings = read_columns(table, survey.profiles, notation)
            done += survey.rows
        for at, survey in enumerate(surveys):
            survey.links = list(keys.links_of(at, [reading.notes for reading in survey.readings]))
            survey.key = keys.key_of(at) if survey.rows else None
    return surveys
