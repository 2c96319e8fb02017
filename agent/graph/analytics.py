"""Counts runs and model calls, for the admin's charts."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from django.db.models import Avg, Count, F, Q, QuerySet, Sum
from django.db.models.functions import TruncDate

from agent.graph.models import NestedOperation, Run
from agent.graph.values import NestedOpType, RunStatus

_MAX_TOKENS = 10**12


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
        tokens = dict(self._calls.values_list("task__run__agent").annotate(Sum("total_tokens")))
        return [
            {
                **row,
                "tokens": tokens.get(row["agent"], 0),
                "median_millis": self._latency(row["agent"], row["timed"] // 2),
                "slow_millis": self._latency(row["agent"], row["timed"] * 95 // 100),
            }
            for row in self._counted(self._runs.values("agent")).order_by("agent")
        ]

    def by_model(self) -> list[dict[str, Any]]:
        rows = self._calls.values("model_name", agent=F("task__run__agent")).annotate(
            calls=Count("id"),
            failures=Count("id", filter=Q(failed=True)),
            mean_millis=Avg(F("finish_time_millis") - F("start_time_millis")),
            input=Sum("input_tokens"),
            output=Sum("output_tokens"),
            total=Sum("total_tokens"),
        )
        return [dict(row) for row in rows.order_by("agent", "model_name")]

    def runs_by_day(self) -> dict[date, dict[str, Any]]:
        return {row["day"]: row for row in self._counted(self._runs.values(day=TruncDate("started_at")))}

    def tokens_by_day(self) -> dict[str, dict[date, int]]:
        """By model."""
        rows = self._calls.values_list("model_name", TruncDate("task__run__started_at")).annotate(Sum("total_tokens"))
        tokens: dict[str, dict[date, int]] = {}
        for model, day, total in rows.order_by("model_name"):
            tokens.setdefault(model, {})[day] = total
        return tokens

    @property
    def _runs(self) -> QuerySet[Run]:
        runs = Run.objects.filter(started_at__gte=self.since)
        return runs.filter(agent=self.agent) if self.agent else runs

    @property
    def _calls(self) -> QuerySet[NestedOperation]:
        return NestedOperation.objects.filter(type=NestedOpType.MODEL_CALL, task__run__in=self._runs)

    def _counted(self, groups: Any) -> Any:
        statuses = {each.lower(): Count("id", filter=Q(status=each)) for each in RunStatus}
        return groups.annotate(
            runs=Count("id"),
            timed=Count("id", filter=_RAN_TO_THE_END),
            mean_millis=Avg("latency_millis", filter=_RAN_TO_THE_END),
            **statuses,
        )

    def _latency(self, agent: str, rank: int) -> int | None:
        latencies = self._runs.filter(_RAN_TO_THE_END, agent=agent).order_by("latency_millis")
        return next(iter(latencies.values_list("latency_millis", flat=True)[rank : rank + 1]), None)


_RAN_TO_THE_END = Q(status__in=[RunStatus.SUCCEEDED, RunStatus.FAILED])
