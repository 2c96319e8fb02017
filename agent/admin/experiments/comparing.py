"""What an experiment's page shows of its comparison."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from agent.admin.experiments.wording import change_badge, input_of, output_of, trial_badge, value_line
from agent.experiments import ExampleComparison, Side, Trial, compare
from agent.experiments.models import ExperimentRow
from agent.graph.models import Run
from dynmodel.admin.formats import percentage
from dynmodel.schema.clock import moment_text

PAGE_SIZE = 20
_MAX_OTHERS = 20


def comparison_context(experiment: ExperimentRow, user: Any, baseline: str, page: str) -> dict[str, Any]:
    """`baseline` is an experiment's id, a colon and a variant's name. One that is not there counts as none."""
    others = ExperimentRow.objects.filter(agent=experiment.agent, dataset=experiment.dataset).exclude(id=experiment.id)
    earlier, variant = _baseline(experiment, others, baseline)
    number = max(int(page), 1) if page.isdecimal() and len(page) < 10 else 1
    found = compare(experiment.id, against=earlier.id, baseline=variant, user=user, page=number, size=PAGE_SIZE)
    pages = Paginator(range(found.examples.count), PAGE_SIZE).get_page(number)
    if pages.number != number:
        return comparison_context(experiment, user, baseline, str(pages.number))
    run_ids = [trial.run_id for each in found.examples.results for trial in each.trials if trial and trial.run_id]
    traced = set(Run.objects.filter(id__in=run_ids).values_list("id", flat=True))
    sides = [_side(each, None if each.experiment_id == experiment.id else earlier) for each in found.sides]
    offered = dict.fromkeys([experiment, earlier, *others.order_by("-created_at")[:_MAX_OTHERS]])
    return {
        "sides": sides,
        "rows": [_row(experiment.agent, each, sides, traced) for each in found.examples.results],
        "page": pages,
        "hides_some": found.examples.count < experiment.trials.values("example").distinct().count(),
        "baseline": f"{earlier.id}:{variant}",
        "baselines": [
            (
                _("This experiment") if each == experiment else _label(each),
                [(f"{each.id}:{one['name']}", _variant_label(one["name"], each, experiment)) for one in each.variants],
            )
            for each in offered
        ],
        "has_baselines": len(offered) > 1 or len(experiment.variants) > 1,
    }


def _baseline(experiment: ExperimentRow, others: QuerySet[ExperimentRow], chosen: str) -> tuple[ExperimentRow, str]:
    key, _colon, name = chosen.partition(":")
    known = {str(each): each for each in others.values_list("id", flat=True)}
    earlier = (others.filter(id=known[key]).first() if key in known else None) or experiment
    names = [each["name"] for each in earlier.variants]
    return earlier, name if name in names else names[0]


def _label(experiment: ExperimentRow) -> str:
    return " · ".join(filter(None, [moment_text(experiment.created_at), Truncator(experiment.description).chars(50)]))


def _variant_label(name: str, of: ExperimentRow, shown: ExperimentRow) -> str:
    return name if of == shown else f"{name} ({moment_text(of.created_at)})"


def _side(side: Side, other: ExperimentRow | None) -> dict[str, Any]:
    shown: dict[str, Any] = {"figures": side, "other": other and _label(other)}
    shown["metadata"] = value_line(", ".join(f"{key}: {value_line(each)}" for key, each in side.metadata.items()))
    if side.pass_rate is not None:
        low, high = side.pass_rate_low or 0, side.pass_rate_high or 0
        shown |= {"rate": percentage(side.pass_rate), "low": percentage(low), "high": percentage(high)}
        shown["bar"] = f"--low: {low:.1%}; --high: {high:.1%}; --rate: {side.pass_rate:.1%}"
    return shown


def _row(agent: str, example: ExampleComparison, sides: list[dict[str, Any]], traced: set[Any]) -> dict[str, Any]:
    present = [each for each in example.trials if each]
    latest = present[-1] if present else None
    return {
        "name": example.example,
        "badge": change_badge(example.change) if len(sides) > 1 else None,
        "input": latest and input_of(agent, latest.args),
        "expected": latest and latest.expected,
        "was_edited": len({repr([each.args, each.expected, each.answers]) for each in present if not each.erased}) > 1,
        "cells": [
            {"side": side, **_cell(agent, each, traced)} for side, each in zip(sides, example.trials, strict=True)
        ],
    }


def _cell(agent: str, trial: Trial | None, traced: set[Any]) -> dict[str, Any]:
    if trial is None:
        return {}
    return {
        "trial": trial,
        "badge": trial_badge(trial),
        "output": output_of(agent, trial.output),
        "tokens": trial.input_tokens + trial.output_tokens,
        "has_trace": trial.run_id in traced,
    }
