"""One question to the configured model, through Pydantic AI."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

import pydantic_ai
from pydantic_ai import (
    Agent,
    ModelMessage,
    ModelResponse,
    PromptedOutput,
    TextPart,
    ToolCallPart,
    ToolOutput,
    capture_run_messages,
)
from pydantic_ai.exceptions import AgentRunError, UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider_class

from agent.builder.planners.interface import Answer, OutOfScope, Proposal, Question, Reply
from agent.builder.planners.language_model.failures import explain, may_lack_tools, redact
from agent.graph import AgentNode, NestedOpType
from dynmodel.conf import Settings

T = TypeVar("T")

# The banner would land in the server's output, and showing it makes the library look for updates over the network.
pydantic_ai.BANNER_ENABLED = False

_TOOLS = {"propose_plan": Proposal, "ask_question": Question, "answer": Answer, "out_of_scope": OutOfScope}
#: How often a reply that does not fit the schema is sent back.
_FORMAT_RETRIES = 2
_CHECK_SECONDS = 0.5
_MAX_RECORDED_REPLY = 200_000


def ask(settings: Settings, instructions: str, prompt: str, node: AgentNode) -> Reply:
    """Raises PlannerError."""
    # Not strict: the operations have more optional keys than the providers' strict modes take.
    tools = [ToolOutput(shape, name=name, strict=False) for name, shape in _TOOLS.items()]
    try:
        try:
            return _call(settings, tools, instructions, prompt, node)
        except AgentRunError as error:
            if not may_lack_tools(error):
                raise
        return _call(settings, PromptedOutput(list(_TOOLS.values())), instructions, prompt, node)
    except (AgentRunError, UserError, ImportError) as error:
        raise explain(error, settings) from None


def _build_model(settings: Settings) -> Model:
    name, key = str(settings.llm), settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
    if settings.llm_base_url:
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

        return OpenAIChatModel(
            name, provider=OpenAICompatibleProvider("dynmodel", base_url=settings.llm_base_url, api_key=key)
        )

    def provider(provider_name: str) -> Provider[Any]:
        provider_class: Any = infer_provider_class(provider_name)
        built: Provider[Any] = provider_class(api_key=key)
        return built

    try:
        return infer_model(name, provider) if key else infer_model(name)
    except (ValueError, TypeError) as error:
        raise UserError(str(error)) from error


def _call(settings: Settings, output_type: Any, instructions: str, prompt: str, node: AgentNode) -> Reply:
    agent: Agent[None, Reply] = Agent(
        _build_model(settings),
        name="dynmodel-planner",
        output_type=output_type,
        instructions=instructions,
        retries=_FORMAT_RETRIES,
    )
    messages: list[ModelMessage] = []

    async def run() -> Reply:
        with capture_run_messages() as captured:
            try:
                async with agent:
                    return (await agent.run(prompt)).output
            finally:
                messages.extend(captured)

    started = time.time()
    try:
        reply = _run_until_ended(run(), node)
    except AgentRunError as error:
        _record_calls(messages, started, settings, node, failure=f"{type(error).__name__}: {error}")
        raise
    _record_calls(messages, started, settings, node)
    return reply


def _run_until_ended(call: Coroutine[Any, Any, T], node: AgentNode) -> T:
    """Hangs up on the model when the run is cancelled or times out, so that it holds no thread and costs no more."""
    with asyncio.Runner() as runner:
        task = runner.get_loop().create_task(call)
        while not runner.run(asyncio.wait([task], timeout=_CHECK_SECONDS))[0]:
            node.stop_if_ended()
        return task.result()


def _record_calls(
    messages: list[ModelMessage], started: float, settings: Settings, node: AgentNode, failure: str = ""
) -> None:
    def record(start: float, finish: float, **info: Any) -> None:
        node.record_nested_op(
            NestedOpType.MODEL_CALL, int(start * 1000), int(finish * 1000), {"model": settings.llm, **info}
        )

    for response in (message for message in messages if isinstance(message, ModelResponse)):
        parts = [
            part.content if isinstance(part, TextPart) else f"{part.tool_name} {part.args_as_json_str()}"
            for part in response.parts
            if isinstance(part, TextPart | ToolCallPart)
        ]
        usage, finished = response.usage, max(response.timestamp.timestamp(), started)
        record(
            started,
            finished,
            input_token_count=usage.input_tokens,
            output_token_count=usage.output_tokens,
            total_token_count=usage.total_tokens,
            reply=redact("\n".join(parts), settings)[:_MAX_RECORDED_REPLY],
        )
        started = finished
    if failure:
        record(started, time.time(), failure=redact(failure, settings)[:2000])
