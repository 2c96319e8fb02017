"""What an import understood of its files, and where each column is to go. It points into the model by uid."""

from typing import Literal, get_args

from pydantic import BaseModel

from dynmodel.schema import Finding, Snapshot
from dynmodel.schema.notation.formats import ColumnNotation, DateOrder, Notation
from dynmodel.schema.types import TypeName
from dynmodel.transfer.options import Layout


class EnumText(BaseModel):
    #: As the file has it.
    text: str
    name: str
    uid: str = ""
    #: The file's other spellings of it.
    also: list[str] = []


class Example(BaseModel):
    cell: str
    #: Its value in words. None if it is empty, or has a problem.
    becomes: str | None
    problem: str | None = None


class ColumnOutline(BaseModel):
    """What was understood of a column."""

    header: str
    #: Counted from 0.
    position: int
    #: None for a column of a link table.
    attribute: str | None = None
    uid: str | None = None
    type: TypeName
    to: str | None = None
    notes: list[str] = []
    #: The type that a note offers for a column that was kept as text. The option `types` accepts it.
    offered_type: TypeName | None = None
    samples: list[str] = []
    examples: list[Example] = []
    enum_values: list[EnumText] = []


class ColumnPlan(ColumnOutline):
    #: How it was read, and the part of that which its own values show.
    notation: ColumnNotation = ColumnNotation()
    shown: Notation = Notation()
    #: For a link to a live entity: the uid of the attribute that its cells hold, or for ids that of the entity.
    match: str | None = None
    #: The orders that its values allow.
    date_orders: tuple[DateOrder, ...] = get_args(DateOrder)

    def notation_given(self, answer: Notation) -> ColumnNotation:
        """A later answer overrides whatever was assumed, but not what the values show."""
        order = answer.date_order if answer.date_order in self.date_orders else None
        allowed = Notation(date_order=order, decimal_mark=answer.decimal_mark)
        return self.notation.with_ways(self.shown.completed_by(allowed).completed_by(self.notation))


class LinkPlan(BaseModel):
    """Columns whose values are the key of a row in another source, which is given by its position."""

    columns: tuple[int, ...]
    target: int
    target_columns: tuple[int, ...]
    #: Whether a cell lists several keys.
    is_many: bool = False
    attribute: str = ""
    uid: str = ""


class _Source(BaseModel):
    file: str
    sheet: str | None
    #: What the option `sources` calls it.
    name: str = ""
    #: How it was read. What its kind of file has no use for is None.
    layout: Layout = Layout()
    entity: str
    uid: str = ""
    #: For a link table: the `many` of `entity` that it becomes. Its first link then leads to that entity.
    many: str | None = None
    rows: int
    notes: list[str]

    def model_post_init(self, context: object) -> None:
        self.name = f"{self.file}, {self.sheet}" if self.sheet else self.file


class SourceOutline(_Source):
    """What was understood of a file, a sheet or a table."""

    columns: list[ColumnOutline]


class SourcePlan(_Source):
    many_uid: str = ""
    columns: list[ColumnPlan]
    #: The position of the column that identifies a row, if one does.
    key: int | None = None
    links: list[LinkPlan] = []


class Question(BaseModel):
    """A column that can be read in several ways. The option of this name answers it."""

    option: Literal["date_order", "decimal_mark"]
    choices: tuple[str, ...]
    source: str
    column: str
    example: str
    message: str

    def is_answered_by(self, answer: Notation) -> bool:
        return getattr(answer, self.option) in self.choices


class Proposal(BaseModel):
    snapshot: Snapshot
    sources: list[SourcePlan]
    questions: list[Question]
    #: What the files hold that the model does not.
    findings: list[Finding]
    #: The uids of the entities and enumerations that it adds.
    added: list[str]

    @property
    def entity_uids(self) -> list[str]:
        return list(dict.fromkeys(source.uid for source in self.sources))

    def understood(self) -> list[SourceOutline]:
        return [SourceOutline.model_validate(source.model_dump()) for source in self.sources]
