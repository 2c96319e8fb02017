"""An evaluation may quote its run, so it is as private as that run is."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from agent.evaluation.models import EvaluationRow, ReviewRow
from agent.graph.models import Run, RunOrigin
from agent.graph.privacy import empty_family, hidden_runs
from dynmodel.errors import ConflictError

PRUNED = "Its text was deleted with the run, which had used records."


def evaluations_hidden_from(user: Any) -> QuerySet[EvaluationRow, Any]:
    """Their ids, for a subquery."""
    hidden = hidden_runs(user)
    return EvaluationRow.objects.filter(Q(run_id__in=hidden) | Q(id__in=hidden)).values("id")


def has_used_records(run_ids: Any) -> bool:
    """Whether any of those runs has, or another of its family."""
    return RunOrigin.objects.filter(run__in=_tops(run_ids)).exists()


def quotes_private_run(run_id: UUID) -> bool:
    """An evaluation and its subagents are private only by way of the run that it judges, which a copy would not be."""
    return has_used_records(EvaluationRow.objects.filter(id__in=_tops([run_id])).values("run_id"))


def require_judgeable(run_id: UUID) -> None:
    if quotes_private_run(run_id):
        raise ConflictError("This is the evaluation of a run that has used records. Judge or rate that run instead.")


def forget_quotes(root_ids: Collection[UUID], **kwargs: Any) -> None:
    """Before those runs are pruned. Afterwards nothing would tell who may read the texts, or when to erase them."""
    if not (private := set(RunOrigin.objects.filter(run__in=root_ids).values_list("run", flat=True).distinct())):
        return
    family = Run.objects.filter(Q(id__in=private) | Q(root__in=private)).values("id")
    rows = EvaluationRow.objects.filter(Q(run_id__in=family) | Q(id__in=private))
    for run_id in Run.objects.filter(id__in=rows.values("id")).exclude(id__in=private).values_list("id", flat=True):
        empty_family(run_id)
    ReviewRow.objects.filter(evaluation__in=rows).delete()
    rows.update(label=None, explanation=None, reason=PRUNED, attributes={}, request_attributes={})


def _tops(run_ids: Any) -> QuerySet[Run, Any]:
    return Run.objects.filter(id__in=run_ids).values(top=Coalesce("root", "id"))
