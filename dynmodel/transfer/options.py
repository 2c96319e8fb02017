"""What the user can tell an import that the files do not."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from dynmodel.schema.notation.formats import DateOrder as DateOrder
from dynmodel.schema.notation.formats import DecimalMark as DecimalMark
from dynmodel.schema.notation.formats import Notation as Notation
from dynmodel.schema.types import TypeName

#: The types that a column can be given. A link also needs a target, so it is made by editing the proposal.
COLUMN_TYPES: tuple[TypeName, ...] = (
    *("string", "text", "integer", "decimal", "float", "boolean", "date", "datetime", "time"),
    *("email", "url", "uuid", "json", "enum"),
)
#: The delimiter of a file with one column, since no text has it.
NO_DELIMITER = "\x1f"
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "none": NO_DELIMITER}


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("Expected the name of a text encoding, such as cp1251 or shift_jis.") from None
    return name


def _one_character(delimiter: str) -> str:
    delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n\0' or delimiter.isalnum():
        raise ValueError("Expected one character, such as ; or |, or tab, space or none.")
    return delimiter


def _held_by_cells(name: TypeName) -> TypeName:
    if name not in COLUMN_TYPES:
        raise ValueError(f"Expected one of {', '.join(COLUMN_TYPES)}.")
    return name


#: By header. `#3` stands for the third column, whatever its header.
ColumnTypes = dict[str, Annotated[TypeName, AfterValidator(_held_by_cells)]]


class Layout(BaseModel):
    """Where a file's table is, and how it is written. What is None is guessed."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = Field(
        default=None, description="One character, or `tab`, `space` or `none`."
    )
    header_row: int | None = Field(default=None, ge=0, lt=2**31, description="Counted from 1. With 0 there is none.")
    last_row: int | None = Field(default=None, ge=1, lt=2**31, description="The rows below it are left out.")


class SourceOptions(Layout):
    """For one file, sheet or table. They go before those of the whole import."""

    types: ColumnTypes = {}


class Reading(Layout, Notation):
    """How to read a file. Its notation settles only the columns whose own values do not."""


class Options(Reading):
    """With what shapes the new entities."""

    #: False keeps every such column as text, so that none of its values enters the model.
    enums: bool = True
    #: The same for single columns, each as `Entity.attribute`.
    declined_enums: tuple[str, ...] = ()
    types: ColumnTypes = {}
    #: By the `name` of a source.
    sources: dict[str, SourceOptions] = {}

    def layout_of(self, *names: str) -> Layout:
        """What is said of a source under those names, of which a later one goes before an earlier one."""
        given: dict[str, Any] = {}
        for each in (self, *(self.sources[name] for name in names if name in self.sources)):
            given |= each.model_dump(include=set(Layout.model_fields), exclude_none=True)
        return Layout(**given)
