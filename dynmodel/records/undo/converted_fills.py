"""Fills whose result a publish converts, such as a text for a link. `gaps` gives the others, and the defaults."""

from collections.abc import Collection
from contextlib import suppress

from dynmodel.records.changelog.encoding import Values, encode
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.tables import StoredTable
from dynmodel.schema.conversions import Shape
from dynmodel.schema.formulas.checking import check_formula
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import TEXT
from dynmodel.storage.formulas import Program
from dynmodel.storage.migration.notations import stated_notation


def give_converted_fills(table: StoredTable, shapes: ShapeReader, values: Values, known: Collection[str]) -> None:
    """To each empty attribute that is required, or is not among the `known` uids."""
    layout = table.entity_class.layout
    for uid, each in table.fields.items():
        if values[uid] is not None or not each.attribute.fill or (uid in known and not each.attribute.required):
            continue
        # A fill may read what has been removed since.
        with suppress(FormulaError):
            tree, target = check_formula(layout.scope, each.entity, each.attribute.fill).tree, table.shapes[uid]
            if tree.type == TEXT:
                source = Shape(type="text")
            elif each.is_many and tree.type.target == each.attribute.to:
                source = target.model_copy(update={"type": "reference"})
            else:
                continue
            columns = ((key, other) for key, other in table.fields.items() if other.is_column)
            row = {key: (other.field, table.python_value(other, values[key])) for key, other in columns}
            result = Program(tree, layout).evaluate(row)
            if str(result).strip():
                values[uid] = shapes.converted(encode(result, source), source, target, stated_notation(each.attribute))[
                    0
                ]
