"""Builds the Pydantic AI model that the settings name, and holds what differs between providers."""

import pkgutil
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from difflib import get_close_matches
from functools import cache
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

from pydantic_ai import models
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings

from dynmodel.conf import Settings

_OPENAI_HOSTS = (".openai.com", ".azure.com", ".azure.us", ".azure.cn")
#: Tokenisers average under this on our prompts, and none comes near the second figure.
_USUAL_CHARACTERS_PER_TOKEN, _MAX_CHARACTERS_PER_TOKEN = 4.5, 8
_CONTEXT_SIZES = [2**power for power in range(10, 19)]


@asynccontextmanager
async def open_model(settings: Settings) -> AsyncIterator[Model]:
    """Raises UserError if the settings name no usable model."""
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
    async with AsyncExitStack() as exits:
        try:
            model = _at_address(settings, key, exits) if settings.llm_base_url else _by_name(str(settings.llm), key)
        except (ValueError, TypeError, ImportError) as error:
            raise UserError(str(error)) from error
        client = getattr(model, "client", None)
        if hasattr(client, "max_retries"):
            # Some SDKs retry unseen and others never do. `Connection` does it for all of them.
            client.max_retries = 0  # type: ignore[union-attr]
        yield await exits.enter_async_context(model)


def _by_name(name: str, key: str | None) -> Model:
    def provider(provider_name: str) -> Provider[Any]:
        provider_class: Any = infer_provider_class(provider_name)
        built: Provider[Any] = provider_class(api_key=key)
        return built

    return infer_model(name, provider) if key else infer_model(name)


def _at_address(settings: Settings, key: str | None, exits: AsyncExitStack) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    name, address = str(settings.llm), urlsplit(str(settings.llm_base_url))
    query = dict(parse_qsl(address.query, keep_blank_values=True))
    # The SDK would add its path after the query. Azure's portal shows the address with that path already in it.
    path = address.path.rstrip("/").removesuffix("/chat/completions")
    client = AsyncOpenAI(
        base_url=address._replace(path=path, query="", fragment="").geturl(),
        default_query=query,
        # With no key, the SDK would send OPENAI_API_KEY to this other server.
        api_key=key or "api-key-not-set",
        default_headers={"api-key": key} if key and "api-version" in query else None,
    )
    exits.push_async_callback(client.close)
    # Ollama ignores `max_completion_tokens`, and OpenAI's reasoning models refuse `max_tokens`.
    is_openai = _is_openai(settings) or "api-version" in query or bool(re.match(r"gpt-[5-9]|o\d", name))
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai)
    if "thinking" in settings.llm_settings:
        # The library drops the setting for a name that it does not know.
        profile["supports_thinking"] = True
    return OpenAIChatModel(name, provider=OpenAICompatibleProvider("dynmodel", openai_client=client, profile=profile))


def _is_openai(settings: Settings) -> bool:
    if settings.llm_base_url:
        return (urlsplit(settings.llm_base_url).hostname or "").endswith(_OPENAI_HOSTS)
    return str(settings.llm).removeprefix("gateway/").startswith(("openai", "azure"))


def model_settings(settings: Settings) -> ModelSettings:
    """Our defaults under DYNMODEL_LLM_SETTINGS. Raises UserError for a key that the library would silently ignore."""
    for key in settings.llm_settings:
        if key not in ModelSettings.__annotations__ and key.partition("_")[0] not in _setting_prefixes():
            close = ["thinking"] if "reasoning" in key else get_close_matches(key, ModelSettings.__annotations__, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise UserError(f"DYNMODEL_LLM_SETTINGS has {key!r}, which is no model setting of Pydantic AI.{hint}")
    # Only the tools and instructions are ever sent again, and writing to the cache costs extra.
    defaults: dict[str, Any] = {"cache": {"messages": False}}
    if _is_openai(settings):
        # Other servers may refuse a parameter that they do not know.
        defaults["openai_store"] = False
    return cast("ModelSettings", defaults | settings.llm_settings)


@cache
def _setting_prefixes() -> frozenset[str]:
    """A provider's own settings start with the name of its module, as `anthropic_effort` does."""
    return frozenset(module.name.partition("_")[0] for module in pkgutil.iter_modules(models.__path__))


def may_answer_in_prose(settings: Settings) -> bool:
    """Claude cannot be made to call a tool while it thinks, so its prose is a choice and no sign of missing tools."""
    return bool(re.search("^anthropic:|claude", str(settings.llm), re.I))


def was_prompt_cut(settings: Settings, tokens: int, text_length: int, tools_length: int) -> bool:
    """Whether a server that reports `tokens` of input has silently dropped part of the request, as Ollama does.

    A low count alone proves little: a template may shorten the tools, and some servers count only what was not cached.
    """
    if not (settings.llm_base_url or str(settings.llm).startswith("ollama:")):
        return False
    if any(abs(tokens - size) <= 2 for size in _CONTEXT_SIZES):
        return text_length + tools_length > tokens * _USUAL_CHARACTERS_PER_TOKEN
    return tokens >= 2000 and text_length > tokens * _MAX_CHARACTERS_PER_TOKEN
