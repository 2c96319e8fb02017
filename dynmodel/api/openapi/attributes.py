"""The JSON schemas of an attribute's values."""

from dynmodel.api.openapi.shapes import Schema
from dynmodel.schema.hosts import key_type
from dynmodel.schema.types import TYPES, TypeName
from dynmodel.schema.values import MAX_LINKS, ValueRules

SCHEMAS_BY_TYPE: dict[TypeName, Schema] = {name: dict(definition.json_schema) for name, definition in TYPES.items()}


def single_value(rules: ValueRules) -> Schema:
    """One value that is not empty. For a `many`, one of its ids."""
    attribute = rules.attribute
    if attribute.type == "enum" and rules.choices:
        return {**SCHEMAS_BY_TYPE["enum"], "enum": [choice.name for choice in rules.choices]}
    return SCHEMAS_BY_TYPE[key_type(attribute.to) if attribute.to else attribute.type]


def read_value(rules: ValueRules, target: str | None, expanded: Schema | None = None) -> Schema:
    """It promises no limits: a formula's results, and rows written from outside, are not held to them.

    `expanded` is the record that may stand in place of a link's id.
    """
    attribute, schema = rules.attribute, single_value(rules)
    if expanded:
        schema = {"anyOf": [schema, expanded]}
    if attribute.type == "many":
        return _described(rules, target, {"type": "array", "items": schema})
    if not attribute.definition.keeps_json_format:
        schema = {key: value for key, value in schema.items() if key != "format"}
    schema = schema if attribute.required else _or_null(schema)
    return _described(rules, target, schema | ({"readOnly": True} if attribute.formula or attribute.on_save else {}))


def written_value(rules: ValueRules, target: str | None, key: Schema | None = None) -> Schema:
    """`key` is the object that a link may be given by, in place of an id."""
    attribute, schema = rules.attribute, dict(single_value(rules))
    if key:
        schema = {"anyOf": [schema, key]}
    if attribute.type == "many":
        schema = {"type": "array", "items": schema, "maxItems": MAX_LINKS}
    elif attribute.type == "file":
        schema["examples"] = [None]
    if attribute.max_length:
        schema["maxLength"] = attribute.max_length
    if attribute.required and attribute.definition.is_text:
        schema["minLength"] = 1
    if _is_json_number(rules):
        bounds = {"minimum": attribute.min, "maximum": attribute.max}
        schema |= {key: bound for key, bound in bounds.items() if bound is not None}
    if attribute.default is not None:
        schema["examples"] = [attribute.default]
    return _described(rules, target, schema if attribute.required else _or_null(schema), *_other_limits(rules))


def _other_limits(rules: ValueRules) -> list[str]:
    """Those that JSON Schema has no words for. Its patterns are not RE2's, and its bounds are for numbers."""
    attribute, limits = rules.attribute, []
    if attribute.definition.has_precision:
        limits.append("Up to {} digits, {} of them after the point.".format(*attribute.precision))
    if not _is_json_number(rules):
        bounds = {"At least": attribute.min, "At most": attribute.max}
        limits += [f"{words} {bound}." for words, bound in bounds.items() if bound is not None]
    if attribute.pattern:
        limits.append(f"Must match `{attribute.pattern}`.")
    if attribute.type == "file":
        limits.append("In JSON, its present address keeps the file and null clears it.")
    return [*limits, "Must be unique."] if attribute.unique else limits


def _is_json_number(rules: ValueRules) -> bool:
    return rules.attribute.definition.json_schema.get("type") in ("integer", "number")


def _or_null(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], {"type": "null"}]}
    if "type" not in schema:
        return schema
    return schema | {"type": [schema["type"], "null"]} | ({"enum": [*schema["enum"], None]} if "enum" in schema else {})


def _described(rules: ValueRules, target: str | None, schema: Schema, *notes: str) -> Schema:
    """`target` is the entity that a link leads to, unless that is hidden."""
    attribute = rules.attribute
    link = target and f"{'Ids' if attribute.type == 'many' else 'An id'} of {target}."
    unit = attribute.unit and f"In {attribute.unit}."
    accepted = attribute.accept and "An upload must be an image."
    description = " ".join(filter(None, (attribute.description, link, unit, accepted, *notes)))
    schema = schema | ({"x-unit": attribute.unit} if attribute.unit else {})
    return schema | {"title": attribute.label_in()} | ({"description": description} if description else {})
