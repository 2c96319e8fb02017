"""An attribute's options, target and fixed values."""

from collections.abc import Iterator, Sequence

from dynmodel.schema.document import Attribute, Element, Entity
from dynmodel.schema.findings import Finding
from dynmodel.schema.hosts import host_models, is_host
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.scope import Scope
from dynmodel.schema.types import STORED_OPTIONS, TYPE_OPTIONS
from dynmodel.schema.values import ValueRules, compile_pattern

MAX_UNIT_LENGTH = 20

_DEFAULTS = {key: field.default for key, field in Attribute.model_fields.items()}


def check_attribute(entity: Entity, attribute: Attribute, scope: Scope) -> list[Finding]:
    # Each of these checks relies on those before it having passed.
    for check in (_check_options, _check_target, _check_values):
        if findings := list(check(entity, attribute, scope)):
            return findings
    return []


def _is_set(attribute: Attribute, key: str) -> bool:
    return bool(getattr(attribute, key) != _DEFAULTS[key])


def _check_options(entity: Entity, attribute: Attribute, scope: Scope) -> Iterator[Finding]:
    problems = {
        key: f"is of type {attribute.type}, which takes no `{key}`. Remove it, or change the type."
        for key in sorted(attribute.model_fields_set & TYPE_OPTIONS)
        if key not in attribute.definition.options and _is_set(attribute, key)
    }
    if attribute.formula is not None and not problems:
        problems = {
            key: f"is a formula, which stores nothing and takes no `{key}`. Remove it, or use a rule or `fill`."
            for key in STORED_OPTIONS
            if _is_set(attribute, key)
        }
    digits, places = attribute.precision
    if attribute.definition.has_precision and places > digits:
        problems["places"] = (
            f"has {places} decimal places but {digits} digits in all. Raise `digits` or lower `places`."
        )
    if (unit := attribute.unit) and not (unit.strip() and len(unit) <= MAX_UNIT_LENGTH and unit.splitlines() == [unit]):
        problems["unit"] = f"needs a `unit` of 1 to {MAX_UNIT_LENGTH} characters on one line, such as EUR or kg."
    if attribute.required and attribute.on_delete == "set_null":
        problems["on_delete"] = "is required, so `on_delete: set_null` cannot empty it. Use protect or cascade."
    if attribute.on_save is not None and (attribute.default, attribute.default_formula) != (None, None):
        problems["on_save"] = "is worked out on every save, the first included, so it takes no default. Keep one."
    if attribute.on_save is not None and (attribute.type == "many" or attribute.definition.formula_kind == "opaque"):
        problems["on_save"] = (
            f"is of type {attribute.type}, which no formula gives. Remove `on_save`, or change the type."
        )
    if attribute.create_missing and attribute.to and is_host(attribute.to):
        problems["create_missing"] = f"links to {attribute.to}, whose records no publish creates. Remove the key."
    if attribute.default is not None and attribute.default_formula is not None:
        problems["default_formula"] = "has both a `default` and a `default_formula`. Keep one."
    for key, problem in problems.items():
        yield Finding.about([entity, attribute], "INVALID_OPTION", f"{entity.name}.{attribute.name} {problem}", key)


def _check_target(entity: Entity, attribute: Attribute, scope: Scope) -> Iterator[Finding]:
    if attribute.type in ("reference", "many"):
        if attribute.to and scope.entity(attribute.to):
            return
        key, kind, names = "to", "entity", [each.name for each in scope.document.entities]
    elif attribute.type == "enum":
        if attribute.enumeration and scope.enumeration(attribute.enumeration):
            return
        key, kind, names = "enumeration", "enumeration", [each.name for each in scope.document.enumerations]
    else:
        return
    subject, title, wanted = [entity, attribute], f"{entity.name}.{attribute.name}", getattr(attribute, key)
    if wanted is None:
        message = f"{title} needs `{key}`, the name of its {kind}.{suggest('', names)}"
        yield Finding.about(subject, "MISSING_KEY", message, key)
    elif key == "to" and is_host(wanted):
        yield unknown_host(subject, wanted, key)
    else:
        message = f"{title} needs the {kind} {quote(wanted)}, which the model does not have. Add it, or change `{key}`."
        yield Finding.about(subject, f"UNKNOWN_{kind.upper()}", message + suggest(wanted, names), key)


def unknown_host(subject: Sequence[Element], label: str, key: str) -> Finding:
    title = ".".join(each.name for each in subject)
    message = f"{title} names {quote(label)}, which is not a model of this project that can be linked to."
    return Finding.about(subject, "UNKNOWN_ENTITY", message + suggest(label, host_models()), key)


def _check_values(entity: Entity, attribute: Attribute, scope: Scope) -> Iterator[Finding]:
    rules = ValueRules.of(attribute, scope.document)
    subject, title = [entity, attribute], f"{entity.name}.{attribute.name}"
    for key, read in (
        ("pattern", compile_pattern),
        ("min", rules.parse),
        ("max", rules.parse),
        ("default", rules.clean),
    ):
        try:
            if _is_set(attribute, key):
                read(getattr(attribute, key))
        except ValueError as error:
            message = f"The `{key}` of {title}, {quote(getattr(attribute, key))}, is not valid. {error}"
            yield Finding.about(subject, "INVALID_VALUE", message, key)
            return
    if rules.minimum is not None and rules.maximum is not None and rules.minimum > rules.maximum:
        yield Finding.about(subject, "INVALID_VALUE", f"The `min` of {title} is above its `max`. Swap them.", "min")
