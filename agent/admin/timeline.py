"""A page of a run's steps and their nested operations, each with its place on one axis of time."""

from collections.abc import Sequence
from typing import Any

from agent.graph import NestedOp, Step
from agent.graph.encoding import millis
from agent.graph.models import Run
from agent.graph.queries import subagent_id
from dynmodel.admin.formats import duration


def timeline(run: Run, steps: Sequence[Step]) -> list[dict[str, Any]]:
    first, last = millis(run.started_at), millis(run.finished_at)

    def place(start: int, finish: int) -> dict[str, str]:
        left, right = (min(max((each - first) / max(last - first, 1), 0), 1) * 100 for each in (start, finish))
        return {"bar": f"left: {min(left, 99.4):.2f}%; width: {right - left:.2f}%", "took": duration(finish - start)}

    def nested(operation: NestedOp) -> dict[str, Any]:
        return {
            "operation": operation,
            "title": _title(operation),
            "run_id": subagent_id(operation) if "status" in operation.info else None,
            "failed": bool(operation.info.get("failure")) or operation.info.get("status") == "FAILED",
            **place(operation.start_time_millis, operation.finish_time_millis),
        }

    return [
        {
            "step": step,
            "operations": list(map(nested, step.nested_ops)),
            "more": step.nested_op_count - len(step.nested_ops),
            **(place(millis(step.started_at), millis(step.finished_at)) if _ran_here(step) else {}),
        }
        for step in steps
    ]


def _ran_here(step: Step) -> bool:
    return step.started_at is not None and step.taken_over_from is None


def _title(operation: NestedOp) -> str:
    keys = ("store", "operation", "entity", "model", "tool", "agent", "diagnostic")
    words = [str(operation.info[key]) for key in keys if key in operation.info]
    return " ".join(words or [str(operation.info.get("prompt", ""))])[:80]
