"""One request to the configured model, through Pydantic AI. Each attempt is recorded, and none outlasts its run."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pydantic_ai
from pydantic_ai import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolDefinition, UserPromptPart
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import Provider, infer_provider_class

from agent.builder.planners.language_model.failures import (
    ModelCallError,
    classified,
    describe,
    is_passing,
    may_refuse_streams,
    retry_after,
)
from agent.graph import AgentNode, NestedOpType
from agent.graph.secrets import redact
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


def spelt_out(response: ModelResponse) -> str:
    return "\n".join(
        part.content if isinstance(part, TextPart) else f"{part.tool_name} {arguments_of(part)}"
        for part in response.parts
        if isinstance(part, TextPart | ToolCallPart)
    )


def arguments_of(call: ToolCallPart) -> str:
    """As the model wrote them, valid or not."""
    return call.args if isinstance(call.args, str) else call.args_as_json_str()


class Connection:
    def __init__(self, settings: Settings, node: AgentNode) -> None:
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
            failure = redact(f"{type(outcome).__name__}: {describe(outcome)}")[:2000]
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

    def _record(self, request: Request, started: float, response: ModelResponse | None, **more: Any) -> None:
        info: dict[str, Any] = {"model": self._settings.llm, "purpose": request.purpose, **more}
        if response is not None:
            info |= {
                "input_token_count": response.usage.input_tokens,
                "output_token_count": response.usage.output_tokens,
                "total_token_count": response.usage.total_tokens,
                "reply": redact(spelt_out(response))[:_MAX_RECORDED_REPLY],
            }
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
            async with _build_model(self._settings) as model:
                if not self._streams:
                    return await model_request(model, messages, model_request_parameters=parameters)
                async with model_request_stream(model, messages, model_request_parameters=parameters) as self._stream:
                    return await self._read()
        except Exception as error:
            return classified(error)

    async def _read(self) -> ModelResponse:
        length = 0
        async for event in self._stream:
            delta = getattr(event, "delta", None)
            length += len(str(getattr(delta, "content_delta", None) or getattr(delta, "args_delta", "")))
            if length > MAX_REPLY_LENGTH:
                return replace(self._stream.get(), finish_reason="length")  # type: ignore[no-any-return]
        return self._stream.get()  # type: ignore[no-any-return]


def _build_model(settings: Settings) -> Model:
    name, key = str(settings.llm), settings.llm_api_key.get_secret_value() if settings.llm_api_key else None

    def provider(provider_name: str) -> Provider[Any]:
        provider_class: Any = infer_provider_class(provider_name)
        built: Provider[Any] = provider_class(api_key=key)
        return built

    model: Model
    try:
        if settings.llm_base_url:
            from pydantic_ai.models.openai import OpenAIChatModel
            from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

            server = OpenAICompatibleProvider("dynmodel", base_url=settings.llm_base_url, api_key=key)
            model = OpenAIChatModel(name, provider=server)
        else:
            model = infer_model(name, provider) if key else infer_model(name)
    except (ValueError, TypeError, ImportError) as error:
        raise errors.UserError(str(error)) from error
    client = getattr(model, "client", None)
    if hasattr(client, "max_retries"):
        # Some SDKs retry unseen and others never do. `Connection` does it for all of them.
        client.max_retries = 0  # type: ignore[union-attr]
    return model
