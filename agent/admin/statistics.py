"""Charts of runs, success, latency, tokens and verdicts."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Avg, Count, Q
from django.db.models.functions import TruncDate
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from agent.evaluation import Outcome
from agent.evaluation.models import EvaluationRow
from agent.graph import agent_names
from agent.graph.analytics import Analytics
from agent.graph.models import Run, RunStatistics
from dynmodel.admin.charts import Point, Series, chart
from dynmodel.admin.formats import compact, duration, percentage
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.conf import get_settings
from dynmodel.http.paging import MAX_SIZE

PERIODS = (7, 30, 90)


@admin.register(RunStatistics)
class StatisticsAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [each for each in super().get_urls() if str(each.name).endswith("_changelist")]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        period = next((each for each in PERIODS if str(each) == request.GET.get("days")), PERIODS[0])
        days = [timezone.localdate() - timedelta(days=back) for back in reversed(range(period))]
        analytics = Analytics(timezone.make_aware(datetime.combine(days[0], time())), request.GET.get("agent") or None)
        by_agent = analytics.by_agent()
        return self.page(
            request,
            "dynmodel/agent/statistics.html",
            _("Statistics"),
            is_list=True,
            periods=PERIODS,
            period=period,
            kept_days=get_settings().run_retention_days,
            agents=sorted({*agent_names(), *(row["agent"] for row in by_agent)}),
            agent=analytics.agent,
            charts=_run_charts(analytics, days),
            by_agent=[{**row, "rate": _share(row["succeeded"], row["timed"])} for row in by_agent[:MAX_SIZE]],
            by_model=analytics.by_model()[:MAX_SIZE],
            **_verdicts(analytics, days),
        )


class _Daily(NamedTuple):
    name: str
    values: Mapping[date, float]
    colour: str = ""


def _day_chart(
    title: str,
    days: Sequence[date],
    stacks: Sequence[_Daily],
    show: Callable[[float], str] = compact,
    top: float | None = None,
) -> dict[str, Any]:
    def points(values: Mapping[date, float]) -> dict[int, Point]:
        return {at: Point(values[day], show(values[day])) for at, day in enumerate(days) if day in values}

    labels = [date_format(day, "M j") for day in days]
    series = [Series(each.name, points(each.values), each.colour) for each in stacks]
    return chart("columns", title, labels, series, stacked=True, show=show, top=top) | {"heading": _("Day")}


def _share(part: int, whole: int) -> str | None:
    return percentage(part / whole) if whole else None


def _run_charts(analytics: Analytics, days: Sequence[date]) -> list[dict[str, Any]]:
    rows = analytics.runs_by_day()
    ended = {day: row for day, row in rows.items() if row["timed"]}
    names = {
        "succeeded": _("Succeeded"),
        "failed": _("Failed"),
        "cancelled": _("Cancelled"),
        "waiting": _("Waiting"),
        "running": _("Running"),
    }
    runs = [_Daily(name, {day: row[key] for day, row in rows.items()}, key.upper()) for key, name in names.items()]
    success = _Daily(_("Succeeded"), {day: row["succeeded"] / row["timed"] for day, row in ended.items()}, "SUCCEEDED")
    latency = _Daily(_("Mean"), {day: row["mean_millis"] for day, row in ended.items()})
    tokens = [_Daily(model or _("Unnamed"), values) for model, values in analytics.tokens_by_day().items()]
    return [
        _day_chart(_("Runs"), days, runs),
        _day_chart(_("Success rate"), days, [success], percentage, top=1),
        _day_chart(_("Mean latency"), days, [latency], duration),
        _day_chart(_("Tokens by model"), days, tokens[:MAX_SIZE]),
    ]


def _verdicts(analytics: Analytics, days: Sequence[date]) -> dict[str, Any]:
    rows: Any = EvaluationRow.objects.filter(created_at__gte=analytics.since, experiment_id=None)
    # One that was started by hand is no part of the experiment whose run it judges.
    rows = rows.exclude(run_id__in=Run.objects.exclude(experiment_id=None).values("id"))
    rows = rows.filter(agent=analytics.agent) if analytics.agent else rows
    counts = {each.lower(): Count("id", filter=Q(outcome=each)) for each in Outcome}
    counts["passes"] = Count("id", filter=Q(passed=True))
    totals = rows.values("evaluator").annotate(**counts, mean_score=Avg("score")).order_by("evaluator")[:MAX_SIZE]
    rates: dict[str, dict[date, float]] = {}
    for row in rows.values("evaluator", day=TruncDate("created_at")).annotate(**counts).order_by("evaluator"):
        if row["verdict"]:
            rates.setdefault(row["evaluator"], {})[row["day"]] = row["passes"] / row["verdict"]
    return {
        "by_evaluator": [{**row, "rate": _share(row["passes"], row["verdict"])} for row in totals],
        "verdict_charts": [
            _day_chart(_("Pass rate of %s") % name, days, [_Daily(_("Passed"), values, "SUCCEEDED")], percentage, top=1)
            for name, values in rates.items()
        ],
    }
