"""What an import understood of its files, and where each column is to go. It points into the model by uid."""

from typing import Literal

from pydantic import BaseModel

from dynmodel.schema import Finding, Snapshot
from dynmodel.schema.types import TypeName
from dynmodel.transfer.options import Notation


class EnumText(BaseModel):
    #: As the file has it.
    text: str
    name: str
    uid: str = ""
    #: The file's other spellings of it.
    also: list[str] = []


class ColumnOutline(BaseModel):
    """What was understood of a column."""

    header: str
    #: None for a column of a link table.
    attribute: str | None = None
    uid: str | None = None
    type: TypeName
    to: str | None = None
    notes: list[str] = []
    samples: list[str] = []
    enum_values: list[EnumText] = []


class ColumnPlan(ColumnOutline):
    position: int
    #: How it was read, and the part of that which its own values show.
    notation: Notation = Notation()
    shown: Notation = Notation()

    def notation_given(self, answer: Notation) -> Notation:
        """A later answer overrides whatever was assumed, but not what the values show."""
        return self.shown.completed_by(answer).completed_by(self.notation)


class LinkPlan(BaseModel):
    """Columns whose values are the key of a row in another source, which is given by its position."""

    columns: tuple[int, ...]
    target: int
    target_columns: tuple[int, ...]
    attribute: str = ""
    uid: str = ""


class _Source(BaseModel):
    file: str
    sheet: str | None
    entity: str
    uid: str = ""
    #: For a link table: the `many` of `entity` that it becomes. Its first link then leads to that entity.
    many: str | None = None
    rows: int
    notes: list[str]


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
    """A column that can be read in two ways. The option of this name answers it."""

    option: Literal["date_order", "decimal_mark"]
    choices: tuple[str, str]
    source: str
    column: str
    example: str
    message: str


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
