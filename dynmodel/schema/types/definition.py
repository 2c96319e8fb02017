"""What the rest of the product needs to know of an attribute type."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from django.db import models

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

#: An `opaque` value can only be tested for emptiness.
FormulaKind = Literal["number", "text", "boolean", "date", "time", "datetime", "uuid", "enum", "record", "opaque"]
#: How an import reads a cell. `exact` is the type's own `parse`. The others also take what people write by hand.
CellNotation = Literal["exact", "text", "number", "yes_or_no", "day", "time_of_day", "moment", "json"]

EQUALITY_LOOKUPS = ("exact", "in", "isnull")
ORDER_LOOKUPS = (*EQUALITY_LOOKUPS, "gt", "gte", "lt", "lte", "range")
TEXT_LOOKUPS = (*ORDER_LOOKUPS, "iexact", "contains", "icontains", "startswith", "istartswith", "endswith", "iendswith")

PLAIN_OPTIONS = frozenset({"default", "default_formula", "on_save", "fill", "formula", "unique", "index"})
BOUNDED_OPTIONS = PLAIN_OPTIONS | {"min", "max"}


def as_it_is(value: Any) -> Any:
    return value


def as_json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


@dataclass(frozen=True)
class Spelling:
    """How a value is written down and read back. Stored data depends on it, so a released one must never change."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


UNCHANGED = Spelling(as_it_is, as_it_is)


@dataclass(frozen=True, kw_only=True)
class ImportFormat:
    notation: CellNotation = "exact"
    #: A pattern for the commonest spelling, if the notation's own does not fit. A batch that has no other is read by
    #: `read_plain`, which must give the same values as the notation, only sooner.
    plain: str | None = None
    read_plain: Callable[[str], Any] = str


@dataclass(frozen=True, kw_only=True)
class ExportFormat:
    """Each function is given a value as JSON, and never an empty one."""

    #: Without one, the value is written as it is, with a guard if a spreadsheet would take it for a formula.
    csv: Callable[[Any], str] | None = None
    #: Gives text, or a number, a boolean, a date or a time that a workbook's cell holds exactly.
    xlsx: Callable[[Any], Any] = str
    xlsx_number_format: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class AttributeType:
    #: Its name in documents, catalogues and commands.
    name: str
    #: Its name in the builder.
    label: "StrOrPromise"
    #: What a language model is told of it, after its name.
    advice: str

    #: Reads a JSON value, a text or a value of its own. Raises ValueError with what it expected.
    parse: Callable[[Any], Any]
    #: Gives a value as JSON.
    dump: Callable[[Any], Any] = as_it_is
    #: Describes what `dump` gives, for OpenAPI.
    json_schema: Mapping[str, Any]
    #: False if `parse` accepts a few values that the schema's `format` does not.
    keeps_json_format: bool = True
    #: The keys of an attribute that apply to this type, beside those that apply to all.
    options: frozenset[str] = PLAIN_OPTIONS
    default_length: int | None = None
    formula_kind: FormulaKind

    #: None for links, enums and files, whose fields storage builds.
    field: "type[models.Field[Any, Any]] | None"
    #: A host model's field of this class, or of a subclass, counts as this type.
    host_field: "type[models.Field[Any, Any]] | None" = None
    #: The further names that its field takes, on its model or among a form's inputs.
    name_suffixes: tuple[str, ...] = ()
    #: In the change log, as JSON that reads the same on both databases.
    log_spelling: Spelling
    #: Among the originals of a conversion, as text that PostgreSQL can cast to the column's type.
    original_spelling: Spelling

    #: Whether any text is a value, so that one that is too long may be cut.
    is_free_text: bool = False
    #: Converts from another type where `parse` will not do. It is given the value, its type and its text. It returns
    #: the result and whether that is exact, or None to leave the text to `parse`. Raises ValueError.
    convert: "Callable[[Any, AttributeType, str], tuple[Any, bool] | None] | None" = None

    #: The filters that the data API offers.
    lookups: tuple[str, ...] = ORDER_LOOKUPS
    #: Whether its values have no order, and no spelling that a person would type.
    is_opaque: bool = False
    #: Whether its values take too much room for a list that has not asked for them.
    is_long: bool = False
    #: Whether it has so few values that a list offers it as a filter unasked.
    is_categorical: bool = False
    #: The lookups of Django's own list filter, if that fits. Otherwise the admin offers the values that records have.
    admin_lookups: tuple[str, ...] | None = None

    import_format: ImportFormat = ImportFormat()
    export_format: ExportFormat = ExportFormat()

    @property
    def is_text(self) -> bool:
        return "length" in self.options

    @property
    def is_number(self) -> bool:
        return self.formula_kind == "number"

    @property
    def has_precision(self) -> bool:
        """Whether an attribute says how many digits and places it has. Values are then written with all the places."""
        return "places" in self.options

    @property
    def needs_target(self) -> bool:
        """Whether its name alone is not enough for an attribute, which must also name an entity or an enumeration."""
        return not self.options.isdisjoint({"to", "enumeration"})
