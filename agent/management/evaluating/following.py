"""Runs examples as an experiment, and gives each result as it comes."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ValidationError

from agent.builder.evaluators import MeetsExpectations
from agent.builder.service_types import AGENT_NAME
from agent.builder.trials.cases import Expectations
from agent.builder.trials.expectations import wrong_outcome
from agent.evaluation import EvaluationClient, Outcome
from agent.experiments import DatasetClient, ExperimentClient, Trial, TrialStatus, Verdict
from agent.experiments.experiments import find_experiment
from agent.experiments.summaries import trial_record
from agent.graph import RunStatus
from agent.graph.models import Task
from agent.management.evaluating.stages import Job, Stage
from dynmodel.storage.state import current_state

_LOOK_EVERY = timedelta(seconds=0.5)


class CaseResult(BaseModel):
    id: str
    kind: str = "other"
    passed: bool
    outcome: str
    problems: list[str]
    repairs: int = 0
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


def run_stage(job: Job, stage: Stage) -> Iterator[CaseResult]:
    """The database must be as the stage describes it, and have a worker."""
    examples = stage.examples
    if job.agent == AGENT_NAME and (version_id := current_state().version_id):
        # The edits of a case are made on the version that has just been published.
        on_version = ([each.args[0] | {"version_id": str(version_id)}] for each in examples)
        examples = [each.model_copy(update={"args": args}) for each, args in zip(examples, on_version, strict=True)]
    dataset = DatasetClient().create("cases", job.agent).name
    DatasetClient().replace(dataset, examples)
    return run_dataset(dataset, job.evaluators, job.metadata, job.parallelism)


def run_dataset(
    dataset: str, evaluators: list[str], metadata: dict[str, Any], at_once: int
) -> Generator[CaseResult, None, None]:
    """An experiment that is not followed to its end is cancelled, so that no call goes on costing money."""
    client, variant = ExperimentClient(), {"name": "default", "metadata": metadata}
    experiment = client.start(dataset, evaluators=evaluators, variants=[variant], parallelism=at_once)
    try:
        yield from (_result(experiment.agent, each) for each in _ended_trials(experiment.id))
    finally:
        client.cancel(experiment.id)


def _ended_trials(experiment_id: UUID) -> Iterator[Trial]:
    told: set[int] = set()
    trials, is_finished = find_experiment(experiment_id).trials, False
    ended = trials.filter(status__in=[TrialStatus.DONE, TrialStatus.CANCELLED])
    while not is_finished:
        with suppress(TimeoutError):
            is_finished = bool(ExperimentClient().wait(experiment_id, max_wait=_LOOK_EVERY))
        for key in sorted(set(ended.values_list("id", flat=True)) - told):
            told.add(key)
            yield trial_record(trials.get(id=key))


def _result(agent: str, trial: Trial) -> CaseResult:
    is_cancelled = trial.status is TrialStatus.CANCELLED
    outcome = RunStatus.CANCELLED if is_cancelled else RunStatus.FAILED if trial.error_code else RunStatus.SUCCEEDED
    problems = [each for verdict in trial.verdicts for each in _problems(verdict)]
    problems += ["It was cancelled."] if is_cancelled else [trial.error or trial.error_code] if trial.error_code else []
    figures: dict[str, Any] = {"outcome": outcome}
    if agent == AGENT_NAME and trial.output:
        repairs = Task.objects.filter(run_id=str(trial.run_id), node="repair").count()
        figures = {"outcome": trial.output["outcome"], "repairs": repairs}
        if trial.error_code:
            text = trial.output.get("detail") or trial.output["summary"]
            with suppress(ValidationError):
                problems = [wrong_outcome(Expectations.model_validate(trial.expected), figures["outcome"], text)]
    return CaseResult(
        id=trial.example,
        passed=bool(trial.passed),
        problems=[] if trial.passed else problems,
        **figures,
        **trial.model_dump(include={"model_calls", "input_tokens", "output_tokens"}),
        seconds=(trial.latency_millis or 0) / 1000,
    )


def _problems(verdict: Verdict) -> list[str]:
    if verdict.passed:
        return []
    if verdict.evaluator == MeetsExpectations.component_id and verdict.outcome is Outcome.VERDICT:
        return list(EvaluationClient().get(str(verdict.evaluation_id)).attributes["problems"])
    return [f"{verdict.evaluator}: {verdict.explanation}"]
