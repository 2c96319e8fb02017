"""Marks the runs of an experiment, which change nothing real.

The mark is two columns of the run and no part of its metadata, so no caller of the API can set or drop it.
`experiment_id` keeps the run out of lists, statistics and inboxes. `sandbox_id` names the run with which its writes
to stores and records are kept; runs with the same one read each other's writes.

No `after_finish` hook hears of these runs. Only a `registry.Observer` with `of_experiments` does.
The builder is started as usual, through its service inside `in_experiment`, which hides the conversation.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from agent.graph.errors import GraphError
from agent.graph.models import Run
from agent.graph.users import current_run


@dataclass(frozen=True)
class _Mark:
    experiment_id: UUID
    sandbox_id: UUID | None
    #: The run whose code opened the block. The hooks of a run that starts in the block follow that run instead.
    opened_by: Run | None


_mark: ContextVar[_Mark | None] = ContextVar("dynmodel_experiment", default=None)


@contextmanager
def in_experiment(experiment_id: UUID, *, sandbox_id: UUID | None = None) -> Iterator[None]:
    """Each run that is started in the block is the experiment's, and so is every run that those start.

    Each gets a sandbox of its own, unless it is given the `sandbox_id` of an earlier run.
    """
    token = _mark.set(_Mark(experiment_id, sandbox_id, current_run.get()))
    try:
        yield
    finally:
        _mark.reset(token)


def beside(run_id: UUID) -> AbstractContextManager[None]:
    """If that run is an experiment's, the runs that are started in the block are too, and share its sandbox."""
    run = Run.objects.filter(id=run_id).only("experiment_id", "sandbox_id").first()
    return in_experiment(run.experiment_id, sandbox_id=run.sandbox_id) if run and run.experiment_id else nullcontext()


def current_sandbox_id() -> UUID | None:
    """That of the run whose node or hook is calling, if it is an experiment's."""
    run = current_run.get()
    return run.sandbox_id if run else None


def refuse_in_experiment(action: str) -> None:
    """For what no sandbox keeps apart. Raises GraphError."""
    if current_sandbox_id():
        raise GraphError(
            f"In an experiment, a run may not {action}, since that would be real. "
            "Leave that out when `node.in_experiment` is true."
        )


def experiment_columns(run_id: UUID) -> dict[str, Any]:
    """For a run that is started here and now."""
    mark, starter = _mark.get(), current_run.get()
    if mark and mark.opened_by is starter:
        return {"experiment_id": mark.experiment_id, "sandbox_id": mark.sandbox_id or run_id}
    return {"experiment_id": starter.experiment_id, "sandbox_id": starter.sandbox_id} if starter else {}
