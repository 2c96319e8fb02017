"""Which providers need a package that is not installed with dynmodel. It imports no SDK, which would take seconds."""

from importlib.util import find_spec

#: For each such provider: the module that it imports, and the extra of pydantic-ai-slim that brings it.
OPTIONAL_PROVIDERS = {
    "bedrock": ("boto3", "bedrock"),
    "claude-agent": ("claude_agent_sdk", "claude-agent"),
    "cohere": ("cohere", "cohere"),
    "groq": ("groq", "groq"),
    "huggingface": ("huggingface_hub", "huggingface"),
    "mistral": ("mistralai", "mistral"),
    "xai": ("xai_sdk", "xai"),
}


def missing_requirement(model_name: str) -> str | None:
    """What to give to `pip install` before a model such as `groq:MODEL` can be used, if anything."""
    provider = model_name.removeprefix("gateway/").partition(":")[0]
    if provider not in OPTIONAL_PROVIDERS:
        return None
    module, extra = OPTIONAL_PROVIDERS[provider]
    return None if find_spec(module) else f"pydantic-ai-slim[{extra}]"
