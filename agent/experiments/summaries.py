"""The figures of an experiment's variants."""

from collections.abc import Mapping
from math import ceil, sqrt
from statistics import NormalDist, median
from typing import Any

from django.db.models import Avg, Count, Q, Sum

from agent.experiments.models import ExperimentRow, TrialRow
from agent.experiments.values import ExperimentRecord, ExperimentStatus, Trial, TrialStatus, VariantSummary

_Z = NormalDist().inv_cdf(0.975)
_USAGE = ("model_calls", "input_tokens", "output_tokens")


def wilson_interval(passed: int, runs: int) -> tuple[float, float]:
    """At 95%. Unlike the normal approximation, it stays honest for few runs and for rates near 0 or 1."""
    centre = (passed + _Z**2 / 2) / (runs + _Z**2)
    spread = _Z * sqrt(passed * (runs - passed) / runs + _Z**2 / 4) / (runs + _Z**2)
    return (centre - spread if passed else 0.0), (centre + spread if passed < runs else 1.0)


def summarise(experiment: ExperimentRow, variant: Mapping[str, Any]) -> VariantSummary:
    done = experiment.trials.filter(variant=variant["name"], status=TrialStatus.DONE)
    sums = done.aggregate(
        runs=Count("id"),
        passes=Count("id", filter=Q(passed=True)),
        errors=Count("id", filter=~Q(error_code="")),
        mean=Avg("score"),
        scored=Count("score"),
        **{f"all_{name}": Sum(name, default=0) for name in _USAGE},
    )
    runs, passed = sums["runs"], sums["passes"]
    low, high = wilson_interval(passed, runs) if runs else (None, None)
    latencies = sorted(each for each in done.values_list("latency_millis", flat=True) if each is not None)
    return VariantSummary(
        **variant,
        runs=runs,
        passed=passed,
        errors=sums["errors"],
        pass_rate=passed / runs if runs else None,
        pass_rate_low=low,
        pass_rate_high=high,
        score=sums["mean"],
        scored=sums["scored"],
        median_latency_millis=median(latencies) if latencies else None,
        p95_latency_millis=latencies[ceil(len(latencies) * 95 / 100) - 1] if latencies else None,
        **{name: sums[f"all_{name}"] for name in _USAGE},
    )


def experiment_record(row: ExperimentRow) -> ExperimentRecord:
    variants = [summarise(row, each) for each in row.variants]
    plain = "id", "dataset", "agent", "description", "cancelled", "evaluators", "parallelism", "created_at"
    return ExperimentRecord(
        **{name: getattr(row, name) for name in plain},
        status=ExperimentStatus.FINISHED if row.finished_at else ExperimentStatus.RUNNING,
        total=row.trials.count(),
        done=sum(each.runs for each in variants),
        variants=variants,
        finished_at=row.finished_at,
    )


def trial_record(row: TrialRow) -> Trial:
    fields = {name: getattr(row, name) for name in Trial.model_fields}
    return Trial(**fields | {"error": row.error or None, "error_code": row.error_code or None})
