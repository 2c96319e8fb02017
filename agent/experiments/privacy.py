"""What is copied from a run that used records is read by those who may read that run, and is erased with it."""

from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from agent.experiments.models import ExampleRow, TrialRow
from agent.graph.models import Run, RunOrigin
from agent.graph.privacy import note_origins
from agent.records.readers import without_hidden_runs


def source_of(run_id: UUID) -> UUID | None:
    """The top of the run's family, if that has used records."""
    top = Run.objects.filter(id=run_id).values_list("root", flat=True).first() or run_id
    return top if RunOrigin.objects.filter(run=top).exists() else None


def inherit_origins(run_id: UUID, *givers: UUID | None) -> None:
    """Makes the run as private as they are."""
    names = RunOrigin.objects.filter(run__in=[each for each in givers if each]).values_list("name", flat=True)
    note_origins(Run(id=run_id), names)


def readable_examples(rows: QuerySet[ExampleRow], user: Any) -> QuerySet[ExampleRow]:
    return rows if user is None else without_hidden_runs(rows, user, "source")


def readable_trials(rows: QuerySet[TrialRow], user: Any) -> QuerySet[TrialRow]:
    if user is None or user.is_superuser:
        return rows
    runs = Run.objects.filter(Q(id__in=rows.values("source")) | Q(id__in=rows.values("run_id")))
    hidden = runs.exclude(id__in=without_hidden_runs(runs, user).values("id")).values("id")
    return rows.exclude(source__in=hidden).exclude(run_id__in=hidden)
