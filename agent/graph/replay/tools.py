"""Records what a model's tools return, so that a replay does not run one that has completed."""

from dataclasses import dataclass
from functools import wraps
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import Agent, ModelRetry, ToolCallPart, ToolReturn
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError

from agent.graph.encoding import as_json, digest
from agent.graph.replay.journal import Block, Journal

_RETURN: TypeAdapter[ToolReturn[Any]] = TypeAdapter(ToolReturn)


@dataclass
class JournalledTools(AbstractCapability[Any]):
    journal: Journal
    #: The node's emits and result.
    output: dict[str, Any]

    async def wrap_tool_execute(self, ctx: Any, *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any) -> Any:
        action, fingerprint = f"the tool {call.tool_name!r}", digest([call.tool_call_id, call.args])
        with self.journal.block(action, fingerprint, is_tool=True) as block:
            if block.is_done:
                return self._repeat(block.value)
            try:
                returned = await handler(args)
            except (ToolRetryError, ToolFailedError, ModelRetry, ToolFailed) as error:
                # The model is told of these and goes on, so the tool has completed.
                refusal = error
                _keep(block, *_told(error))
            else:
                is_wrapped = isinstance(returned, ToolReturn)
                _keep(block, "wrapped" if is_wrapped else "plain", returned if is_wrapped else ToolReturn(returned))
                return returned
        raise refusal

    def _repeat(self, stored: dict[str, Any]) -> Any:
        for kind, value in stored["effects"]:
            self.journal.note_effect(kind, value)
            if kind == "emit":
                self.output["emits"].append(value)
            elif kind == "result":
                self.output.setdefault("result", value)
            else:
                self.journal.reports.skip_operation()
        returned = _RETURN.validate_python(stored["returned"])
        if stored["kind"] in ("retry", "failed"):
            raise (ModelRetry if stored["kind"] == "retry" else ToolFailed)(str(returned.return_value))
        return returned if stored["kind"] == "wrapped" else returned.return_value


def _told(error: ToolRetryError | ToolFailedError | ModelRetry | ToolFailed) -> tuple[str, ToolReturn[Any]]:
    if isinstance(error, ToolRetryError):
        return "retry", ToolReturn(str(error.tool_retry.content))
    return "retry" if isinstance(error, ModelRetry) else "failed", ToolReturn(str(error))


def _keep(block: Block, kind: str, returned: ToolReturn[Any]) -> None:
    """Neither a function for `when_done` nor every value can be stored. Such a tool runs again."""
    block.stays_open = any(effect == "when_done" for effect, _ in block.effects)
    try:
        stored = _RETURN.dump_python(returned, mode="json", by_alias=True)
        block.value = as_json({"kind": kind, "returned": stored, "effects": block.effects})
    except ValueError:
        block.stays_open = True


def _add_to_runs_of_traced_models() -> None:
    """A node may build its own Agent around a traced model, and Pydantic AI lets a model bring no capability along.

    Every way to run an agent goes through `iter`. One with any other model is passed on untouched.
    """
    original: Any = Agent.iter

    @wraps(original)
    def iter(agent: Agent[Any, Any], *args: Any, **options: Any) -> Any:
        tools = getattr(options.get("model") or agent.model, "journalled_tools", None)
        if isinstance(tools, JournalledTools):
            options["capabilities"] = [*(options.get("capabilities") or ()), tools]
        return original(agent, *args, **options)

    Agent.iter = iter  # type: ignore[method-assign,assignment]


_add_to_runs_of_traced_models()
