"""Reads runs, their open questions and their traces."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Count, F, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from agent.graph.encoding import as_json, millis
from agent.graph.engine.starting import MAX_TAG_LENGTH, tag_text
from agent.graph.errors import RunFailedError
from agent.graph.models import HumanInput, NestedOperation, Run, RunTag, Task
from agent.graph.results import (
    Emit,
    Fork,
    NestedOp,
    NestedOpType,
    PendingInput,
    RunState,
    RunStatus,
    RunSummary,
    Step,
    StepError,
)
from dynmodel.errors import InvalidArgumentError

OPERATIONS_PER_STEP = 200


def as_id(value: UUID | str) -> UUID:
    try:
        return UUID(str(value))
    except ValueError:
        raise InvalidArgumentError(f"{value!r:.100} is not a UUID.") from None


def summary_of(run: Run) -> RunSummary:
    return RunSummary(
        run_id=run.id,
        agent=run.agent,
        status=RunStatus(run.status),
        error=run.error or None,
        error_code=run.error_code or None,
        metadata=run.metadata,
        parent_run_id=run.parent_id,
        started_at=run.started_at,
        finished_at=run.finished_at,
    )


def state_of(run: Run) -> RunState:
    pending = (
        PendingInput(
            request_id=each.id,
            prompt=each.prompt,
            agent=each.task.run.agent,
            run_id=each.task.run_id,
            node=each.task.node,
            expires_at=each.expires_at,
            options=each.options and tuple(each.options),
            schema=each.schema,
            groups=tuple(sorted(group.name for group in each.groups.all())),
        )
        for each in open_requests(run)
    )
    return RunState(
        **vars(summary_of(run)),
        args=run.args,
        result=run.result,
        pending_inputs=tuple(pending),
        first_sequence=run.first_sequence,
        last_sequence=run.last_sequence,
        queued=run.is_queued(),
        experiment_id=run.experiment_id,
        fork=_fork_of(run),
    )


def _fork_of(run: Run) -> Fork | None:
    if run.forked_from is None or run.root_id:
        return None
    facts = {name: run.fork[name] for name in ("node", "forked_by", "edited")}
    return Fork(
        run_id=run.forked_from, step_id=UUID(run.fork["step_id"]), keeps_answers=bool(run.fork["approvers"]), **facts
    )


def result_of(run: Run) -> Any:
    if run.status != RunStatus.SUCCEEDED:
        raise failure_of(run)
    return run.result


def failure_of(run: Run) -> RunFailedError:
    how = "was cancelled" if run.status == RunStatus.CANCELLED else "failed"
    message = f"The agent {run.agent!r} {how}" + (f": {run.error}" if run.error else ".")
    return RunFailedError(message, code=run.error_code or RunStatus.CANCELLED.value)


def open_requests(run: Run, **more: Any) -> list[HumanInput]:
    """The run's own and those of its subagents at any depth, oldest first."""
    family = Run.objects.filter(Q(id=run.id) | Q(root=run.root_id or run.id))
    requests = HumanInput.objects.filter(task__run__in=family, closed_at=None, **more).select_related("task__run")
    return [
        each
        for each in requests.defer("task__run__args").prefetch_related("groups").order_by("asked_at")
        if each.task.run_id == run.id or str(run.id) in each.task.run.ancestors
    ]


def with_metadata(runs: QuerySet[Run], metadata: Mapping[str, Any]) -> QuerySet[Run]:
    """Values are compared as text, so `7` finds both the number and the string."""
    if len(metadata) > 10:
        raise InvalidArgumentError.for_fields({"metadata": ["Runs can be filtered on 10 keys at most."]})
    for key, value in as_json(dict(metadata)).items():
        if max(len(key), len(text := tag_text(value))) > MAX_TAG_LENGTH:
            problem = f"Runs can be found only by keys and values of up to {MAX_TAG_LENGTH} characters."
            raise InvalidArgumentError.for_fields({"metadata": [problem]})
        runs = runs.filter(id__in=RunTag.objects.filter(key=key, value=text).values("run"))
    return runs


def tasks_of(run: Run) -> QuerySet[Task]:
    return run.tasks.order_by(F("started_at").asc(nulls_last=True), "number")


def steps_of(tasks: Sequence[Task]) -> list[Step]:
    """In a fixed number of queries."""
    operations = NestedOperation.objects.filter(task__in=[each.id for each in tasks])
    counts = dict(operations.values_list("task").annotate(Count("id")))
    by_task: dict[UUID, list[NestedOp]] = defaultdict(list)
    if counts:
        numbered = operations.annotate(place=Window(RowNumber(), partition_by=F("task"), order_by="id"))
        rows = list(numbered.filter(place__lte=OPERATIONS_PER_STEP).order_by("id"))
        for row, operation in zip(rows, nested_ops_of(rows), strict=True):
            by_task[row.task_id].append(operation)
    return [
        Step(
            id=task.id,
            parent_id=task.parent_id,
            node=task.node,
            status=task.status,
            args=[] if task.gathered is False else task.args,
            emits=tuple(Emit(**each) for each in task.output.get("emits", ())),
            has_result="result" in task.output,
            result=task.output.get("result"),
            started_at=task.started_at,
            finished_at=task.finished_at,
            errors=tuple(
                StepError(**{**each, "occurred_at": datetime.fromisoformat(each["occurred_at"])})
                for each in task.errors
            ),
            nested_ops=tuple(by_task[task.id]),
            nested_op_count=counts.get(task.id, 0),
            taken_over_from=task.taken_over_from,
            edited=task.is_edited,
        )
        for task in tasks
    ]


def nested_ops_of(rows: Iterable[NestedOperation]) -> list[NestedOp]:
    """A subagent's call is recorded as it starts, and here gets the status and the end of its run."""
    operations = [
        NestedOp(
            type=NestedOpType(row.type),
            start_time_millis=row.start_time_millis,
            finish_time_millis=row.finish_time_millis,
            info=row.info,
        )
        for row in rows
    ]
    children = Run.objects.filter(id__in=list(filter(None, map(subagent_id, operations))))
    ends = {run_id: rest for run_id, *rest in children.values_list("id", "status", "finished_at")}

    def completed(operation: NestedOp) -> NestedOp:
        if (run_id := subagent_id(operation)) not in ends:
            return operation
        status, finished_at = ends[run_id]
        finish = max(millis(finished_at), operation.start_time_millis)  # type: ignore[arg-type]
        return replace(operation, finish_time_millis=finish, info={**operation.info, "status": status})

    return list(map(completed, operations))


def subagent_id(operation: NestedOp) -> UUID | None:
    try:
        return UUID(str(operation.info.get("run_id"))) if operation.type is NestedOpType.AGENT_CALL else None
    except ValueError:
        return None
