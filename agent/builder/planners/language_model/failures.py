"""Says in plain words why a model call failed, and what to do about it."""

import json
import math
import re

from pydantic_ai import exceptions as errors

from agent.builder.planners.interface import PlannerError
from agent.connected_model import PageSettings
from agent.graph.secrets import redact
from dynmodel.conf import Settings
from dynmodel.schema.names import counted


class ModelCallError(Exception):
    def __init__(self, cause: Exception) -> None:
        super().__init__(type(cause).__name__)
        self.cause = cause


class UnusableReplyError(Exception):
    """The message says what is wrong, for the model as well as for the user."""


class EmptyReplyError(UnusableReplyError):
    pass


class CutOffReplyError(UnusableReplyError):
    pass


class FilteredReplyError(UnusableReplyError):
    pass


class EndlessLookUpError(Exception):
    pass


class CutPromptError(Exception):
    """The server answered after dropping part of the request."""


class DailyLimitError(Exception):
    pass


class RequestTooLargeError(Exception):
    """Too large for the account or a proxy, whatever the model's context."""


class RegionError(Exception):
    pass


class AccessDeniedError(Exception):
    pass


_TOO_LARGE = re.compile(r"request.(entity.)?too.large", re.I)
_DAILY = re.compile(r"per.?day|daily", re.I)
_PLACE = r"\b(country|region|territory|location)\b"
_REGION = re.compile(rf"{_PLACE}.{{0,30}}not (supported|available)|not (supported|available) .{{0,20}}{_PLACE}", re.I)
_NO_TOOLS = re.compile(r"tool_use_failed|support.{0,30}\btool|\btool.{0,30}support", re.I)
_STREAM = re.compile(r"(?<![a-z])stream", re.I)
_TOO_LONG = re.compile(r"exceed.{0,40}context.(size|length|window)|context.(size|length|window).{0,40}exceed", re.I)
#: Where a dict, a list of them or a web page starts in a text.
_STRUCTURE = re.compile(r"""\[?\s*\{\s*['"}]|<(?:!doctype|html)""", re.I)
_EMPTY = "The language model's reply was empty. Try again, or use another model."
_FILTERED = "The provider's content filter stopped the reply. Try other words."
_TIMEOUTS = (errors.ModelTimeoutError, errors.ModelRequestTimeout)
_IN_THE_ENVIRONMENT = {
    "key": "DYNMODEL_LLM_API_KEY",
    "model": "DYNMODEL_LLM and any base URL",
    "address": "DYNMODEL_LLM_BASE_URL if it is set",
    "both": "DYNMODEL_LLM and DYNMODEL_LLM_API_KEY",
}
_ON_THE_PAGE = {
    "key": "the key on the page Language model",
    "model": "the model's name and any address on the page Language model",
    "address": "any address on the page Language model",
    "both": "the model's name and the key on the page Language model",
}
#: The first match wins, so a subclass stands before its base.
_EXPLANATIONS: tuple[tuple[type[Exception] | tuple[type[Exception], ...], str], ...] = (
    (
        CutPromptError,
        "The server read only part of the request, because its context is too small. For Ollama, set "
        "OLLAMA_CONTEXT_LENGTH to 32768 or more and restart it.",
    ),
    (
        DailyLimitError,
        "The account has reached the provider's daily limit for this model. Wait until it resets, or use another "
        "model.",
    ),
    (
        RequestTooLargeError,
        "The request is larger than the provider allows this account, so waiting will not help. Raise the account's "
        "limit, lower any max_tokens in DYNMODEL_LLM_SETTINGS, or use another model.",
    ),
    (RegionError, "The provider does not offer this model in the server's country or region. Use another one."),
    (
        AccessDeniedError,
        "The provider denied access. The account may not be allowed this model, or the provider may not serve the "
        "server's region or network.",
    ),
    (errors.ModelAuthenticationError, "The provider refused the API key. Check {key}."),
    (errors.ModelNotFoundError, "The provider does not know this model. Check {model}."),
    (errors.ModelQuotaExceededError, "The account at the provider is out of credit. Top it up and try again."),
    (errors.ModelRateLimitError, "The provider is limiting requests. Wait {wait} and try again."),
    (
        errors.ModelContextWindowExceededError,
        "The request is too long for this model. Start a new conversation, or use a model with a larger context.",
    ),
    (_TIMEOUTS, "The language model did not answer in time. Try again."),
    (
        errors.ModelConnectionError,
        "The language model could not be reached. Check the network, and {address}.",
    ),
    (errors.ModelUnavailableError, "The provider is overloaded or down. Try again later."),
    (errors.ModelServerError, "The provider had an error of its own. Try again later."),
    ((EmptyReplyError, errors.ModelEmptyResponseError), _EMPTY),
    (
        CutOffReplyError,
        "The language model's reply was cut off. Ask for less at once, or raise max_tokens in DYNMODEL_LLM_SETTINGS.",
    ),
    ((FilteredReplyError, errors.ContentFilterError), _FILTERED),
    (UnusableReplyError, "The language model's reply could not be read. Try again, or use a stronger model."),
    (
        EndlessLookUpError,
        "The language model kept looking things up. Name the entities that you mean.",
    ),
    (errors.ModelHTTPError, "The provider refused the request. Check {model}."),
    (errors.UserError, "The language model is not set up properly. Check {both}."),
    (Exception, "The server did not answer as a language model does. Check {model}."),
)


