"""Says in plain words why a model call failed, and what to do about it."""

import json
import math
import re

from pydantic_ai import exceptions as errors

from agent.builder.planners.interface import PlannerError
from agent.graph.secrets import redact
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


_TOO_LONG = re.compile(r"exceed.{0,40}context.(size|length|window)|context.(size|length|window).{0,40}exceed", re.I)
#: Where a dict, a list of them or a web page starts in a text.
_STRUCTURE = re.compile(r"""\[?\s*\{\s*['"}]|<(?:!doctype|html)""", re.I)
_EMPTY = "The language model's reply was empty. Try again, or use another model."
_FILTERED = "The provider's content filter stopped the reply. Try other words."
_TIMEOUTS = (errors.ModelTimeoutError, errors.ModelRequestTimeout)
#: The first match wins, so a subclass stands before its base.
_EXPLANATIONS: tuple[tuple[type[Exception] | tuple[type[Exception], ...], str], ...] = (
    (errors.ModelAuthenticationError, "The provider refused the API key. Check DYNMODEL_LLM_API_KEY."),
    (errors.ModelNotFoundError, "The provider does not know this model. Check DYNMODEL_LLM and any base URL."),
    (errors.ModelQuotaExceededError, "The account at the provider is out of credit. Top it up and try again."),
    (errors.ModelRateLimitError, "The provider is limiting requests. Wait {wait} and try again."),
    (
        errors.ModelContextWindowExceededError,
        "The request is too long for this model. Start a new conversation, or use a model with a larger context.",
    ),
    (_TIMEOUTS, "The language model did not answer in time. Try again."),
    (
        errors.ModelConnectionError,
        "The language model could not be reached. Check the network, and DYNMODEL_LLM_BASE_URL if it is set.",
    ),
    (errors.ModelUnavailableError, "The provider is overloaded or down. Try again later."),
    (errors.ModelServerError, "The provider had an error of its own. Try again later."),
    ((EmptyReplyError, errors.ModelEmptyResponseError), _EMPTY),
    (CutOffReplyError, "The language model's reply was cut off. Ask for less at once."),
    ((FilteredReplyError, errors.ContentFilterError), _FILTERED),
    (UnusableReplyError, "The language model's reply could not be read. Try again, or use a stronger model."),
    (
        EndlessLookUpError,
        "The language model kept looking things up. Name the entities that you mean.",
    ),
    (errors.ModelHTTPError, "The provider refused the request. Check DYNMODEL_LLM and any base URL."),
    (errors.UserError, "The language model is not set up properly. Check DYNMODEL_LLM and DYNMODEL_LLM_API_KEY."),
    (Exception, "The server did not answer as a language model does. Check DYNMODEL_LLM and any base URL."),
)


def classified(error: Exception) -> Exception:
    """Pydantic AI knows how hosted providers say that a request is too long, but not how each local server does."""
    if isinstance(error, errors.ModelAPIError) and _TOO_LONG.search(str(error)):
        return errors.ModelContextWindowExceededError(error.model_name, describe(error))
    return error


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


def explain(error: Exception) -> PlannerError:
    seconds = retry_after(error)
    advice = next(text for kind, text in _EXPLANATIONS if isinstance(error, kind))
    advice = advice.format(wait=counted(math.ceil(seconds), "second") if seconds and seconds >= 1 else "a little")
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
    return isinstance(error, passing) and not isinstance(error, (*_TIMEOUTS, errors.ModelQuotaExceededError))


def may_refuse_streams(error: Exception) -> bool:
    """Some servers say so. Others answer in one piece all the same, which reads as a stream with nothing in it."""
    if isinstance(error, errors.ModelHTTPError):
        return _is_about_the_request(error) and "stream" in str(error.body).lower()
    return isinstance(error, errors.ModelEmptyResponseError)


def may_refuse_tools(error: Exception) -> bool:
    """A provider that finds a schema too large does not always say so, and a local server may call it its own fault."""
    if isinstance(error, errors.ModelFeatureUnsupportedError):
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
