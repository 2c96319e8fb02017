"""What a trace holds of a call to a language model, whether the planner made it or a node's agent object."""

from typing import Any

from pydantic_ai import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from agent.graph.encoding import MAX_EXCERPT_LENGTH, excerpt
from agent.graph.secrets import redact, remember_key

_MAX_FAILURE_LENGTH = 2000


def call_info(
    model: str,
    response: ModelResponse | None = None,
    *,
    prompt: str | None = None,
    failure: str | None = None,
    reply_length: int = MAX_EXCERPT_LENGTH,
) -> dict[str, Any]:
    """The info of a MODEL_CALL operation. Keys are blanked before a text is shortened, so no part of one is left."""
    info: dict[str, Any] = {"model": model}
    if prompt is not None:
        info["prompt"] = excerpt(redact(prompt))
    if failure is not None:
        info["failure"] = excerpt(redact(failure), _MAX_FAILURE_LENGTH)
    if response is not None:
        info |= {
            "reply": excerpt(redact(spelt_out(response)), reply_length),
            "input_token_count": response.usage.input_tokens,
            "output_token_count": response.usage.output_tokens,
            "total_token_count": response.usage.total_tokens,
        }
    return info


def spelt_out(response: ModelResponse) -> str:
    return "\n".join(
        part.content if isinstance(part, TextPart) else f"{part.tool_name} {arguments_of(part)}"
        for part in response.parts
        if isinstance(part, TextPart | ToolCallPart)
    )


def arguments_of(call: ToolCallPart) -> str:
    """As the model wrote them, valid or not."""
    return call.args if isinstance(call.args, str) else call.args_as_json_str()


def remember_keys_of(model: Model) -> None:
    """From now on they are blanked, also those of the models that this one wraps or falls back on."""
    if isinstance(model, WrapperModel):
        remember_keys_of(model.wrapped)
    elif isinstance(model, FallbackModel):
        for each in model.models:
            remember_keys_of(each)
    else:
        client = getattr(model, "client", None)
        # Google's client has no public way to its key.
        for holder in (client, getattr(client, "_api_client", None)):
            for name in ("api_key", "auth_token"):
                if isinstance(key := getattr(holder, name, None), str):
                    remember_key(key)
