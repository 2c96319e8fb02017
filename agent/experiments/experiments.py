"""Starts, reads and cancels experiments."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet

from agent.evaluation.bindings import binding_of
from agent.evaluation.evaluators import by_id
from agent.evaluation.models import EvaluationRow
from agent.experiments import driver
from agent.experiments.adapters import Adapter, adapter_of
from agent.experiments.datasets import find_dataset
from agent.experiments.models import DatasetRow, ExampleRow, ExperimentRow, TrialRow
from agent.experiments.privacy import readable_examples, readable_trials
from agent.experiments.summaries import experiment_record, trial_record
from agent.experiments.values import MAX_TRIALS, EvaluatorChoice, ExperimentRecord, NewExperiment, Trial, TrialStatus
from agent.graph import AgentClient, GraphError, UnknownRunError
from agent.graph.encoding import as_text, digest
from agent.graph.engine.starting import MAX_METADATA_KEYS
from agent.graph.engine.streaming import wait_for
from agent.graph.isolation import refuse_in_experiment
from agent.graph.models import Run
from agent.graph.queries import as_id
from agent.graph.results import ACTIVE
from agent.graph.users import current_run, user_columns
from agent.records.erasure import hold_off_erasure
from dynmodel.errors import ConflictError, InvalidArgumentError, NotFoundError, TooLargeError
from dynmodel.http.bodies import validated
from dynmodel.http.paging import DEFAULT_SIZE, Page, PageRequest
from dynmodel.schema.names import suggest

_BATCH = 50


class ExperimentClient:
    """Checks no permissions. Runs act on behalf of `user`, who is shown nothing from a run that they may not read."""

    def __init__(self, user: Any = None) -> None:
        self._user = user

    @transaction.atomic
    def start(self, dataset: str, **options: Any) -> ExperimentRecord:
        """Runs the examples as they are now under each variant, in the background.

        The options are `evaluators`, `variants`, `description`, `parallelism` and `timeout_seconds`.
        """
        refuse_in_experiment("start an experiment")
        given = validated(NewExperiment, {"dataset": dataset, **options})
        hold_off_erasure()
        found = find_dataset(given.dataset, DatasetRow.objects.select_for_update())
        adapter = adapter_of(found.agent)
        _check_variants(given, adapter)
        examples = readable_examples(found.examples.order_by("id"), self._user)
        if not (trials := examples.count() * len(given.variants)):
            raise InvalidArgumentError.for_fields({"dataset": ["It has no examples."]})
        if trials > MAX_TRIALS:
            raise TooLargeError(
                f"That takes {trials:,} runs, and an experiment may have {MAX_TRIALS:,}. Try fewer variants."
            )
        row = ExperimentRow.objects.create(
            dataset=found.name,
            agent=found.agent,
            description=given.description,
            variants=[dict(each) for each in given.variants],
            evaluators=[dict(each) for each in checked_evaluators(given, found.agent)],
            parallelism=given.parallelism,
            timeout=timedelta(seconds=given.timeout_seconds) if given.timeout_seconds else adapter.timeout(),
            **self._user_columns(),
        )
        _copy_examples(row, examples)
        with driver.locked(row.id):
            driver.start_trials(row)
        return experiment_record(row)

    def get(self, experiment_id: UUID | str) -> ExperimentRecord:
        return experiment_record(find_experiment(experiment_id))

    def list(
        self, *, dataset: str | None = None, agent: str | None = None, page: int = 1, size: int = DEFAULT_SIZE
    ) -> Page[ExperimentRecord]:
        """The newest first."""
        rows = ExperimentRow.objects.filter(**_given(dataset=dataset, agent=agent)).order_by("-created_at", "id")
        return PageRequest.of(page, size).fetch(rows, experiment_record)

    def wait(self, experiment_id: UUID | str, *, max_wait: timedelta | None = None) -> ExperimentRecord:
        """Blocks until it has finished. Raises TimeoutError after `max_wait`."""
        if connection.in_atomic_block:
            raise GraphError("An experiment cannot be waited for inside a transaction, which hides it from workers.")
        seconds = None if max_wait is None else max_wait.total_seconds()
        wait_for(as_id(experiment_id), lambda: find_experiment(experiment_id).finished_at, seconds)
        return self.get(experiment_id)

    def results(
        self,
        experiment_id: UUID | str,
        *,
        variant: str | None = None,
        example: str | None = None,
        passed: bool | None = None,
        page: int = 1,
        size: int = DEFAULT_SIZE,
    ) -> Page[Trial]:
        """In the order of the examples, and then of the variants."""
        rows = find_experiment(experiment_id).trials.filter(**_given(variant=variant, example=example, passed=passed))
        return PageRequest.of(page, size).fetch(readable_trials(rows, self._user).order_by("id"), trial_record)

    def cancel(self, experiment_id: UUID | str) -> bool:
        """True for the one call that ended it. The results so far stay."""
        refuse_in_experiment("cancel an experiment")
        with driver.locked(find_experiment(experiment_id).id) as row:
            if row is None or row.finished_at:
                return False
            row.trials.exclude(status=TrialStatus.DONE).update(status=TrialStatus.CANCELLED)
            row.cancelled = True
            driver.finish(row)
            # Afterwards, since a run that reports its end holds its own lock and waits for this one.
            transaction.on_commit(partial(_cancel_runs, row.id))
        return True

    def delete(self, experiment_id: UUID | str) -> None:
        """With its results and evaluations. Raises ConflictError while it runs."""
        refuse_in_experiment("delete an experiment")
        with driver.locked(find_experiment(experiment_id).id) as row:
            if row is None:
                return
            if not row.finished_at:
                raise ConflictError("That experiment is still running. Cancel it first.")
            EvaluationRow.objects.filter(experiment_id=row.id).only("id").delete()
            row.delete()

    def _user_columns(self) -> dict[str, Any]:
        if self._user is None and (starter := current_run.get()):
            return {"user_key": starter.user_key, "user_scope": starter.user_scope}
        return {} if self._user is None else user_columns(self._user)


def find_experiment(experiment_id: UUID | str) -> ExperimentRow:
    if (row := ExperimentRow.objects.filter(id=as_id(experiment_id)).first()) is None:
        raise NotFoundError(f"There is no experiment {experiment_id}.")
    return row


def _given(**filters: Any) -> dict[str, Any]:
    return {key: as_text(each) if isinstance(each, str) else each for key, each in filters.items() if each is not None}


def _check_variants(given: NewExperiment, adapter: Adapter) -> None:
    _require_distinct("variants", (each.name for each in given.variants))
    for variant in given.variants:
        if len(variant.metadata) > MAX_METADATA_KEYS:
            raise InvalidArgumentError.for_fields(
                {"variants": [f"Metadata may have {MAX_METADATA_KEYS} keys at most."]}
            )
        adapter.check_metadata(variant.metadata)


def checked_evaluators(given: NewExperiment, agent: str) -> list[EvaluatorChoice]:
    choices = [EvaluatorChoice(evaluator=each) if isinstance(each, str) else each for each in given.evaluators]
    for choice in choices:
        if (name := choice.evaluator) not in by_id:
            problem = f"There is no evaluator {name!r}.{suggest(name, by_id)}"
            raise InvalidArgumentError.for_fields({"evaluators": [problem]})
        try:
            by_id[name]().check_options(binding_of(name, agent).config, dict(choice.attributes))
        except ValueError as error:
            raise InvalidArgumentError.for_fields({"evaluators": [f"{name}: {error}"]}) from None
    _require_distinct("evaluators", (each.evaluator + str(each.attributes or "") for each in choices))
    return choices


def _require_distinct(field: str, names: Iterable[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InvalidArgumentError.for_fields({field: [f"{repeated[0]!r:.200} is named twice."]})


def _copy_examples(experiment: ExperimentRow, examples: QuerySet[ExampleRow]) -> None:
    """The variants take turns, so that a provider's slow hour or an early cancel treats them alike."""
    values = examples.values("name", "source_id", "args", "expected", "answers").iterator(_BATCH)
    trials = (
        TrialRow(
            experiment=experiment,
            example=each["name"],
            variant=variant["name"],
            digest=digest([each["args"], each["expected"], each["answers"]]),
            **{key: value for key, value in each.items() if key != "name"},
        )
        for each in values
        for variant in experiment.variants
    )
    while batch := list(islice(trials, _BATCH)):
        TrialRow.objects.bulk_create(batch)


def _cancel_runs(experiment_id: UUID) -> None:
    active = Run.objects.filter(experiment_id=experiment_id, status__in=ACTIVE)
    for agent, run_id in list(active.values_list("agent", "id")):
        with suppress(UnknownRunError):
            AgentClient(agent).cancel(run_id, "The experiment was cancelled.")
