"""A run that has been given records may repeat their values anywhere: in an emit, a prompt, an error or its result.

So it is private as a whole, with its subagents, and erasure empties it as a whole. Its origins say what it was given.
"""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from agent.graph import registry
from agent.graph.engine.ledger import open_ledger
from agent.graph.models import ChunkRow, Run, RunOrigin, RunTag, SandboxEntry, Task
from agent.graph.results import RunStatus
from dynmodel.errors import PermissionDeniedError

ERASED = "What this run held has been erased together with a record."
#: The origin of a fork that holds what another user was given.
FOR_SUPERUSERS = "for superusers"


def note_origins(run: Run, names: Iterable[str]) -> None:
    """In the transaction that hands the data to the node, or before it."""
    origins = (RunOrigin(run_id=run.root_id or run.id, name=name) for name in set(names))
    RunOrigin.objects.bulk_create(origins, ignore_conflicts=True, batch_size=400)


def hidden_runs(user: Any, origins: QuerySet[RunOrigin] | None = None) -> QuerySet[Run, Any]:
    """For a subquery: the ids of others' private runs, and of the user's own that hold what they may no longer see."""
    if user.is_superuser:
        return Run.objects.none().values("id")
    origins, is_own = RunOrigin.objects.all() if origins is None else origins, Q(run__user_key=str(user.pk))
    lost = registry.record_source.hidden_among(user, origins.filter(is_own)).values("id")
    roots = origins.filter(~is_own | Q(id__in=lost) | Q(name=FOR_SUPERUSERS)).values("run")
    return Run.objects.filter(Q(id__in=roots) | Q(root__in=roots)).values("id")


def require_readable(user: Any, *run_ids: UUID) -> None:
    """Call it after the run has been read, since it may become private at any moment."""
    roots = Run.objects.filter(id__in=run_ids).values(top=Coalesce("root", "id"))
    if hidden_runs(user, RunOrigin.objects.filter(run__in=roots)).filter(id__in=run_ids).exists():
        raise PermissionDeniedError(
            "This run has worked on records. Only a superuser may read it, and the user on whose behalf it runs "
            "for as long as they may view those records."
        )


def empty_family(root_id: UUID) -> None:
    """Cancels what is still active. Only the runs' agents, users, times and statuses stay."""
    with open_ledger(root_id) as ledger:
        family = Run.objects.filter(Q(id=root_id) | Q(root=root_id))
        for run_id in family.values_list("id", flat=True):
            if (member := ledger.of(run_id)).is_active:
                member.finish(RunStatus.CANCELLED)
        for member in ledger.family.values():
            run = member.run
            run.args, run.metadata, run.result, run.error = [], {}, None, ERASED
            run.first_sequence, run.observed = run.last_sequence + 1, False
            # An experiment must still hear that its run has ended, or it would wait for ever.
            run.unreported = run.unreported and run.experiment_id is not None
        Task.objects.filter(run__in=family).delete()
        ChunkRow.objects.filter(run__in=family).delete()
        RunTag.objects.filter(run__in=family).delete()
        RunOrigin.objects.filter(run=root_id).delete()
        SandboxEntry.objects.filter(run=ledger.run.sandbox_id).delete()
