"""The user on whose behalf a run acts, as its row stores them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.contrib.auth import get_user_model

from agent.graph.models import Run
from dynmodel.tokens.scopes import TokenScope, scope_of, with_scope

UNKNOWN_USER = ""

#: The run whose node or hook is at work in this context. A run that is started there takes over its user.
current_run: ContextVar[Run | None] = ContextVar("dynmodel_current_run", default=None)


@contextmanager
def as_part_of(run: Run | None) -> Iterator[None]:
    """For a run's code that is called outside its node. A run that this started would otherwise be unrestricted."""
    token = current_run.set(run)
    try:
        yield
    finally:
        current_run.reset(token)


def user_columns(user: Any) -> dict[str, Any]:
    """A superuser with no row stands for code that nothing restricts. A stranger must not pass for that."""
    key = str(user.pk) if user.pk is not None else None if user.is_superuser else UNKNOWN_USER
    scope = scope_of(user)
    return {"user_key": key, "user_scope": scope.as_json() if scope.is_limited else None}


def active_user(key: str, scope: dict[str, Any] | None) -> Any:
    """As they are now, within the scope. None if they are unknown, deleted or not active."""
    user = None if key == UNKNOWN_USER else get_user_model()._default_manager.filter(pk=key).first()
    if user is None or not user.is_active:
        return None
    return with_scope(user, TokenScope.from_json(scope)) if scope else user
