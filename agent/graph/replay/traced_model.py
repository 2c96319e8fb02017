"""A Pydantic AI model as a node gets it: each call is traced, streamed and recorded."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from copy import copy
from typing import Any, Self

from pydantic import TypeAdapter
from pydantic_ai import (
    Agent,
    ModelMessage,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tool_manager import ToolManager

from agent.graph.encoding import as_json, as_text, digest, excerpt, millis
from agent.graph.engine.attempt import require_ownership
from agent.graph.engine.ledger import Ledger
from agent.graph.engine.loops import background_loop
from agent.graph.errors import GraphError
from agent.graph.model_calls import call_info, remember_keys_of
from agent.graph.objects import AgentObject
from agent.graph.replay.exceptions import describe_failure
from agent.graph.replay.journal import Journal
from agent.graph.replay.tools import JournalledTools
from agent.graph.results import NestedOpType

_RESPONSE = TypeAdapter(ModelResponse)
#: How often a silent call checks that its run still wants it.
_TICK_SECONDS = 0.25


def traced(
    value: Model | Agent[Any, Any], declared: AgentObject, journal: Journal, exits: ExitStack, output: dict[str, Any]
) -> Any:
    tools = JournalledTools(journal, output) if journal.task.run.journals_tools else None
    if asyncio._get_running_loop() is None:
        exits.callback(_close_idle_loop)
    # Tools may use the node, and a replay needs them to do so in the same order. The node's context ends with it.
    mode = ToolManager.parallel_execution_mode("sequential")
    mode.__enter__()
    exits.callback(_leave_quietly, mode)
    if isinstance(value, Model):
        return TracedModel(value, declared, journal, tools)
    if value.model is None:
        raise GraphError(f"The Pydantic AI agent {declared.name!r} has no model.")
    own = copy(value)
    own.model = TracedModel(value.model, declared, journal, tools)
    return own


def _leave_quietly(mode: Any) -> None:
    # An async node entered it in the context of its own task, which is gone.
    with suppress(ValueError):
        mode.__exit__(None, None, None)


def _close_idle_loop() -> None:
    """`run_sync` makes a loop for its thread and leaves it open."""
    with suppress(RuntimeError):
        asyncio.get_event_loop().close()
        asyncio.set_event_loop(None)


class TracedModel(WrapperModel):
    """The real model is shared by all nodes, and its HTTP client works on one loop only, so it is called there."""

    def __init__(
        self, wrapped: Model | str, declared: AgentObject, journal: Journal, tools: JournalledTools | None
    ) -> None:
        super().__init__(wrapped)
        self._declared, self._journal, self.journalled_tools = declared, journal, tools
        remember_keys_of(self.wrapped)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        """Leaves the shared client open."""

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncGenerator[StreamedResponse]:
        """Clients get the chunks live. The node itself gets the events once the reply is recorded."""
        response = await self.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(response, model_request_parameters=model_request_parameters, replay_events=True)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        prompts = [str(part.content) for each in messages for part in each.parts if isinstance(part, UserPromptPart)]
        action = f"a call to the model {self._declared.name!r}"
        with self._journal.block(action, _fingerprint(messages)) as block:
            if not block.is_done:
                info = call_info(self.model_name, prompt="\n".join(prompts)) | {"object": self._declared.name}
                started = millis()
                block.also = lambda ledger: self._trace(ledger, messages, started, info)
                try:
                    response = await self._relay(messages, model_settings, model_request_parameters)
                    info |= call_info(self.model_name, response)
                    block.value = as_json(_RESPONSE.dump_python(response, mode="json"))
                except Exception as error:
                    info |= call_info(self.model_name, failure=describe_failure(error)[0])
                    raise
        return _RESPONSE.validate_python(block.value)

    async def _relay(self, *request: Any) -> ModelResponse:
        """Streams the text as it comes, and hangs up when the run has ended."""
        loop, texts = asyncio.get_running_loop(), asyncio.Queue[str | None]()

        def pass_on(text: str | None) -> None:
            with suppress(RuntimeError):  # The node has gone, and its loop with it.
                loop.call_soon_threadsafe(texts.put_nowait, text)

        call = asyncio.run_coroutine_threadsafe(self._ask(request, pass_on), background_loop("models"))
        call.add_done_callback(lambda _: pass_on(None))
        attempt = self._journal.attempt
        try:
            while True:
                try:
                    pieces = [await asyncio.wait_for(texts.get(), _TICK_SECONDS)]
                except TimeoutError:
                    attempt.exclusively(lambda: require_ownership(attempt.task))
                    continue
                # What came while the last chunk was being written goes out as one.
                pieces += [texts.get_nowait() for _ in range(texts.qsize())]
                if text := "".join(filter(None, pieces)):
                    self._journal.stream(as_text(text))
                if pieces[-1] is None:
                    return call.result()
        finally:
            call.cancel()

    async def _ask(self, request: tuple[Any, ...], pass_on: Callable[[str], None]) -> ModelResponse:
        if self._declared.streams and _can_stream(self.wrapped):
            async with self.wrapped.request_stream(*request) as stream:
                async for event in stream:
                    if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                        pass_on(event.part.content)
                    elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                        pass_on(event.delta.content_delta)
                return stream.get()
        response = await self.wrapped.request(*request)
        if self._declared.streams:
            pass_on(response.text or "")
        return response

    def _trace(self, ledger: Ledger, messages: list[ModelMessage], started: int, info: dict[str, Any]) -> None:
        """The tools that ran since the last reply are seen here, by their results."""
        task, earlier = self._journal.task, messages[-2:-1]
        calls = {part.tool_call_id: part for each in earlier for part in each.parts if isinstance(part, ToolCallPart)}
        for part in messages[-1].parts:
            if isinstance(part, ToolReturnPart) and (call := calls.get(part.tool_call_id)):
                finish = min(millis(part.timestamp), started)
                facts = {"tool": as_text(part.tool_name), "args": excerpt(call.args), "result": excerpt(part.content)}
                last = task.nested_operations.order_by("id").values_list("finish_time_millis", flat=True).last()
                ledger.add_nested_op(task, NestedOpType.TOOL_CALL, min(last or finish, finish), finish, facts)
        ledger.add_nested_op(task, NestedOpType.MODEL_CALL, started, millis(), info)


def _fingerprint(messages: list[ModelMessage]) -> str:
    """All that was said, but for the results of tools, which a replay may spell differently."""
    said = [
        [getattr(each, "instructions", None), getattr(part, "tool_call_id", None) or str(getattr(part, "content", ""))]
        for each in messages
        for part in each.parts
    ]
    return digest(said)


def _can_stream(model: Model) -> bool:
    return type(model).request_stream is not Model.request_stream and bool(getattr(model, "stream_function", True))
