"""Every formula of an entity."""

from collections.abc import Callable, Iterator
from functools import partial

from dynmodel.schema.document import ACTIONS, Attribute, Element, Entity, Grant, Path
from dynmodel.schema.findings import Finding
from dynmodel.schema.formulas.checking import CycleError, check_condition, check_formula
from dynmodel.schema.formulas.conditions import index_condition
from dynmodel.schema.formulas.queries import check_where
from dynmodel.schema.formulas.syntax import FormulaError, parse
from dynmodel.schema.formulas.tree import Place, Read, walk
from dynmodel.schema.names import quote
from dynmodel.schema.scope import KEY_UID, Scope


def check_formulas(entity: Entity, scope: Scope) -> Iterator[Finding]:
    for subject, key, title, check in _checks(entity, scope):
        try:
            check()
        except FormulaError as error:
            code = "FORMULA_CYCLE" if isinstance(error, CycleError) else "INVALID_FORMULA"
            yield Finding.about(subject, code, f"The {title} is not valid. {error}", *key)


def _check_own(scope: Scope, entity: Entity, text: str, attribute: Attribute, key: str) -> None:
    tree = check_formula(scope, entity, text, attribute, key=key).tree
    if key == "default_formula" and attribute.formula is None:
        reads = {each.member.attribute.uid for each in walk(tree) if isinstance(each, Read) and each.place == Place()}
        if KEY_UID in reads:
            raise FormulaError("A record has no id until it is saved. Use a `formula` for what is made from the id.")
        if attribute.uid and attribute.uid in reads:
            raise CycleError("It reads the attribute that it is to give a value.")


def _checks(entity: Entity, scope: Scope) -> Iterator[tuple[list[Element], Path, str, Callable[[], object]]]:
    for attribute in entity.attributes:
        for key in ("formula", "default_formula", "on_save", "fill"):
            if (text := getattr(attribute, key)) is not None:
                # A fill is about the rows before a publish, so only a review can resolve its names.
                check = (
                    partial(parse, text) if key == "fill" else partial(_check_own, scope, entity, text, attribute, key)
                )
                yield [entity, attribute], (key,), f"`{key}` of {entity.name}.{attribute.name}", check
    for path, text in entity.fill.formulas() if entity.fill else ():
        yield [entity], ("fill", *path), f"`{path[-1]}` in the `fill` of {entity.name}", partial(parse, text)
    for position, rule in enumerate(entity.rules):
        title = f"rule {rule.name} of {entity.name}"
        yield [entity], ("rules", position), title, partial(check_condition, scope, entity, rule.check, key="rules")
    if entity.locked is not None:
        condition = partial(check_condition, scope, entity, entity.locked, key="locked")
        yield [entity], ("locked",), f"`locked` of {entity.name}", condition
    for action in ACTIONS:
        for position, grant in enumerate(getattr(entity.permissions, action)):
            if isinstance(grant, Grant):
                title = f"`where` under which {grant.group} may {action} records of {entity.name}"
                condition = partial(check_condition, scope, entity, grant.where, key="permissions")
                yield [entity], ("permissions", action, position), title, condition
    for position, view in enumerate(entity.views.list.saved):
        if view.where is not None:
            title = f"`where` of the saved view {quote(view.label_in())} of {entity.name}"
            condition = partial(check_where, scope, entity, view.where)
            yield [entity], ("views", "list", "saved", position, "where"), title, condition
    for position, unique in enumerate(entity.unique):
        if unique.where is not None:
            title = f"`where` of a `unique` of {entity.name}"
            yield [entity], ("unique", position), title, partial(index_condition, scope, entity, unique.where)
