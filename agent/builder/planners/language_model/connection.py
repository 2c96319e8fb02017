"""One request to the configured model, through Pydantic AI. Each attempt is recorded, and none outlasts its run."""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import pydantic_ai
from pydantic_ai import ModelRequest, ModelResponse, ToolDefinition, UserPromptPart
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import ModelRequestParameters

from agent.builder.planners.language_model.failures import (
    CutPromptError,
    ModelCallError,
    classified,
    describe,
    is_passing,
    may_refuse_streams,
    retry_after,
)
from agent.builder.planners.language_model.providers import model_settings, open_model, was_prompt_cut
from agent.graph import NestedOpType
from agent.graph.model_calls import call_info
from dynmodel.conf import Settings

T = TypeVar("T")

# The banner would land in the server's output, and showing it makes the library look for updates over the network.
pydantic_ai.BANNER_ENABLED = False

#: The waits before each further attempt, when the server names none.
BACKOFF_SECONDS = (0.5, 2.0)
MAX_REPLY_LENGTH = 400_000
_TICK_SECONDS = 0.2
_MAX_RECORDED_REPLY = 200_000


@dataclass(frozen=True)
class Request:
    instructions: str
    prompt: str
    tools: Sequence[ToolDefinition] = ()
    #: What the call is for, in the history.
    purpose: str = "plan"


class Caller(Protocol):
    """What a connection needs of its node."""

    def expect_model_call(self) -> None: ...

    def stop_if_ended(self) -> None: ...

    def record_nested_op(self, type: NestedOpType, start: int, finish: int, info: dict[str, Any], /) -> None: ...


class Connection:
    def __init__(self, settings: Settings, node: Caller) -> None:
        self._settings, self._node = settings, node
        self._streams = True

    def send(
        self, request: Request, watch: Callable[[ModelResponse | None], None] = lambda so_far: None
    ) -> ModelResponse:
        """Raises ModelCallError. `watch` is called now and then with the reply so far, in this thread."""
        self._node.expect_model_call()
        backoff = list(BACKOFF_SECONDS)
        while True:
            exchange, started = _Exchange(self._settings, request, streams=self._streams), time.time()
            outcome = self._run(exchange.run(), lambda: watch(exchange.so_far()))  # noqa: B023
            if isinstance(outcome, ModelResponse):
                self._record(request, started, outcome)
                return outcome
            wait = None
            if self._streams and may_refuse_streams(outcome):
                self._streams, wait = False, 0.0
            elif is_passing(outcome) and backoff:
                usual, asked = backoff.pop(0), retry_after(outcome)
                # Waiting for longer would only end in a timeout, which tells the user less.
                wait = (
                    usual if asked is None else asked if asked < self._settings.planning_timeout_seconds / 2 else None
                )
            failure = f"{type(outcome).__name__}: {describe(outcome)}"
            self._record(request, started, exchange.so_far(), failure=failure, retry_in_seconds=wait)
            if wait is None:
                raise ModelCallError(outcome)
            self.wait(wait)

    def wait(self, seconds: float) -> None:
        self._run(asyncio.sleep(seconds), lambda: None)

    def _run(self, work: Coroutine[Any, Any, T], tick: Callable[[], None]) -> T:
        """Hangs up when the run is cancelled or times out, so that it holds no thread and costs no more."""
        with asyncio.Runner() as runner:
            task = runner.get_loop().create_task(work)
            while not runner.run(asyncio.wait([task], timeout=_TICK_SECONDS))[0]:
                self._node.stop_if_ended()
                tick()
            return task.result()

    def _record(
        self, request: Request, started: float, response: ModelResponse | None, failure: str | None = None, **more: Any
    ) -> None:
        info = call_info(str(self._settings.llm), response, failure=failure, reply_length=_MAX_RECORDED_REPLY)
        info |= {"purpose": request.purpose, **more}
        self._node.record_nested_op(NestedOpType.MODEL_CALL, int(started * 1000), int(time.time() * 1000), info)


class _Exchange:
    def __init__(self, settings: Settings, request: Request, *, streams: bool) -> None:
        self._settings, self._request, self._streams = settings, request, streams
        self._stream: Any = None

    def so_far(self) -> ModelResponse | None:
        return self._stream and self._stream.get()  # type: ignore[no-any-return]

    async def run(self) -> ModelResponse | Exception:
        """Whatever goes wrong is returned: an SDK's own error may quote the key, so none may reach a log."""
        request = self._request
        messages = [ModelRequest([UserPromptPart(request.prompt)], instructions=request.instructions)]
        parameters = ModelRequestParameters(
            output_mode="tool" if request.tools else "text",
            output_tools=list(request.tools),
            allow_text_output=not request.tools,
        )
        try:
            options: Any = {"model_settings": model_settings(self._settings), "model_request_parameters": parameters}
            async with open_model(self._settings) as model:
                if self._streams:
                    async with model_request_stream(model, messages, **options) as self._stream:
                        response = await self._read()
                else:
                    response = await model_request(model, messages, **options)
        except Exception as error:
            return classified(error)
        return self._unless_cut(response)

    def _unless_cut(self, response: ModelResponse) -> ModelResponse | CutPromptError:
        """A reply to part of the request may be well formed, and is still not to be trusted."""
        request, tokens = self._request, response.usage.input_tokens
        text = len(request.instructions) + len(request.prompt)
        tools = sum(len(json.dumps(tool.parameters_json_schema, separators=(",", ":"))) for tool in request.tools)
        if was_prompt_cut(self._settings, tokens, text, tools):
            return CutPromptError(f"It counted {tokens:,} tokens in a request of {text + tools:,} characters.")
        return response

    async def _read(self) -> ModelResponse:
        length = 0
        async for event in self._stream:
            delta = getattr(event, "delta", None)
            length += len(str(getattr(delta, "content_delta", None) or getattr(delta, "args_delta", "")))
            if length > MAX_REPLY_LENGTH:
                return replace(self._stream.get(), finish_reason="length")  # type: ignore[no-any-return]
        return self._stream.get()  # type: ignore[no-any-return]
