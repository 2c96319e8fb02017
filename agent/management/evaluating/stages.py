"""Groups a file's cases by what has to be in the database for them. Each group is one experiment."""

import json
from collections import defaultdict
from collections.abc import Sequence
from math import ceil
from typing import Any

from pydantic import BaseModel

from agent.builder.evaluators import MeetsExpectations
from agent.builder.service_types import AGENT_NAME
from agent.builder.trials.cases import Case
from agent.experiments.values import Example


class Stage(BaseModel):
    #: The documents to publish, in order, and then the records to create, by entity.
    versions: list[str] = []
    records: dict[str, list[dict[str, Any]]] = {}
    examples: list[Example]


class Job(BaseModel):
    """What one process does. Its stages take turns, since a database has one published model."""

    agent: str
    stages: list[Stage]
    evaluators: list[str]
    metadata: dict[str, Any]
    parallelism: int


def builder_jobs(cases: Sequence[Case], evaluators: Sequence[str], metadata: dict[str, Any], at_once: int) -> list[Job]:
    """One job, unless the stages are too small for one of them to have `at_once` cases running."""
    groups: dict[str, list[Example]] = defaultdict(list)
    for number, case in enumerate(cases):
        versions = [*case.versions, *filter(None, [case.model])]
        request = {"request": case.request, **({"model": case.edits} if case.edits else {})}
        example = Example(name=str(number), args=[request], expected=case.expect.model_dump(mode="json"))
        groups[json.dumps({"versions": versions, "records": case.records})].append(example)
    stages = [Stage(**json.loads(setting), examples=examples) for setting, examples in groups.items()]
    count = min(len(stages), max(1, at_once // ceil(len(cases) / len(stages))))
    return [
        Job(
            agent=AGENT_NAME,
            stages=stages[number::count],
            evaluators=list(dict.fromkeys([MeetsExpectations.component_id, *evaluators])),
            metadata=metadata,
            parallelism=len(range(number, at_once, count)),
        )
        for number in range(count)
    ]
