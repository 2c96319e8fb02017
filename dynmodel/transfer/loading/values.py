"""From a column's cells to checked values of its attribute."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import suggest
from dynmodel.schema.notation.columns import Parsed, Parser, parser_for
from dynmodel.schema.values import MAX_INDEXED_BYTES
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.storage.classes.fields import SQLITE_EXACT_DIGITS, check_storable
from dynmodel.transfer.inference.profile import written_places
from dynmodel.transfer.options import Notation
from dynmodel.transfer.plan import EnumText

ColumnReader = Callable[[Sequence[str]], Parsed]


def value_reader(field: AttributeField, notation: Notation, texts: Sequence[EnumText] = ()) -> ColumnReader:
    """For any attribute but a link."""
    kind = field.attribute.type
    if kind == "file":
        return lambda cells: (
            [None] * len(cells),
            {at: "A file cannot be imported." for at, c in enumerate(cells) if c},
        )
    parser = _enum_parser(field, texts) if kind == "enum" else parser_for(kind, notation)

    def read(cells: Sequence[str]) -> Parsed:
        values, refusals = parser.parse(cells)
        if not _surely_pass(field, values):
            for at, value in enumerate(values):
                if value is not None and (refusal := _refusal(field, value)):
                    values[at], refusals[at] = None, refusal
        return values, refusals

    return read


def fill_required(field: AttributeField, parsed: Parsed) -> Parsed:
    """An empty cell is an empty value. Only where none is allowed does it stand for the default."""
    values, refusals = parsed
    if field.attribute.required and not field.attribute.default_formula and None in values:
        default = field.rules.default
        if default is None:
            refusals = {at: "This is required." for at, value in enumerate(values) if value is None} | refusals
        values = [default if value is None else value for value in values]
    return values, refusals


def refuse_fills(fields: Sequence[AttributeField]) -> None:
    if each := next((each for each in fields if each.attribute.fill), None):
        raise InvalidArgumentError(
            f"{each.entity.name}.{each.attribute.name} has a `fill`, which would run before there are any rows. "
            "Use a `default_formula`, or load the rows first and make this change afterwards."
        )


def _enum_parser(each: AttributeField, texts: Sequence[EnumText]) -> Parser:
    shape, names = each.layout.shape(each.attribute), {value.uid: value.name for value in each.rules.choices}
    # By uid first, so that a value that was renamed or relabelled in the editor is still found.
    proposed = {each: names[text.uid] for text in texts if text.uid in names for each in (text.text, *text.also)}

    def read(cell: str) -> str:
        if name := proposed.get(cell) or shape.names_by_code.get(shape.code_for(cell) or ""):
            return name
        raise ValueError(f"This is not a value of {each.attribute.enumeration}.{suggest(cell, names.values())}")

    return Parser(read)


def _refusal(field: AttributeField, value: Any) -> str | None:
    try:
        field.rules.check(value)
        check_storable(value)
    except ValueError as error:
        return str(error)
    return None


def _surely_pass(field: AttributeField, values: list[Any]) -> bool:
    """Most limits hold for all values if they hold for the extremes, which saves checking each."""
    attribute = field.attribute
    if attribute.pattern is not None:
        return False
    if not (
        attribute.definition.is_text
        or attribute.definition.has_precision
        or (attribute.min, attribute.max) != (None,) * 2
    ):
        return True
    if not (filled := [value for value in values if value is not None]):
        return True
    if attribute.definition.is_text:
        longest = max(filled, key=len)
        is_indexed = attribute.unique or attribute.index
        return not (is_indexed and len(longest) * 4 > MAX_INDEXED_BYTES) and not _refusal(field, longest)
    extremes = min(filled), max(filled)
    if isinstance(extremes[0], Decimal):
        places = written_places(filled)
        if places > attribute.precision[1] or places + max(map(Decimal.adjusted, extremes)) >= SQLITE_EXACT_DIGITS:
            return False
    return not any(_refusal(field, value) for value in extremes)
