"""What the user can tell an import that the files do not."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["point", "comma"]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("Expected the name of a text encoding, such as cp1251 or shift_jis.") from None
    return name


class Notation(BaseModel):
    """How dates and numbers are written. With None, only values that read the same both ways are accepted."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None

    def completed_by(self, other: "Notation") -> "Notation":
        return Notation(
            date_order=self.date_order or other.date_order, decimal_mark=self.decimal_mark or other.decimal_mark
        )


class Options(Notation):
    """Its notation settles only the columns whose own values do not."""

    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    #: False keeps every such column as text, so that none of its values enters the model.
    enums: bool = True
    #: The same for single columns, each as `Entity.attribute`.
    declined_enums: tuple[str, ...] = ()
