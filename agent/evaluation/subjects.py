"""The interaction that an evaluator judges."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from uuid import UUID, uuid4

from agent.evaluation.privacy import has_used_records
from agent.graph import AgentClient, NestedOp, NestedOpType, RunStatus, find_run
from agent.graph.analytics import model_call_columns
from agent.graph.encoding import as_json
from agent.graph.forks.lineage import steps_behind
from agent.graph.models import NestedOperation
from agent.graph.queries import nested_ops_of
from dynmodel.http.paging import MAX_SIZE


@dataclass(frozen=True)
class Turn:
    #: USER, ASSISTANT or SYSTEM.
    role: str
    content: str


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    failed: bool = False
    duration_millis: int = 0
    #: All that was recorded, such as `reply` and `failure`.
    info: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    name: str = ""
    #: As the trace has them, so a long one is only the start of its text.
    args: Any = None
    result: Any = None
    duration_millis: int = 0
    #: All that was recorded.
    info: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Subject:
    run_id: UUID = field(default_factory=uuid4)
    agent: str = ""
    status: RunStatus = RunStatus.SUCCEEDED
    #: The run's one argument, or else the list of them.
    input: Any = None
    output: Any = None
    error: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    transcript: tuple[Turn, ...] = ()
    model_calls: tuple[ModelCall, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    #: Whether the run is private, so that any of these texts may hold a record's values.
    used_records: bool = False
    #: The builder's: how the run ended, its Plan, its draft as a Snapshot, and the YAML that it started from.
    outcome: str | None = None
    plan: Any = None
    draft: Any = None
    starting_yaml: str | None = None


Describer = Callable[[Subject], Subject]
_describers: dict[str, Describer] = {}


def describes(agent_name: str) -> Callable[[Describer], Describer]:
    """Declares a function that takes the plain subject of that agent's runs and returns a better one."""
    return lambda describer: _describers.setdefault(agent_name, describer)


def load_subject(run_id: UUID) -> Subject:
    # Asked first, since an erasure in between would leave the values in hand and no sign of where they came from.
    used_records = has_used_records([run_id])
    run = find_run(run_id)
    given = run.args[0] if len(run.args) == 1 else run.args
    turns = [Turn("USER", _as_text(given))]
    for asked in _operations(run.agent, run_id, NestedOpType.HUMAN_INPUT):
        spoken = (("ASSISTANT", "prompt"), ("USER", "answer"))
        turns += [Turn(role, _as_text(asked.info[key])) for role, key in spoken if key in asked.info]
    if run.status is RunStatus.SUCCEEDED:
        turns.append(Turn("ASSISTANT", _as_text(run.result)))
    subject = Subject(
        run_id=run_id,
        agent=run.agent,
        status=run.status,
        input=given,
        output=run.result,
        error=run.error,
        metadata=run.metadata,
        transcript=tuple(turns),
        model_calls=tuple(map(model_call_of, _operations(run.agent, run_id, NestedOpType.MODEL_CALL))),
        tool_calls=tuple(map(_tool_call_of, _tool_calls(run_id))),
        used_records=used_records,
    )
    return _describers[run.agent](subject) if run.agent in _describers else subject


def model_call_of(operation: NestedOp) -> ModelCall:
    columns = model_call_columns(operation.info)
    duration = operation.finish_time_millis - operation.start_time_millis
    return ModelCall(model=columns.pop("model_name"), **columns, duration_millis=duration, info=operation.info)


def _tool_calls(run_id: UUID) -> Sequence[NestedOp]:
    rows = NestedOperation.objects.filter(steps_behind(run_id), type=NestedOpType.TOOL_CALL)
    return nested_ops_of(list(rows.order_by("id")))


def _tool_call_of(operation: NestedOp) -> ToolCall:
    info, args = operation.info, operation.info.get("args")
    if isinstance(args, str) and args.startswith("{"):
        # Some providers send the arguments as an object, and others as its JSON.
        with suppress(ValueError):
            args = as_json(json.loads(args))
    return ToolCall(
        name=str(info.get("tool") or info.get("name") or info.get("diagnostic") or ""),
        args=args,
        result=info.get("result"),
        duration_millis=operation.finish_time_millis - operation.start_time_millis,
        info=info,
    )


def _operations(agent: str, run_id: UUID, type: NestedOpType) -> Iterator[NestedOp]:
    for number in count(1):
        page = AgentClient(agent).nested_ops(run_id, type=type, page=number, size=MAX_SIZE)
        yield from page.results
        if number * MAX_SIZE >= page.count:
            return


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
