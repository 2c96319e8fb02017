"""Counts runs and model calls, for the admin's charts."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from math import ceil
from statistics import fmean
from typing import Any
from uuid import UUID

from django.db.models import Avg, Count, F, Q, QuerySet, Sum
from django.db.models.functions import TruncDate

from agent.graph import registry
from agent.graph.models import NestedOperation, Run
from agent.graph.results import NestedOpType, RunStatus

_MAX_TOKENS = 10**12
_SUMS = {
    "calls": Count("id"),
    "failures": Count("id", filter=Q(failed=True)),
    "millis": Sum(F("finish_time_millis") - F("start_time_millis")),
    "input": Sum("input_tokens"),
    "output": Sum("output_tokens"),
    "total": Sum("total_tokens"),
}


def model_call_columns(info: Mapping[str, Any]) -> dict[str, Any]:
    """Keys may be in camelCase or snake_case. A count that is not a plausible number counts as none."""
    given = {key.replace("_", "").lower(): value for key, value in info.items()}

    def tokens(kind: str) -> int:
        count = given.get(f"{kind}tokencount")
        return int(count) if isinstance(count, int | float) and 0 <= count <= _MAX_TOKENS else 0

    return {
        "model_name": str(given.get("model") or given.get("modelname") or "")[:200],
        "input_tokens": tokens("input"),
        "output_tokens": tokens("output"),
        "total_tokens": tokens("total") or tokens("input") + tokens("output"),
        "failed": bool(given.get("failure")),
    }


@dataclass(frozen=True)
class Analytics:
    """Of the runs that started since a moment, for one agent or for all."""

    since: datetime
    agent: str | None = None

    def by_agent(self) -> list[dict[str, Any]]:
        """`tokens` includes `subagent_tokens`, those of the other agents that its runs started, at any depth."""
        own, delegated = Counter[str](), Counter[str]()
        for usage in self._usage:
            own[usage["agent"]] += usage["total"]
            delegated.update(dict.fromkeys(usage["callers"] - {usage["agent"]}, usage["total"]))
        return [
            {
                **row,
                "tokens": own[row["agent"]] + delegated[row["agent"]],
                "subagent_tokens": delegated[row["agent"]],
                "median_millis": self._latency(row["agent"], (row["timed"] - 1) // 2, row["timed"] // 2),
                "slow_millis": self._latency(row["agent"], *[ceil(row["timed"] * 95 / 100) - 1] * 2),
            }
            for row in self._counted(self._runs.values("agent")).order_by("agent")
        ]

    def by_model(self) -> list[dict[str, Any]]:
        sums: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for usage in self._usage:
            sums[usage["agent"], usage["model_name"]].update({name: usage[name] for name in _SUMS})
        return [
            {**row, "agent": agent, "model_name": model, "mean_millis": row["millis"] / row["calls"]}
            for (agent, model), row in sorted(sums.items())
        ]

    def runs_by_day(self) -> dict[date, dict[str, Any]]:
        return {row["day"]: row for row in self._counted(self._runs.values(day=TruncDate("started_at")))}

    def tokens_by_day(self) -> dict[str, dict[date, int]]:
        """By model."""
        tokens: dict[str, dict[date, int]] = defaultdict(lambda: defaultdict(int))
        for usage in self._usage:
            tokens[usage["model_name"]][usage["day"]] += usage["total"]
        return {model: dict(days) for model, days in sorted(tokens.items())}

    @property
    def _real_runs(self) -> QuerySet[Run]:
        """Without an experiment's, and without the outcomes of subagents that a fork has copied."""
        return Run.objects.filter(Q(original_id=None) | Q(steps__gt=0), started_at__gte=self.since, experiment_id=None)

    @property
    def _runs(self) -> QuerySet[Run]:
        runs = self._real_runs.exclude(agent__in=registry.internal_names())
        return runs.filter(agent=self.agent) if self.agent else runs

    @cached_property
    def _usage(self) -> list[dict[str, Any]]:
        """Sums of the model calls of these runs and their subagents. `callers` are the agents above `agent`."""
        runs = self._real_runs
        roots = runs.exclude(root=None).values("root")
        agents = dict(Run.objects.filter(Q(id__in=roots) | Q(root__in=roots)).values_list("id", "agent"))
        if self.agent:
            runs = runs.filter(Q(agent=self.agent) | Q(root__isnull=False))
        calls: Any = NestedOperation.objects.filter(type=NestedOpType.MODEL_CALL, task__run__in=runs)
        groups = calls.values(
            "model_name",
            agent=F("task__run__agent"),
            ancestors=F("task__run__ancestors"),
            day=TruncDate("task__run__started_at"),
        )
        usage = [
            {**row, "callers": {agents.get(UUID(each)) for each in row["ancestors"]}}
            for row in groups.annotate(**_SUMS)
        ]
        return [row for row in usage if not self.agent or self.agent in {row["agent"], *row["callers"]}]

    def _counted(self, groups: Any) -> Any:
        statuses = {each.lower(): Count("id", filter=Q(status=each)) for each in RunStatus}
        return groups.annotate(
            runs=Count("id"),
            timed=Count("id", filter=_RAN_TO_THE_END),
            mean_millis=Avg("latency_millis", filter=_RAN_TO_THE_END),
            **statuses,
        )

    def _latency(self, agent: str, first: int, last: int) -> float | None:
        """The mean of those at the ranks from `first` to `last`, the quickest being 0."""
        latencies = self._runs.filter(_RAN_TO_THE_END, agent=agent).order_by("latency_millis")
        found = [each or 0 for each in latencies.values_list("latency_millis", flat=True)[max(first, 0) : last + 1]]
        return fmean(found) if found else None


_RAN_TO_THE_END = Q(status__in=[RunStatus.SUCCEEDED, RunStatus.FAILED])
