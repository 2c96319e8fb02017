"""Keeps the runs that have worked on records, and the evaluations that quote them, from other model managers."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from agent.evaluation.models import EvaluationRow
from agent.evaluation.privacy import evaluations_hidden_from
from agent.graph import privacy
from agent.graph.models import Run


def without_hidden_runs(rows: QuerySet[Any], user: Any, path: str = "id") -> QuerySet[Any]:
    """`path` leads from a row to the id of a run, or of an evaluation."""
    if user.is_superuser:
        return rows
    evaluations = evaluations_hidden_from(user)
    hidden = privacy.hidden_runs(user), evaluations, Run.objects.filter(root__in=evaluations).values("id")
    for ids in hidden:
        rows = rows.exclude(**{f"{path}__in": ids})
    return rows


def require_readable(user: Any, run_id: UUID) -> None:
    """For the id of a run or of an evaluation, after it has been read. Raises PermissionDeniedError."""
    if not user.is_superuser:
        top = Run.objects.filter(id=run_id).values_list("root", flat=True).first() or run_id
        privacy.require_readable(user, run_id, *EvaluationRow.objects.filter(id=top).values_list("run_id", flat=True))
