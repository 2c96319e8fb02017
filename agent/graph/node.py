"""What a node's function is given."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone
from pydantic import BaseModel, ValidationError

from agent.graph import registry
from agent.graph.definition import Agent, require_duration
from agent.graph.encoding import as_json, as_text
from agent.graph.engine import notifications, queue
from agent.graph.engine.attempt import require_ownership
from agent.graph.engine.ledger import Ledger
from agent.graph.errors import GraphError, InputTimeoutError
from agent.graph.models import HumanInput, InputGroup, Task
from agent.graph.objects import is_from_pydantic_ai
from agent.graph.privacy import note_origins
from agent.graph.questions import answer_columns, checked_texts, parse_answer
from agent.graph.replay.journal import ASKING, Journal
from agent.graph.results import NestedOpType
from agent.graph.subagents import SubagentClient
from dynmodel.errors import InvalidArgumentError, NotFoundError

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

    @property
    def in_experiment(self) -> bool:
        """Whether the run is an experiment's. Its writes to stores and records are then kept apart and thrown away.

        Nothing holds back a call to another system, so test this before you make one.
        """
        return self._task.run.experiment_id is not None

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
        self._journal.note_effect("emit", self._output["emits"][-1])

    def result(self, value: Any) -> None:
        """Ends the run with `value` once this function has returned. The first result wins."""
        self._require_outside_once("result")
        self._output.setdefault("result", as_json(value, for_clients=True))
        self._journal.note_effect("result", self._output["result"])

    def records(self, entity: str) -> Any:
        """The methods of `dynmodel.records.Records`, under the rights that the run's user has at each call.

        A replay gets what the first call got, a refusal too, and writes nothing again.
        """
        return registry.record_source.open(entity, self._journal)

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
        return traced(value, declared, self._journal, self._exits, self._output)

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
        if not journal.in_block:
            journal.note_effect("operation")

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
        self._journal.note_effect("when_done")

    def get_human_input(
        self,
        prompt: str,
        *,
        timeout: timedelta | None = None,
        key: str | None = None,
        chunk: Any = None,
        options: Sequence[str] | None = None,
        schema: type[BaseModel] | None = None,
        groups: Sequence[str] | None = None,
        about: tuple[str, int | str] | None = None,
    ) -> Any:
        """A person's answer. No thread waits for it: the function is left here, and run again when it has come.

        It is text, one of `options`, or an instance of `schema`. Members of `groups` answer in their inbox, or on the
        record that it is `about`: an entity's name and an id, by default those for which an automation started the run.
        Raises InputTimeoutError after `timeout`. A replay knows the question by its `key`, or else by its prompt.
        `chunk` is streamed in the transaction that opens the request, so whoever reads it can answer at once.
        """
        columns, names = answer_columns(options, schema), checked_texts("groups", groups) or []
        if about is not None and not (isinstance(about, tuple | list) and len(about) == 2):
            raise GraphError(f"`about` is an entity's name and a record's id, which {about!r:.100} is not.")

        def store(expires_at: datetime | None) -> HumanInput:
            origin = registry.record_source.origin_of(*about) if about else self._own_record() if names else ""
            note_origins(self._task.run, filter(None, [origin]))
            request = HumanInput.objects.create(
                task=self._task, prompt=as_json(as_text(prompt)), expires_at=expires_at, about=origin, **columns
            )
            InputGroup.objects.bulk_create(InputGroup(request=request, name=name) for name in names)
            return request

        while True:
            answer = self._ask(prompt, timeout, key, chunk, store)
            # If a deploy has changed the model, or only this process could run its validators, it is asked again.
            with suppress(ValidationError):
                return answer if schema is None else parse_answer(schema, answer)

    def _own_record(self) -> str:
        metadata = self._task.run.metadata
        if metadata.keys() >= {"automation", "entity", "id"}:
            with suppress(NotFoundError):
                return registry.record_source.origin_of(str(metadata["entity"]), metadata["id"])
        return ""

    def _ask(
        self,
        prompt: str,
        timeout: timedelta | None,
        key: str | None,
        chunk: Any,
        store: Callable[[datetime | None], HumanInput],
    ) -> str:
        journal, asked, stored_chunk = self._journal, [], as_json(chunk, for_clients=True)
        journal.require_can_wait("get_human_input")
        require_duration("timeout", timeout)
        if not isinstance(prompt, str):
            raise GraphError(f"The prompt of get_human_input is text, which {prompt!r:.100} is not.")

        def ask(ledger: Ledger) -> str:
            expires_at = None if timeout is None else timezone.now() + timeout
            request = store(expires_at)
            if chunk is not None:
                journal.reports.stream(stored_chunk, ledger)
            if expires_at:
                queue.enqueue_visit(self.run_id, expires_at)
            journal.set_aside(ledger, Task.Status.WAITING)
            notifications.notify(self.run_id, *map(UUID, ledger.run.ancestors))
            if ledger.run.experiment_id:
                registry.answer_in_experiment(ledger, HumanInput.objects.get(id=request.id))
            asked.append(request)
            return str(request.id)

        request_id = journal.write(f"{ASKING}({prompt if key is None else key!r})", ask)
        if asked:
            journal.leave()
        if chunk is not None:
            # Streamed anew, it would show a question that has been answered as if it were open.
            journal.stream(journal.reports.as_first_streamed(stored_chunk))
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


def release_slot(node: AgentNode) -> None:
    """For our own nodes, before a long wait for another system, which then holds up no other node.

    No worker limits such calls, and each has a thread, so the caller must limit how many of these runs it starts.
    """
    node._journal.attempt.release_slot()


def run_to_end(outcome: Any) -> Any:
    """What a function returned, or for an `async def` what it returns in the end."""
    if not inspect.iscoroutine(outcome):
        return outcome
    if asyncio._get_running_loop():
        outcome.close()
        raise GraphError("In an async node, `once` takes a plain function and not a coroutine.")
    return asyncio.run(outcome)
