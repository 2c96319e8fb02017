"""How far a review or a publish has come, for whoever listens in this context."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from pydantic import BaseModel, ConfigDict

Stage = Literal["waiting", "checking", "writing", "altering"]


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


def report(stage: Stage, subject: str = "", fraction: float | None = None) -> None:
    for listener in _listeners.get():
        listener(PublishProgress(stage=stage, subject=subject, fraction=fraction))
