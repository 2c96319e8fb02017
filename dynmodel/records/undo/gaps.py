"""A record that was in the trash during a publish gets what that publish gave to the others."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from dynmodel.records.changelog.encoding import Values
from dynmodel.records.tables import StoredTable
from dynmodel.schema.formulas.checking import check_formula
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.storage.formulas import Program
from dynmodel.storage.migration.planning import fill_key, fill_text


def fill_gaps(table: StoredTable, key: int, values: Values, known: Collection[str]) -> None:
    """Gives the fill or the default to each empty attribute that is required, or is not among the `known` uids."""
    for uid, each in table.fields.items():
        if values.get(uid) is None and each.is_column and (each.attribute.required or uid not in known):
            value = _filled(table, each, key, values)
            values[uid] = table.logged(each, each.rules.default if value is None else value)


def _filled(table: StoredTable, field: AttributeField, key: int, values: Values) -> Any:
    entity_class = table.entity_class
    # A fill may read what has been removed since, or give a value that does not fit.
    with suppress(FormulaError, ValueError):
        if text := fill_text(field.attribute):
            formula = check_formula(
                entity_class.layout.scope, field.entity, text, field.attribute, key=fill_key(field.attribute)
            )
            program = Program(formula.tree, entity_class.layout)
            return entity_class.computed_default(field, table.as_record(key, values), program, numbers=True)
    return None
