"""Prunes finished runs with their traces and chunks. Stores are never pruned."""

from datetime import timedelta
from typing import Any

from django.db import models, transaction
from django.db.models import Exists, OuterRef, Q
from django.dispatch import Signal
from django.utils import timezone

from agent.graph import registry
from agent.graph.models import Run
from agent.graph.results import RunStatus
from dynmodel.conf import get_settings

#: A model whose foreign key to this has `on_delete=PROTECT` keeps the run from being pruned.
RUN_MODEL = "dynmodel_agent.Run"
_BATCH = 50
_KEEP_INTERNAL = timedelta(hours=1)

#: Sent with `root_ids`, in the transaction that then deletes those runs and their families.
runs_pruning = Signal()


def prune() -> int:
    """A family goes together, once all of it is old enough. Returns how many did."""
    before = timezone.now() - timedelta(days=get_settings().run_retention_days)
    needed: Any = Q(finished_at=None) | Q(finished_at__gt=before) | Q(unreported=True)
    needed |= Exists(Run.objects.filter(sandbox_id=OuterRef("id"), finished_at=None))
    # While a failed run stays, its fork is the only sign that its approvals have been used.
    needed |= Exists(Run.objects.filter(id=OuterRef("forked_from"), status=RunStatus.FAILED))
    relations: Any = Run._meta.get_fields(include_hidden=True)
    for relation in relations:
        if getattr(relation, "on_delete", None) is models.PROTECT:
            needed |= Exists(relation.related_model._base_manager.filter(**{relation.field.name: OuterRef("id")}))
    roots = Run.objects.filter(root=None, finished_at__lte=before).exclude(needed)
    roots = roots.exclude(Exists(Run.objects.filter(needed, root=OuterRef("id"))))
    internal = Run.objects.filter(agent__in=registry.internal_names(), finished_at__lte=timezone.now() - _KEEP_INTERNAL)
    return _delete(roots) + _delete(internal)


def _delete(roots: models.QuerySet[Run]) -> int:
    pruned = 0
    while batch := list(roots.values_list("id", flat=True)[:_BATCH]):
        with transaction.atomic():
            # Locked, so that nothing is attached to a run between the signal and its deletion.
            due = list(roots.filter(id__in=batch).select_for_update().values_list("id", flat=True))
            runs_pruning.send(Run, root_ids=due)
            roots.filter(id__in=due).only("id").delete()
        pruned += len(batch)
    return pruned
