"""The Django groups that a document names, in its permissions and in its formulas."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.syntax import Application, FormulaError, Syntax, Word, parse
from dynmodel.schema.reports import Report


def groups_named(entities: Iterable[Entity], reports: Iterable[Report] = ()) -> set[str]:
    names: set[str] = set()
    formulas = [text for report in reports for text in (report.where, *report.by, *report.values)]
    for entity in entities:
        names |= entity.groups()
        formulas += _formulas_with_an_actor(entity)
    for text in formulas:
        if text and "in_group" in text.lower():
            with suppress(FormulaError):
                names.update(_tested_groups(parse(text)))
    return names


def _formulas_with_an_actor(entity: Entity) -> Iterator[str | None]:
    yield entity.locked
    yield from (text for automation in entity.automations for text in automation.formulas())
    yield from (rule.check for rule in entity.rules)
    yield from (grant.where for grant in entity.permissions.limited())
    yield from (view.where for view in entity.views.list.saved)
    for attribute in entity.attributes:
        yield from (attribute.default_formula, attribute.on_save)


def _tested_groups(syntax: Syntax) -> Iterator[str]:
    waiting: list[Syntax | None] = [syntax]
    while waiting:
        if isinstance(call := waiting.pop(), Application):
            waiting += [*call.arguments, call.where]
            if call.name == "in_group":
                values = (getattr(each, "value", None) for each in call.arguments)
                yield from (each.text for each in values if isinstance(each, Word))
