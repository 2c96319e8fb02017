"""What the command uses where it is not told."""

from django.db import connection
from django.db.models.functions import Now

from agent.experiments.adapters import adapter_of
from agent.experiments.datasets import find_dataset
from agent.experiments.models import DatasetRow
from agent.graph.models import WorkerHeartbeat
from dynmodel.errors import InvalidArgumentError


def stored_dataset(name: str | None, agent: str | None) -> DatasetRow:
    """The one named, or else the agent's only one. It is refused unless a worker is there to run it."""
    from agent.graph.worker import PRESUMED_DEAD_AFTER

    if agent:
        adapter_of(agent)
    if DatasetRow._meta.db_table not in connection.introspection.table_names():
        raise InvalidArgumentError("This installation has no datasets. Name a file of examples.")
    if name is None:
        if len(names := list(DatasetRow.objects.filter(agent=agent).values_list("name", flat=True))) != 1:
            raise InvalidArgumentError(f"{agent!r} has {len(names)} datasets. Name a file of examples, or a --dataset.")
        name = names[0]
    dataset = find_dataset(name)
    if agent not in (None, dataset.agent):
        raise InvalidArgumentError(f"The dataset {name!r} is for {dataset.agent!r}, and not for {agent!r}.")
    if not WorkerHeartbeat.objects.filter(seen_at__gt=Now() - PRESUMED_DEAD_AFTER).exists():
        raise InvalidArgumentError("No worker is running. Start `dynmodel serve` or `dynmodel worker`, or name a file.")
    return dataset
