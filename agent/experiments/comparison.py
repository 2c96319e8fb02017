"""Sets variants, or two experiments, side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from math import isclose
from typing import Any, NamedTuple
from uuid import UUID

from agent.experiments.experiments import find_experiment
from agent.experiments.models import ExperimentRow, TrialRow
from agent.experiments.privacy import readable_trials
from agent.experiments.summaries import summarise, trial_record
from agent.experiments.values import Trial, TrialStatus, Value, VariantSummary
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.paging import DEFAULT_SIZE, Page, PageRequest
from dynmodel.schema.names import suggest


class Change(StrEnum):
    """Against the baseline, in the order in which examples are listed."""

    #: It passed and now fails, or has the same verdict and a lower score.
    REGRESSED = "REGRESSED"
    IMPROVED = "IMPROVED"
    UNCHANGED = "UNCHANGED"
    #: One side has no result for it, or it was edited between two experiments.
    UNMATCHED = "UNMATCHED"


class Side(VariantSummary):
    experiment_id: UUID
    #: How many examples it does worse and better than the baseline.
    regressions: int
    improvements: int


class ExampleComparison(Value):
    example: str
    #: The first in the order of `Change` that any side has.
    change: Change
    #: One for each side. Null where that side did not have the example.
    trials: list[Trial | None]


class Comparison(Value):
    #: The first is the baseline.
    sides: list[Side]
    examples: Page[ExampleComparison]


class _Result(NamedTuple):
    id: int
    example: str
    digest: str
    status: str
    passed: bool | None
    score: float | None


_Column = tuple[ExperimentRow, dict[str, Any]]


def compare(
    experiment_id: UUID | str,
    *,
    against: UUID | str | None = None,
    baseline: str | None = None,
    variant: str | None = None,
    user: Any = None,
    page: int = 1,
    size: int = DEFAULT_SIZE,
) -> Comparison:
    """Holds the experiment's variants, or its one `variant`, against a baseline. The worst regressions come first.

    The baseline is the variant named `baseline`, or else the first, of the experiment `against`, or else of this one.
    A `user` is shown no example whose runs they may not read.
    """
    request, columns = PageRequest.of(page, size), _columns(experiment_id, against, baseline, variant)
    results = _results(columns, user)
    changes = {name: [_change(row[0], each) for each in row[1:]] for name, row in results.items()}
    order = list(Change)

    def worst(name: str) -> tuple[int, float, float]:
        ranks = ((order.index(change), flip, drift) for change, flip, drift in changes[name])
        return min(ranks, default=(order.index(Change.UNCHANGED), 0, 0))

    names = request.cut(sorted(results, key=worst))
    shown = [each.id for name in names.results for each in results[name] if each]
    trials = {row.id: trial_record(row) for row in readable_trials(TrialRow.objects.filter(id__in=shown), user)}
    examples = [
        ExampleComparison(
            example=name,
            change=order[worst(name)[0]],
            trials=[trials.get(each.id) if each else None for each in results[name]],
        )
        for name in names.results
    ]
    counts = Counter((index, each[0]) for row in changes.values() for index, each in enumerate(row, start=1))
    sides = [
        Side(
            **dict(summarise(experiment, each)),
            experiment_id=experiment.id,
            regressions=counts[index, Change.REGRESSED],
            improvements=counts[index, Change.IMPROVED],
        )
        for index, (experiment, each) in enumerate(columns)
    ]
    return Comparison(sides=sides, examples=Page[ExampleComparison](**dict(names) | {"results": examples}))


def _columns(
    experiment_id: UUID | str, against: UUID | str | None, baseline: str | None, variant: str | None
) -> Sequence[_Column]:
    experiment = find_experiment(experiment_id)
    earlier = experiment if against is None else find_experiment(against)
    first = earlier, _variants(earlier, "baseline", baseline)[0]
    others = ((experiment, each) for each in _variants(experiment, "variant", variant))
    return [first, *(each for each in others if each != first)]


def _variants(experiment: ExperimentRow, field: str, name: str | None) -> list[dict[str, Any]]:
    if found := [each for each in experiment.variants if name in (None, each["name"])]:
        return found
    hint = suggest(str(name), [each["name"] for each in experiment.variants])
    raise InvalidArgumentError.for_fields({field: [f"The experiment has no variant {name!r:.200}.{hint}"]})


def _results(columns: Sequence[_Column], user: Any) -> dict[str, list[_Result | None]]:
    """By example, with a place for each column. Outputs may be large, and are read for one page only."""
    results: dict[str, list[_Result | None]] = defaultdict(lambda: [None] * len(columns))
    for index, (experiment, variant) in enumerate(columns):
        trials = readable_trials(experiment.trials.filter(variant=variant["name"]), user).order_by("id")
        for result in map(_Result._make, trials.values_list(*_Result._fields)):
            results[result.example][index] = result
    return dict(results)


def _change(before: _Result | None, after: _Result | None) -> tuple[Change, float, float]:
    """With two numbers by which the greater changes of one kind sort first."""
    if not (before and after and before.digest == after.digest and before.status == after.status == TrialStatus.DONE):
        return Change.UNMATCHED, 0, 0
    flip, drift = bool(after.passed) - bool(before.passed), 0.0
    if before.score is not None and after.score is not None and not isclose(before.score, after.score):
        drift = after.score - before.score
    if not (flip or drift):
        # Of those, the ones that still fail come first.
        return Change.UNCHANGED, bool(after.passed), 0
    return (Change.REGRESSED, flip, drift) if (flip or drift) < 0 else (Change.IMPROVED, -flip, -drift)
