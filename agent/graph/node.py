"""What a node's function is given."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from agent.graph import registry
from agent.graph.definition import Agent, require_duration
from agent.graph.encoding import as_json, as_text
from agent.graph.engine import notifications, queue
from agent.graph.engine.attempt import require_ownership
from agent.graph.engine.ledger import Ledger
from agent.graph.errors import GraphError, InputTimeoutError
from agent.graph.models import HumanInput, Task
from agent.graph.objects import is_from_pydantic_ai
from agent.graph.replay.journal import Journal
from agent.graph.results import NestedOpType
from agent.graph.subagents import SubagentClient
from dynmodel.errors import InvalidArgumentError

MAX_EMITS = 10_000


class AgentNode:
    """A node's function runs again from its top after a crash, a failure or a wait.

    What it did through this object is then not done twice. Any other side effect belongs in `once`.
    """

    def __init__(self, agent: Agent, journal: Journal, exits: ExitStack, output: dict[str, Any]) -> None:
        self._agent, self._journal, self._task = agent, journal, journal.task
        self._exits, self._output = exits, output
        self._when_done: list[Callable[[], object]] = []

    @property
    def run_id(self) -> UUID:
        return self._task.run_id

    def get_metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = deepcopy(self._task.run.metadata)
        return metadata

    def emit(self, node: str, *args: Any) -> None:
        """Calls `node` once this function has returned. Several emits run in parallel."""
        self._require_outside_once("emit")
        if node not in self._agent.nodes[self._task.node].targets:
            raise GraphError(f"The node {self._task.node!r} cannot emit to {node!r}, which is not in its `to`.")
        if len(self._output["emits"]) >= MAX_EMITS:
            raise GraphError(f"One call of a node may emit {MAX_EMITS:,} times at most. Emit lists of items instead.")
        self._output["emits"].append({"node": node, "args": as_json(args)})

    def result(self, value: Any) -> None:
        """Ends the run with `value` once this function has returned. The first result wins."""
        self._require_outside_once("result")
        self._output.setdefault("result", as_json(value, for_clients=True))

    def get_store(self, name: str) -> Any:
        """A KeyValueStore, DocumentStore or PathStore, as it was declared."""
        return registry.stores[name].open(self._journal)

    def get_agent_object(self, name: str) -> Any:
        """The calls to a Pydantic AI model or agent are traced and streamed, and a replay does not repeat them."""
        declared = registry.objects[name]
        if not is_from_pydantic_ai(value := declared.get()):
            return value
        from agent.graph.replay.traced_model import traced

        self.expect_model_call()
        return traced(value, declared, self._journal, self._exits)

    def expect_model_call(self) -> None:
        """Call it before you call a language model with a client of your own, so that a stall holds up no other work.

        `get_agent_object` does so for a Pydantic AI model or agent. Later calls of this node wait in the model queue.
        """
        self._journal.attempt.prepare_for_model_call(self._agent.code_of(self._task.node, self._task.run.metadata))

    def get_agent_client(self, agent_name: str) -> SubagentClient:
        return SubagentClient(registry.agents[agent_name], self._journal)

    def stream_chunk(self, chunk: Any) -> None:
        self._journal.stream(as_json(chunk, for_clients=True))

    def record_nested_op(
        self,
        nested_op_type: NestedOpType | str,
        start_time_millis: int,
        finish_time_millis: int,
        info: Mapping[str, Any],
    ) -> None:
        if nested_op_type not in list(NestedOpType):
            raise InvalidArgumentError(f"{nested_op_type!r} is not one of {', '.join(NestedOpType)}.")
        times = start_time_millis, finish_time_millis
        if not all(isinstance(each, int | float) and 0 <= each < 10**14 for each in times) or times[0] > times[1]:
            raise InvalidArgumentError(f"Expected a start and then a finish, in milliseconds since 1970: {times!r}.")
        if not isinstance(info, Mapping):
            raise InvalidArgumentError(f"The info of a nested operation is a dict, which {info!r:.100} is not.")
        if nested_op_type == NestedOpType.MODEL_CALL:
            self.expect_model_call()
        texts = {key: as_text(str(value)) for key, value in info.items() if isinstance(value, str | Exception)}
        operation = NestedOpType(nested_op_type), int(times[0]), int(times[1]), {**info, **texts}
        journal = self._journal
        journal.attempt.exclusively(lambda: journal.reports.trace(*operation, in_block=journal.in_block))

    def once(self, key: str, fn: Callable[[], Any]) -> Any:
        """The result of `fn`, as JSON. Once that is recorded, `fn` is not called again; a crash before repeats it.

        What it raises is recorded too, and raised again by a replay. Only a retry calls it afresh.
        """
        with self._journal.block(f"once({key!r})") as block:
            if not block.is_done:
                block.value = as_json(run_to_end(fn()))
        return deepcopy(block.value)

    def when_done(self, fn: Callable[[], object]) -> None:
        """Calls `fn` in the transaction that records this function's return, so its queries commit exactly once."""
        self._require_outside_once("when_done")
        self._when_done.append(fn)

    def get_human_input(
        self, prompt: str, *, timeout: timedelta | None = None, key: str | None = None, chunk: Any = None
    ) -> str:
        """A person's answer. No thread waits for it: the function is left here, and run again when it has come.

        Raises InputTimeoutError after `timeout`. A replay knows the question by its `key`, or else by its prompt.
        `chunk` is streamed in the transaction that opens the request, so whoever reads it can answer at once.
        """
        journal, asked, stored_chunk = self._journal, [], as_json(chunk, for_clients=True)
        journal.require_can_wait("get_human_input")
        require_duration("timeout", timeout)
        if not isinstance(prompt, str):
            raise GraphError(f"The prompt of get_human_input is text, which {prompt!r:.100} is not.")

        def ask(ledger: Ledger) -> str:
            expires_at = None if timeout is None else timezone.now() + timeout
            request = HumanInput.objects.create(task=self._task, prompt=as_json(as_text(prompt)), expires_at=expires_at)
            if chunk is not None:
                journal.reports.stream(stored_chunk, ledger)
            if expires_at:
                queue.enqueue_visit(self.run_id, expires_at)
            journal.set_aside(ledger, Task.Status.WAITING)
            notifications.notify(self.run_id, *map(UUID, ledger.run.ancestors))
            asked.append(request)
            return str(request.id)

        request_id = journal.write(f"get_human_input({prompt if key is None else key!r})", ask)
        if asked:
            journal.leave()
        if chunk is not None:
            journal.stream(stored_chunk)
        answer = journal.attempt.exclusively(lambda: HumanInput.objects.get(id=request_id).answer)
        if answer is None:
            raise InputTimeoutError(f"Nobody answered in time: {prompt:.200}")
        return answer

    def stop_if_ended(self) -> None:
        """Leaves the function if the run was cancelled, timed out or taken over. Call it now and then in long work."""
        self._journal.attempt.exclusively(lambda: require_ownership(self._task))

    def _require_outside_once(self, method: str) -> None:
        if self._journal.in_block:
            raise GraphError(f"`{method}` cannot be called inside `once`, which a replay skips.")


def run_to_end(outcome: Any) -> Any:
    """What a function returned, or for an `async def` what it returns in the end."""
    if not inspect.iscoroutine(outcome):
        return outcome
    if asyncio._get_running_loop():
        outcome.close()
        raise GraphError("In an async node, `once` takes a plain function and not a coroutine.")
    return asyncio.run(outcome)
