"""The Django groups that a document names, in its permissions and in its formulas."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.syntax import Application, FormulaError, Syntax, Word, parse


def groups_named(entities: Iterable[Entity]) -> set[str]:
    names: set[str] = set()
    for entity in entities:
        names |= entity.groups()
        for text in _formulas_with_an_actor(entity):
            if text and "in_group" in text.lower():
                with suppress(FormulaError):
                    names.update(_tested_groups(parse(text)))
    return names


def _formulas_with_an_actor(entity: Entity) -> Iterator[str | None]:
    yield entity.locked
    yield from (rule.check for rule in entity.rules)
    yield from (grant.where for grant in entity.permissions.limited())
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