def classified(error: Exception) -> Exception:
    """Tells apart the failures that need different advice and that Pydantic AI puts together."""
    if not isinstance(error, errors.ModelAPIError):
        return error
    status, text, said = getattr(error, "status_code", None), _whole_text(error), describe(error)
    if _TOO_LONG.search(text):
        return errors.ModelContextWindowExceededError(error.model_name, said)
    if isinstance(error, errors.ModelContextWindowExceededError) and "per min" not in text:
        return error
    if status == 413 or _TOO_LARGE.search(text):
        return RequestTooLargeError(said)
    is_limit = isinstance(error, errors.ModelRateLimitError | errors.ModelQuotaExceededError)
    if is_limit and status != 402 and _DAILY.search(text):
        return DailyLimitError(said)
    if status in (400, 403, 451) and _REGION.search(text):
        return RegionError(said)
    if status == 403 and isinstance(error, errors.ModelAuthenticationError) and not re.search("api.?key", said, re.I):
        return AccessDeniedError(said)
    return error


def _whole_text(error: Exception) -> str:
    """With the codes and details that are not for the user."""
    return f"{error} {getattr(error, 'body', None) or ''}"


def describe(error: Exception) -> str:
    """The failure in the provider's own words, without the structure that they came in. It may hold a key."""
    said = _message_in(getattr(error, "body", None))
    if isinstance(error, errors.ModelHTTPError):
        suggestion = error.suggested_model_id and f"Did you mean {error.suggested_model_id}?"
        return " ".join(filter(None, [f"HTTP {error.status_code}{':' if said else '.'}", said, suggestion, error.hint]))
    start, *structure = _STRUCTURE.split(str(error), maxsplit=1)
    return (said or start.rstrip(" :,-")) if structure else start


def _message_in(body: object) -> str:
    """Providers nest their message under different keys, and a gateway may pass one on as JSON text."""
    if isinstance(body, str):
        try:
            return _message_in(json.loads(body)) if _STRUCTURE.match(body.strip()) else body.strip()
        except (ValueError, RecursionError):
            return ""
    if isinstance(body, dict):
        body = [body.get(key) for key in ("message", "Message", "error", "Error", "errors", "detail", "msg", "title")]
    return next(filter(None, map(_message_in, body)), "") if isinstance(body, list) else ""


def explain(error: Exception, settings: Settings | None = None) -> PlannerError:
    seconds = retry_after(error)
    advice = next(text for kind, text in _EXPLANATIONS if isinstance(error, kind))
    wait = counted(math.ceil(seconds), "second") if seconds and seconds >= 1 else "a little"
    advice = advice.format(wait=wait, **(_ON_THE_PAGE if isinstance(settings, PageSettings) else _IN_THE_ENVIRONMENT))
    cause = redact(describe(error)).partition("\n")[0][:300]
    return PlannerError(
        f"{advice} Nothing was changed." + (f"\n\nCause: {cause}" if cause else ""),
        timed_out=isinstance(error, _TIMEOUTS),
    )


def retry_after(error: Exception) -> float | None:
    seconds = getattr(error, "retry_after", None)
    return max(seconds, 0.0) if isinstance(seconds, int | float) and math.isfinite(seconds) else None


def is_passing(error: Exception) -> bool:
    """Whether the same request may well succeed in a moment."""
    passing = (
        errors.ModelRateLimitError,
        errors.ModelUnavailableError,
        errors.ModelServerError,
        errors.ModelConnectionError,
    )
    lasting = isinstance(error, (*_TIMEOUTS, errors.ModelQuotaExceededError)) or _NO_TOOLS.search(_whole_text(error))
    return isinstance(error, passing) and not lasting


def may_refuse_streams(error: Exception) -> bool:
    """Some servers say so. Others answer in one piece all the same, which reads as a stream with nothing in it."""
    if isinstance(error, errors.ModelHTTPError):
        return _is_about_the_request(error) and bool(_STREAM.search(str(error.body)))
    return isinstance(error, errors.ModelEmptyResponseError)


def may_refuse_tools(error: Exception) -> bool:
    """A provider that finds a schema too large does not always say so, and a local server may call it its own fault."""
    if isinstance(error, errors.ModelFeatureUnsupportedError):
        return True
    # OpenRouter says so with a 404, and Groq inside a stream that began well.
    if isinstance(error, errors.ModelAPIError) and _NO_TOOLS.search(_whole_text(error)):
        return True
    if not isinstance(error, errors.ModelHTTPError):
        return False
    return _is_about_the_request(error) or (error.status_code >= 500 and "tool" in str(error.body).lower())


def _is_about_the_request(error: errors.ModelHTTPError) -> bool:
    settled = (
        errors.ModelAuthenticationError,
        errors.ModelContextWindowExceededError,
        errors.ModelNotFoundError,
        errors.ModelQuotaExceededError,
    )
    return error.status_code in (400, 422) and not isinstance(error, settled)
