"""The one pass over all the rows, and what it shows of each table."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

from dynmodel.schema.names import counted, snake_case
from dynmodel.schema.notation.headers import latest_day
from dynmodel.schema.validation import MAX_ENUM_VALUES
from dynmodel.transfer.cells import showable
from dynmodel.transfer.inference.keys import KeyFinder
from dynmodel.transfer.inference.profile import MAX_DISTINCT, ColumnProfile
from dynmodel.transfer.inference.types import Reading, read_columns
from dynmodel.transfer.options import Notation
from dynmodel.transfer.plan import ColumnPlan, LinkPlan
from dynmodel.transfer.progress import Progress, Report
from dynmodel.transfer.scratch import KeySets
from dynmodel.transfer.sources.table import Batch, Table

_FIRST_CELLS = 3


@dataclass(frozen=True)
class LiveLink:
    """To an entity that has its records already."""

    to: str
    #: As in `ColumnPlan`.
    match: str
    is_many: bool


@dataclass
class Survey:
    table: Table
    profiles: list[ColumnProfile]
    readings: list[Reading] = field(default_factory=list)
    #: By position: the first few cells that differ.
    first_cells: dict[int, list[str]] = field(default_factory=dict)
    rows: int = 0
    #: The rows among those that are no records.
    faults: int = 0
    key: int | None = None
    links: list[LinkPlan] = field(default_factory=list)
    #: By the position of their column.
    live_links: dict[int, LiveLink] = field(default_factory=dict)

    @property
    def positions(self) -> list[int]:
        """Of the columns that have a header or a value."""
        headers, is_declared = self.table.headers, self.table.declaration is not None
        return [at for at, profile in enumerate(self.profiles) if profile.filled or headers[at] or is_declared]

    def drop_links_with_chosen_types(self) -> None:
        chosen = self.table.types
        self.links = [each for each in self.links if len(each.columns) > 1 or each.columns[0] not in chosen]

    def keep_first_cells(self, batch: Batch) -> None:
        for at, cells in enumerate(batch.columns):
            # A column with few values is not searched for more, once it has some.
            if not self.first_cells.get(at):
                self.first_cells[at] = list(islice(filter(None, dict.fromkeys(cells)), _FIRST_CELLS))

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
                date_orders=self.readings[at].date_orders,
                offered_type=self.readings[at].offered,
            )
            for at in self.positions
        ]


def _new_profile(table: Table, position: int) -> ColumnProfile:
    most = MAX_ENUM_VALUES if table.types.get(position) == "enum" else MAX_DISTINCT
    return ColumnProfile(latest_day(snake_case(table.headers[position][:200])), most)


def survey_tables(
    tables: Sequence[Table], notation: Notation, report: Report, *, notations_only: bool = False
) -> list[Survey]:
    """`notations_only` is for attributes that exist. It finds no keys or links, and the types are not to be used."""
    surveys = [Survey(table, [_new_profile(table, at) for at in range(len(table.headers))]) for table in tables]
    with closing(KeySets()) as sets:
        keys, done = KeyFinder(tables, sets), 0
        for at, survey in enumerate(surveys):
            table, first_fault, first_short = survey.table, None, None
            for batch in table.batches():
                for profile, cells in zip(survey.profiles, batch.columns, strict=True):
                    if not (notations_only and profile.shows_no_new_notation(cells)):
                        profile.add(cells, batch.numbers)
                if not notations_only:
                    keys.add(at, batch)
                survey.keep_first_cells(batch)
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
        for at, survey in enumerate(() if notations_only else surveys):
            survey.links = list(keys.links_of(at, [reading.notes for reading in survey.readings]))
            survey.key = keys.key_of(at) if survey.rows else None
    return surveys
