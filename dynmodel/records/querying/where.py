"""Selecting records by a formula that a user has written."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import BooleanField, Case, Q, QuerySet, When

from dynmodel.records.access import Access
from dynmodel.records.filterset import refusal
from dynmodel.schema.formulas.queries import check_where
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import Call, Node, Rollup, walk
from dynmodel.schema.names import quote
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.formulas import Program

_EXCERPT_LENGTH = 30
#: No value can make these fail or take long.
_HARMLESS = ("and", "or", "not", "in", "is_null", "=", "!=", "<", "<=", ">", ">=", "today", "now")


def narrow(records: QuerySet[Any], entity_class: EntityClass, access: Access, where: Any) -> QuerySet[Any]:
    """Those of `records` for which the formula is true, as far as the user can see. A blank one narrows nothing.

    `records` must be ones that they may view. Raises InvalidArgumentError for a bad formula, and PermissionDeniedError
    if it names what is hidden.
    """
    if where is not None and not isinstance(where, str):
        raise refusal("where", "Expected one formula, as a text.")
    if not where or where.isspace():
        return records
    with refusing_bad_formula("where", where):
        tree = check_where(entity_class.layout.scope, entity_class.entity, where, access).tree
    holds, grants = Program(tree, entity_class.layout).holds_for(access), access.row_limits(entity_class.entity.name)
    if not grants or all(map(_is_harmless, walk(tree))):
        return records.filter(holds)
    # A database tests conditions in any order. On a hidden row, this one could tell of it by failing or by taking long.
    is_seen = Q(*(entity_class.condition(each, "permissions").holds(access.givens) for each in grants), _connector=Q.OR)
    return records.filter(Case(When(is_seen, then=holds), output_field=BooleanField()))


@contextmanager
def refusing_bad_formula(parameter: str, text: str, *, named: bool = False) -> Iterator[None]:
    """Turns a FormulaError into a refusal that points at the place in `text`. `named` is for one of several."""
    try:
        yield
    except FormulaError as error:
        place = ""
        if error.start is not None:
            place = f" See position {error.start + 1}: {quote(text[error.start : error.start + _EXCERPT_LENGTH])}."
        raise refusal(parameter, f"{f'In {quote(text)}: ' if named else ''}{error}{place}") from None


def _is_harmless(node: Node) -> bool:
    return node.operation in _HARMLESS if isinstance(node, Call) else not isinstance(node, Rollup)
