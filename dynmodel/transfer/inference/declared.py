"""Carries over what SQL declares of a table: its references, keys, defaults and required columns."""

from collections.abc import Iterator, Sequence
from typing import Any

from dynmodel.schema import Attribute, Document, EnumValue
from dynmodel.schema.validation.entities import MAX_UNIQUE_ATTRIBUTES
from dynmodel.schema.values import MAX_INDEXED_BYTES, ValueRules
from dynmodel.transfer.inference.survey import Survey
from dynmodel.transfer.plan import LinkPlan
from dynmodel.transfer.sources.sql_types import default_keys


def resolve_foreign_keys(surveys: Sequence[Survey], omissions: list[str]) -> dict[tuple[int, tuple[int, ...]], str]:
    """Gives each survey its links and key. Returns each link's `on_delete`, by its table and columns."""
    actions = {}
    for at, survey in enumerate(surveys):
        table = survey.table
        if table.declaration is None:
            continue
        if len(key := table.positions(table.declaration.primary_key)) == 1:
            survey.key = key[0]
        for link in table.declaration.foreign_keys:
            named = [
                (other.table.file != table.file, index, other.table.declaration)
                for index, other in enumerate(surveys)
                if other.table.declaration and str(other.table.sheet).lower() == link.table.lower()
            ]
            title, columns = f"{table.sheet}.{', '.join(link.columns)}", table.positions(link.columns)
            _, target, declared = min(named, key=lambda found: found[:2], default=(True, 0, None))
            keys = surveys[target].table.positions(link.target_columns or declared.primary_key) if declared else ()
            if not columns or len(columns) != len(keys) or (at, columns) in actions:
                omissions.append(f"The reference from {title} to {link.table} cannot be followed, and is left out.")
                continue
            survey.links.append(LinkPlan(columns=columns, target=target, target_columns=keys))
            action = link.on_delete.upper()
            actions[at, columns] = {"CASCADE": "cascade", "SET NUL": "set_null"}.get(action[:7], "protect")
            if action.startswith("SET DEFAULT"):
                omissions.append(f"ON DELETE SET DEFAULT of {title} has no equivalent. Its target is protected.")
    return actions


def link_tables(surveys: Sequence[Survey]) -> set[int]:
    """The tables that hold two references and nothing else."""
    targets = {link.target for survey in surveys for link in survey.links}
    return {
        at
        for at, survey in enumerate(surveys)
        if survey.table.declaration
        and at not in targets
        and len(survey.links) == 2
        and sorted(column for link in survey.links for column in link.columns) == survey.positions
        # With a key on one side alone, it is no link of many to many.
        and all(len(survey.table.positions(key)) in (0, len(survey.positions)) for key in _keys(survey))
    }


def _keys(survey: Survey) -> list[tuple[str, ...]]:
    declaration = survey.table.declaration
    return list(filter(None, [declaration.primary_key, *declaration.uniques])) if declaration else []


def is_required(survey: Survey, position: int) -> bool:
    """A key that the old database made by itself is not, since new records have none."""
    declaration, profile = survey.table.declaration, survey.profiles[position]
    if declaration is None:
        return False
    is_generated = survey.readings[position].keys["type"] == "integer" or declaration.columns[position].default
    if position == survey.key and is_generated:
        return False
    is_key = position in survey.table.positions(declaration.primary_key)
    return (
        bool(declaration.columns[position].required or is_key) and profile.filled == survey.rows and not profile.marks
    )


def declared_keys(
    survey: Survey, position: int, attribute: Attribute, values: Sequence[EnumValue], omissions: list[str]
) -> dict[str, Any]:
    """What the column's declaration adds to its attribute."""
    table, options = survey.table, attribute.definition.options
    assert table.declaration is not None
    column, title = table.declaration.columns[position], f"{table.sheet}.{table.headers[position]}"
    keys: dict[str, Any] = {"required": is_required(survey, position), "description": column.keys.get("description")}
    if column.required and survey.profiles[position].filled < survey.rows:
        omissions.append(f"{title} is NOT NULL, but has blank values, so it is not required.")
    is_unique = any(table.positions(key) == (position,) for key in _keys(survey))
    if is_unique or (table.headers[position] in table.declaration.indexed and attribute.type != "reference"):
        if "unique" in options and survey.profiles[position].longest * 4 <= MAX_INDEXED_BYTES:
            keys["unique" if is_unique else "index"] = True
        else:
            omissions.append(f"The values of {title} cannot be indexed, so its index or key is not carried over.")
    if column.default is not None:
        default = default_keys(column.default, attribute.type)
        if default and values:
            default = next(({"default": each.name} for each in values if each.label == default.get("default")), None)
        if default is None or not default.keys() <= options or not _accepts(attribute, values, default.get("default")):
            omissions.append(f"The default of {title}, {column.default[:100]}, has no equivalent.")
        else:
            keys |= default
    return keys


def _accepts(attribute: Attribute, values: Sequence[EnumValue], default: Any) -> bool:
    try:
        (ValueRules(attribute, values) if values else ValueRules.of(attribute, Document())).clean(default)
    except ValueError:
        return False
    return attribute.type != "json" or default is None


def composite_keys(survey: Survey, attributes: dict[int, Attribute], omissions: list[str]) -> Iterator[list[str]]:
    for key in dict.fromkeys(_keys(survey)):
        members = [attributes[at] for at in survey.table.positions(key)]
        is_usable = all("unique" in each.definition.options for each in members)
        if not is_usable or not 0 < len(members) <= MAX_UNIQUE_ATTRIBUTES:
            omissions.append(f"The key of {survey.table.sheet} on {', '.join(key)} is not carried over.")
        elif len(members) > 1:
            yield [each.name for each in members]
