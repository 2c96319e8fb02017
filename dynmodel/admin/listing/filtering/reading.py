"""Reads a formula back into the form's conditions, by matching it against the formula of each operator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from dynmodel.admin.listing.filtering.conditions import Condition, Group, Joiner, literals
from dynmodel.admin.listing.filtering.operators import OPERATORS, SOME, Operator
from dynmodel.admin.listing.filtering.paths import MAX_PATH_LINKS, Step, follow
from dynmodel.records.access import Access
from dynmodel.schema.formulas.spelling import spell
from dynmodel.schema.formulas.syntax import Application, Literal, NamePath, Syntax, Word, parse

Bindings = dict[str, Sequence[Syntax]]


def read_filter(access: Access, entity: str, formulas: Sequence[str]) -> Group:
    """For formulas that have been checked, and that must all hold. What the form cannot show stays a formula."""
    reader, trees = _Reader(access, entity), list(map(parse, formulas))
    is_any = len(trees) == 1 and isinstance(trees[0], Application) and trees[0].name == "or"
    joiner: Joiner = "or" if is_any else "and"
    return Group(joiner, tuple(item for tree in trees for item in reader.items(tree, joiner, may_nest=True)))


class _Reader:
    def __init__(self, access: Access, entity: str) -> None:
        self.access, self.entity = access, entity

    def items(self, syntax: Syntax, joiner: Joiner, *, may_nest: bool) -> Iterator[Condition | Group | str]:
        other: Joiner = "or" if joiner == "and" else "and"
        if condition := self._condition(syntax, self.entity):
            yield condition
        elif isinstance(syntax, Application) and syntax.name == joiner:
            for each in syntax.arguments:
                yield from self.items(each, joiner, may_nest=may_nest)
        elif isinstance(syntax, Application) and syntax.name == other and may_nest:
            yield Group(other, tuple(self.items(syntax, other, may_nest=False)))
        else:
            yield spell(syntax)

    def _condition(self, syntax: Syntax, owner: str) -> Condition | None:
        for kind, operators in OPERATORS.items():
            for operator in operators:
                for bound in filter(None, (_match(each, syntax) for each in (operator.formula, *operator.also))):
                    path = self._path(bound, owner)
                    if path and path[-1].kind == kind and (found := _with_values(path, operator, bound.get("V", ()))):
                        return found
        if (some := _match(SOME, syntax)) and (path := self._path(some, owner)) and path[-1].is_list:
            inner = self._condition(some["V"][0], target) if (target := path[-1].leads_to) else None
            if inner and len(path) + len(inner.path) <= MAX_PATH_LINKS + 1:
                return replace(inner, path=path + inner.path)
        return None

    def _path(self, bound: Bindings, owner: str) -> tuple[Step, ...] | None:
        if not isinstance(subject := bound["X"][0], NamePath):
            return None
        names = [word.text for word in subject.words]
        link = follow(self.access, owner, names[:-1]) if names[-1] == "id" else None
        path = link if link and link[-1].has_text_keys else follow(self.access, owner, names)
        return None if path is None or any(step.is_list for step in path[:-1]) else path


def _with_values(path: tuple[Step, ...], operator: Operator, given: Sequence[Syntax]) -> Condition | None:
    """Only if the form's inputs can hold the values, and would write them as they are."""
    values = [each.value if isinstance(each, Literal) else None for each in given]
    texts = [
        each.text if isinstance(each, Word) else f"{each:f}" if isinstance(each, Decimal) else "" for each in values
    ]
    condition = Condition(path, operator, tuple(texts))
    try:
        is_same = literals(condition) == list(map(spell, given))
    except ValueError:
        return None
    return condition if is_same and not any("\n" in text or "\r" in text for text in texts) else None


def _match(formula: str, syntax: Syntax) -> Bindings | None:
    bound: Bindings = {}
    return bound if _fits(parse(formula.format(x="X", v="V")), [syntax], bound) else None


def _fits(pattern: Syntax | None, parts: Sequence[Syntax | None], bound: Bindings) -> bool:
    """Only the last operand of `in` is given several parts."""
    present = [each for each in parts if each is not None]
    if pattern is None or not present:
        return pattern is None and not present
    if isinstance(pattern, NamePath) and (name := pattern.words[0].text) in ("X", "V"):
        return bound.setdefault(name, present) is present or list(map(spell, bound[name])) == list(map(spell, present))
    syntax = present[0]
    if not isinstance(pattern, Application):
        return not isinstance(syntax, Application) and spell(pattern) == spell(syntax)
    if not isinstance(syntax, Application) or syntax.name != pattern.name:
        return False
    first, rest = syntax.arguments[:1], syntax.arguments[1:]
    operands = [first, rest] if syntax.name == "in" else [(each,) for each in syntax.arguments]
    return (
        len(operands) == len(pattern.arguments)
        and all(_fits(one, other, bound) for one, other in zip(pattern.arguments, operands, strict=True))
        and _fits(pattern.where, [syntax.where], bound)
    )
