"""Moves an experiment on each time that one of its runs ends.

The runtime reports each end in a transaction that commits exactly once, also after a crash. That transaction records
the result and starts the next run, so nothing waits in memory and an experiment needs no queue of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Q, Sum
from django.utils import timezone

from agent.evaluation import Outcome
from agent.evaluation.graph import AGENT_NAME as EVALUATION_AGENT
from agent.evaluation.graph import start_evaluation
from agent.evaluation.models import EvaluationRow
from agent.experiments.adapters import any_adapter
from agent.experiments.models import ExperimentRow, TrialRow
from agent.experiments.privacy import inherit_origins, source_of
from agent.experiments.values import TrialStatus, Verdict
from agent.graph import NestedOpType, RunContext, RunStatus
from agent.graph.engine import notifications
from agent.graph.isolation import in_experiment
from agent.graph.models import NestedOperation, Run
from agent.graph.replay.exceptions import describe_failure
from agent.graph.users import active_user, as_part_of
from dynmodel.errors import is_connection_error

UNDER_WAY = (TrialStatus.RUNNING, TrialStatus.JUDGING)


@contextmanager
def locked(experiment_id: UUID) -> Iterator[ExperimentRow | None]:
    """None if it has been deleted. A run that starts in the block takes over nothing from the run that has ended."""
    with transaction.atomic(), as_part_of(None):
        yield ExperimentRow.objects.select_for_update(no_key=True).filter(id=experiment_id).first()


def report_end(run: RunContext) -> None:
    """Hears of every run of an experiment: those of its trials, their evaluations, and whatever those start."""
    run_id = run.id
    if run.agent == EVALUATION_AGENT:
        # It shares the sandbox of the run that it judges. An erasure may have left nothing else to go by.
        run_id = Run.objects.values_list("sandbox_id", flat=True).get(id=run.id) or run.id
    trials = TrialRow.objects.filter(run_id=run_id, status__in=UNDER_WAY)
    if (experiment_id := trials.values_list("experiment", flat=True).first()) is None:
        return
    with locked(experiment_id) as experiment:
        if experiment is None or (trial := trials.first()) is None:
            return
        if trial.status == TrialStatus.RUNNING and trial.run_id == run.id:
            _record_run(trial, run)
            if run.status is RunStatus.SUCCEEDED:
                _start_evaluations(experiment, trial, run.id)
        if trial.status == TrialStatus.JUDGING:
            _collect_verdicts(trial, run_id)
        trial.save()
        if trial.status == TrialStatus.DONE:
            start_trials(experiment)


def start_trials(experiment: ExperimentRow) -> None:
    """Within `locked`. Starts as many as there is room for, and finishes the experiment when none is left."""
    if experiment.finished_at:
        return
    user = experiment.user_key and active_user(experiment.user_key, experiment.user_scope)
    pending = experiment.trials.filter(status=TrialStatus.PENDING).order_by("id")
    if experiment.user_key is not None and not user:
        # Its user is gone, and a run with no user would be unrestricted.
        experiment.cancelled |= bool(pending.update(status=TrialStatus.CANCELLED))
        experiment.save(update_fields=["cancelled"])
    busy = experiment.trials.filter(status__in=UNDER_WAY).count()
    while busy < experiment.parallelism and (trial := pending.first()):
        busy += _start(experiment, trial, user)
    if not busy:
        finish(experiment)


def finish(experiment: ExperimentRow) -> None:
    experiment.finished_at = timezone.now()
    experiment.save(update_fields=["finished_at", "cancelled"])
    notifications.notify(experiment.id)


def _start(experiment: ExperimentRow, trial: TrialRow, user: Any) -> bool:
    """A run that cannot start, as after a deploy that changed the agent, is a result like any other failure."""
    metadata = next(each["metadata"] for each in experiment.variants if each["name"] == trial.variant)
    try:
        with transaction.atomic(), in_experiment(experiment.id):
            run_id = any_adapter(experiment.agent).start(trial.args, metadata, experiment.timeout, user)
    except Exception as error:
        if is_connection_error(error):
            raise
        trial.status, trial.passed = TrialStatus.DONE, False
        trial.error, trial.error_code = describe_failure(error)
    else:
        trial.status, trial.run_id = TrialStatus.RUNNING, run_id
        if trial.source_id:
            inherit_origins(run_id, trial.source_id)
    trial.save(update_fields=["status", "run_id", "passed", "error", "error_code"])
    return trial.status == TrialStatus.RUNNING


def _record_run(trial: TrialRow, run: RunContext) -> None:
    family = Run.objects.filter(Q(id=run.id) | Q(root=run.id))
    calls = NestedOperation.objects.filter(type=NestedOpType.MODEL_CALL, task__run__in=family)
    usage = calls.aggregate(
        calls=Count("id"), given=Sum("input_tokens", default=0), got=Sum("output_tokens", default=0)
    )
    trial.model_calls, trial.input_tokens, trial.output_tokens = usage["calls"], usage["given"], usage["got"]
    trial.latency_millis = Run.objects.values_list("latency_millis", flat=True).get(id=run.id)
    trial.output, trial.private_run_id = any_adapter(run.agent).output_of(run), source_of(run.id)
    if run.status is RunStatus.SUCCEEDED:
        trial.status = TrialStatus.JUDGING
    else:
        trial.status, trial.passed = TrialStatus.DONE, False
        trial.error, trial.error_code = run.error, run.error_code or run.status


def _start_evaluations(experiment: ExperimentRow, trial: TrialRow, run_id: UUID) -> None:
    # As a part of the run, so that they act for its user and are as private as it is.
    with as_part_of(Run.objects.defer("args", "result").get(id=run_id)):
        for choice in experiment.evaluators:
            name, attributes = choice["evaluator"], choice["attributes"]
            started = start_evaluation(
                name, experiment.agent, run_id, attributes, experiment_id=experiment.id, expected=trial.expected
            )
            verdict = Verdict(evaluator=name, evaluation_id=started, outcome=Outcome.PENDING)
            trial.verdicts = [*trial.verdicts, verdict.model_dump(mode="json")]


def _collect_verdicts(trial: TrialRow, run_id: UUID) -> None:
    """It passes if no evaluator objects or breaks down, and if there are any, one of them comes to a verdict."""
    ids = [UUID(each["evaluation_id"]) for each in trial.verdicts]
    rows = EvaluationRow.objects.in_bulk(ids)
    if any(row.outcome == Outcome.PENDING for row in rows.values()):
        return
    verdicts = [_verdict(each["evaluator"], rows.get(key)) for key, each in zip(ids, trial.verdicts, strict=True)]
    decisive = [bool(each.passed) for each in verdicts if each.outcome is not Outcome.INCONCLUSIVE]
    scores = [each.score for each in verdicts if each.score is not None]
    trial.status, trial.passed = TrialStatus.DONE, all(decisive) and bool(decisive or not verdicts)
    trial.score, trial.verdicts = fmean(scores) if scores else None, [each.model_dump(mode="json") for each in verdicts]
    # An explanation may quote the records that its evaluator read.
    inherit_origins(run_id, *ids)
    trial.private_run_id = source_of(run_id)


def _verdict(evaluator: str, row: EvaluationRow | None) -> Verdict:
    if row is None:
        return Verdict(evaluator=evaluator, outcome=Outcome.FAILED, explanation="The evaluation has been erased.")
    return Verdict(
        evaluator=evaluator,
        evaluation_id=row.id,
        outcome=Outcome(row.outcome),
        passed=row.passed,
        score=row.score,
        label=row.label,
        explanation=row.explanation or row.reason,
    )
