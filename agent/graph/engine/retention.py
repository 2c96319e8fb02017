"""Prunes finished runs with their traces and chunks. Stores are never pruned."""

from datetime import timedelta
from typing import Any

from django.db import models, transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from agent.graph.models import Run
from dynmodel.conf import get_settings

#: A model whose foreign key to this has `on_delete=PROTECT` keeps the run from being pruned.
RUN_MODEL = "dynmodel_agent.Run"
_BATCH = 50


def prune() -> int:
    """A family goes together, once all of it is old enough. Returns how many did."""
    before = timezone.now() - timedelta(days=get_settings().run_retention_days)
    needed: Any = Q(finished_at=None) | Q(finished_at__gt=before) | Q(unreported=True)
    relations: Any = Run._meta.get_fields(include_hidden=True)
    for relation in relations:
        if getattr(relation, "on_delete", None) is models.PROTECT:
            needed |= Exists(relation.related_model._base_manager.filter(**{relation.field.name: OuterRef("id")}))
    roots = Run.objects.filter(root=None, finished_at__lte=before).exclude(needed)
    roots = roots.exclude(Exists(Run.objects.filter(needed, root=OuterRef("id"))))
    pruned = 0
    while batch := list(roots.values_list("id", flat=True)[:_BATCH]):
        with transaction.atomic():
            roots.filter(id__in=batch).only("id").delete()
        pruned += len(batch)
    return pruned
