"""How far a review or a publish has come, for whoever listens in this context, and the places where it can stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from pydantic import BaseModel, ConfigDict

from dynmodel.errors import DynmodelError

Stage = Literal["waiting", "checking", "writing", "altering", "switching"]


class PublishProgress(BaseModel):
    model_config = ConfigDict(frozen=True)

    stage: Stage
    #: The entity or attribute in hand.
    subject: str = ""
    #: How much of its rows is done, from 0 to 1. None while the database works by itself.
    fraction: float | None = None


Listener = Callable[[PublishProgress], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("dynmodel_progress", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def unreported() -> Iterator[None]:
    """For short work that would only make the progress jump."""
    token = _listeners.set(())
    try:
        yield
    finally:
        _listeners.reset(token)


class PublishCancelledError(DynmodelError):
    code = "CANCELLED"


def report(stage: Stage, subject: str = "", fraction: float | None = None) -> None:
    """A listener may raise PublishCancelledError. So a publish reports only before its commit."""
    for listener in _listeners.get():
        listener(PublishProgress(stage=stage, subject=subject, fraction=fraction))
