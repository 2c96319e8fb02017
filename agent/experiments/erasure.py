"""Takes out of datasets and experiments what they copied from a run that an erasure has emptied."""

from typing import Any
from uuid import UUID

from django.db.models import Q

from agent.experiments import driver
from agent.experiments.models import ExampleRow, TrialRow
from agent.experiments.values import TrialStatus
from agent.records.erasure import empty_run


def erase_copies(run_id: UUID, **kwargs: Any) -> None:
    """In the erasure's transaction. A trial that has its result keeps its figures, and any other is given up."""
    ExampleRow.objects.filter(source=run_id).delete()
    copies = TrialRow.objects.filter(Q(source=run_id) | Q(run_id=run_id), erased=False)
    for experiment_id in sorted(set(copies.values_list("experiment", flat=True))):
        with driver.locked(experiment_id) as experiment:
            trials = list(copies.filter(experiment=experiment_id))
            for trial in trials:
                _empty(trial)
            # One may have started since the erasure looked for the runs that hold the record.
            for started in {trial.run_id for trial in trials if trial.run_id} - {run_id}:
                empty_run(started)
            if experiment:
                driver.start_trials(experiment)


def _empty(trial: TrialRow) -> None:
    trial.args, trial.answers, trial.expected, trial.output = [], [], None, None
    trial.error, trial.digest, trial.source, trial.private_run, trial.erased = "", "", None, None, True
    trial.verdicts = [{**each, "evaluation_id": None, "label": None, "explanation": None} for each in trial.verdicts]
    if trial.status != TrialStatus.DONE:
        trial.status = TrialStatus.CANCELLED
    trial.save()
