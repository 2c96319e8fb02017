"""Says in plain words why a model call failed, and what to do about it."""

import os
import re

from pydantic_ai import exceptions as errors

from agent.builder.planners.interface import PlannerError
from dynmodel.conf import Settings

#: The first match wins, so a subclass stands before its base.
_EXPLANATIONS: tuple[tuple[type[Exception], str], ...] = (
    (errors.ModelAuthenticationError, "The provider refused the API key. Check DYNMODEL_LLM_API_KEY."),
    (errors.ModelNotFoundError, "The provider does not know this model. Check DYNMODEL_LLM and any base URL."),
    (errors.ModelQuotaExceededError, "The account at the provider is out of credit. Top it up and try again."),
    (errors.ModelRateLimitError, "The provider is limiting requests. Wait a little and try again."),
    (
        errors.ModelContextWindowExceededError,
        "The request is too long for this model. Start a new conversation, or use a model with a larger context.",
    ),
    (errors.ModelTimeoutError, "The language model did not answer in time. Try again."),
    (
        errors.ModelConnectionError,
        "The language model could not be reached. Check the network, and DYNMODEL_LLM_BASE_URL if it is set.",
    ),
    (errors.ModelUnavailableError, "The provider is overloaded or down. Try again later."),
    (errors.ModelServerError, "The provider had an error of its own. Try again later."),
    (errors.OutputTokenLimitExceeded, "The language model's reply was cut off. Ask for less at once."),
    (errors.ContentFilterError, "The provider's content filter stopped the reply. Try other words."),
    (
        errors.UnexpectedModelBehavior,
        "The language model gave no usable reply. Try again, or use a stronger model.",
    ),
    (errors.ModelAPIError, "The provider refused the request. Check DYNMODEL_LLM and any base URL."),
    (Exception, "The language model is not set up properly. Check DYNMODEL_LLM and DYNMODEL_LLM_API_KEY."),
)


def explain(error: Exception, settings: Settings) -> PlannerError:
    advice = next(text for kind, text in _EXPLANATIONS if isinstance(error, kind))
    cause = redact(str(error), settings).partition("\n")[0][:300]
    timed_out = isinstance(error, errors.ModelTimeoutError | errors.ModelRequestTimeout)
    return PlannerError(f"{advice} Nothing was changed.\n\nCause: {cause}", timed_out=timed_out)


def may_lack_tools(error: Exception) -> bool:
    """Whether to try again with the schema in the prompt, for a server or a model that cannot call tools."""
    if isinstance(error, errors.ModelSchemaTooComplexError | errors.OutputRetriesExceeded):
        return True
    return isinstance(error, errors.ModelHTTPError) and bool(re.search("tool|function", str(error.body), re.IGNORECASE))


def redact(text: str, settings: Settings) -> str:
    """Some servers repeat the key in their errors, and errors are stored and shown."""
    secrets = [value for name, value in os.environ.items() if name.endswith(("_API_KEY", "_AUTH_TOKEN"))]
    secrets.append(settings.llm_api_key.get_secret_value() if settings.llm_api_key else "")
    for secret in secrets:
        if len(secret) >= 6:
            text = text.replace(secret, "[key]")
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)
