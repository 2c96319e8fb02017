"""Takes an erased record, or purged data, out of the runs that were given it."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q
from django.dispatch import Signal

from agent.evaluation.models import EvaluationRow
from agent.graph import Topology
from agent.graph.engine.starting import current_root_id
from agent.graph.models import Run, RunOrigin
from agent.graph.privacy import empty_family
from agent.records.origins import origin
from dynmodel.records.tables import batched

#: The origin of a run that is to be emptied once it has ended.
_DUE = "erased"
_LOCK_KEY = int.from_bytes(b"dynerase")

#: Sent with `run_id`, the top of a family that has been emptied, for whatever keeps copies of its values.
run_emptied = Signal()

topology = Topology()


def hold_off_erasure() -> None:
    """Until the transaction ends. An erasure between a read and the noting of its origins would miss the run."""
    _lock("pg_advisory_xact_lock_shared")


def _lock(function: str) -> None:
    """SQLite lets one transaction write at a time anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}(%s)", [_LOCK_KEY])


def erase_from_runs(entity: str, keys: Collection[int] | None, **kwargs: Any) -> None:
    """In the erasure's transaction. With no `keys`, some values of any of the entity's records have been purged.

    An active run that only may hold the values is not cancelled for that, and nor is the one that erases.
    """
    _lock("pg_advisory_xact_lock")
    vague = Q(name__startswith=entity) if keys is None else Q(name=origin(entity))
    certain = {
        run_id
        for batch in batched(keys or ())
        for run_id in _holders(Q(name__in=[origin(entity, key) for key in batch]))
    }
    for run_id in sorted(certain - {current_root_id()}):
        empty_run(run_id)
    due = (RunOrigin(run_id=run_id, name=_DUE) for run_id in _holders(vague) | (certain & {current_root_id()}))
    RunOrigin.objects.bulk_create(due, ignore_conflicts=True, batch_size=400)
    empty_ended_runs()


@topology.periodic("dynmodel.empty-runs", cron="* * * * *")
def empty_ended_runs() -> None:
    active = Run.objects.filter(Q(id=OuterRef("run")) | Q(root=OuterRef("run")), finished_at=None)
    for run_id in sorted(_holders(Q(~Exists(active), name=_DUE))):
        empty_run(run_id)


def _holders(origins: Q) -> set[UUID]:
    return set(RunOrigin.objects.filter(origins).values_list("run", flat=True))


@transaction.atomic
def empty_run(root_id: UUID) -> None:
    """With the evaluations that have read it, or that it has carried out."""
    _lock("pg_advisory_xact_lock")
    empty_family(root_id)
    family = Run.objects.filter(Q(id=root_id) | Q(root=root_id)).values("id")
    evaluations = EvaluationRow.objects.filter(Q(run_id__in=family) | Q(id=root_id))
    for run_id in Run.objects.filter(id__in=evaluations.values("id")).values_list("id", flat=True):
        empty_family(run_id)
    evaluations.delete()
    run_emptied.send(Run, run_id=root_id)
