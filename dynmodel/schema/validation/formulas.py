"""Every formula of an entity."""

from collections.abc import Callable, Iterator
from functools import partial

from dynmodel.schema.document import Element, Entity, Path
from dynmodel.schema.findings import Finding
from dynmodel.schema.formulas.checking import CycleError, check_condition, check_formula
from dynmodel.schema.formulas.conditions import index_condition
from dynmodel.schema.formulas.syntax import FormulaError, parse
from dynmodel.schema.scope import Scope


def check_formulas(entity: Entity, scope: Scope) -> Iterator[Finding]:
    for subject, key, title, check in _checks(entity, scope):
        try:
            check()
        except FormulaError as error:
            code = "FORMULA_CYCLE" if isinstance(error, CycleError) else "INVALID_FORMULA"
            yield Finding.about(subject, code, f"The {title} is not valid. {error}", *key)


def _checks(entity: Entity, scope: Scope) -> Iterator[tuple[list[Element], Path, str, Callable[[], object]]]:
    for attribute in entity.attributes:
        for key in ("formula", "default_formula", "fill"):
            if (text := getattr(attribute, key)) is not None:
                # A fill is about the rows before a publish, so only a review can resolve its names.
                check = (
                    partial(parse, text) if key == "fill" else partial(check_formula, scope, entity, text, attribute)
                )
                yield [entity, attribute], (key,), f"`{key}` of {entity.name}.{attribute.name}", check
    for position, rule in enumerate(entity.rules):
        title = f"rule {rule.name} of {entity.name}"
        yield [entity], ("rules", position), title, partial(check_condition, scope, entity, rule.check)
    for position, unique in enumerate(entity.unique):
        if unique.where is not None:
            title = f"`where` of a `unique` of {entity.name}"
            yield [entity], ("unique", position), title, partial(index_condition, scope, entity, unique.where)
