"""A condition whose `user()` comes from each row, so that one query answers for many users."""

from collections.abc import Callable, Collection
from typing import Any

from django.db.models import BooleanField, F

from dynmodel.storage.formulas.expressions import FormulaValue, Givens, Program

_PLACEHOLDER = object()


class HoldsForUser(FormulaValue):
    def __init__(self, program: Program, user: Any, groups: Callable[[], Collection[str]]) -> None:
        """`user` is an expression that gives a user's key."""
        super().__init__(program, F("pk"), BooleanField(), Givens(_PLACEHOLDER, groups))
        self.user = user

    def get_source_expressions(self) -> list[Any]:
        return [self.key, self.user]

    def set_source_expressions(self, exprs: Any) -> None:
        self.key, self.user = exprs

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        sql, values = super().as_sql(compiler, connection)
        user_sql, user_values = compiler.compile(self.user)
        text, *rest = sql.split("%s")
        parameters: list[Any] = []
        for value, after in zip(values, rest, strict=True):
            text += (f"({user_sql})" if value is _PLACEHOLDER else "%s") + after
            parameters += user_values if value is _PLACEHOLDER else [value]
        return text, tuple(parameters)
