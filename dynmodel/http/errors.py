"""Turns refusals into the one error shape: `{code, message, fields?, findings?}`."""

from typing import Any

from django import db
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.response import Response

from dynmodel.errors import BusyError, DynmodelError, InvalidArgumentError, NotFoundError, TooLargeError

STATUS_BY_CODE = {
    "INVALID_ARGUMENT": 400,
    "NOT_AUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "RUN_STATE_CONFLICT": 409,
    "HUMAN_INPUT_UNAVAILABLE": 409,
    "STALE_BASELINE": 409,
    "CONFIRMATION_REQUIRED": 409,
    "PROTECTED": 409,
    "CONFLICT": 409,
    "CANCELLED": 409,
    "RUN_UNAVAILABLE": 410,
    "EVENT_HISTORY_UNAVAILABLE": 410,
    "PRECONDITION_FAILED": 412,
    "TOO_LARGE": 413,
    "MODEL_INVALID": 422,
    "THROTTLED": 429,
    "BUSY": 503,
    "HISTORY_WRITE_FAILED": 503,
}
_CODE_BY_STATUS = {401: "NOT_AUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND"}
#: What Django raises as it reads a request that is past one of its DATA_UPLOAD_MAX_ settings.
OVERSIZED = (RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent)


def oversized(error: Exception) -> TooLargeError:
    """The refusal for one of OVERSIZED. It names the limit in force, which in a host project is the host's."""
    if isinstance(error, TooManyFieldsSent):
        return TooLargeError(f"A form may have {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields at most.")
    if isinstance(error, TooManyFilesSent):
        return TooLargeError(f"A form may have {settings.DATA_UPLOAD_MAX_NUMBER_FILES:,} files at most.")
    return TooLargeError(
        f"A request body may have {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes at most, not counting files."
    )


def handle_exception(error: Exception, context: Any) -> Response | None:
    """The response for a refusal. None for anything else, which is then a fault of ours and is logged as one."""
    if isinstance(error, db.Error):
        error = BusyError.instead_of(error) or error
    elif isinstance(error, OVERSIZED):
        error = oversized(error)
    if isinstance(error, DynmodelError):
        return Response(error.as_json(), status=STATUS_BY_CODE[error.code])
    if isinstance(error, exceptions.Throttled):
        # A throttle need not know how long to wait.
        seconds = max(getattr(error, "wait", None) or 1, 1)
        body = {
            "code": "THROTTLED",
            "message": f"Too many requests, and nothing was changed. Try again in {seconds} s.",
        }
        return Response(body, status=429, headers={"Retry-After": str(seconds)})
    if isinstance(error, exceptions.APIException):
        body = {
            "code": _CODE_BY_STATUS.get(error.status_code, InvalidArgumentError.code),
            "message": str(error.detail),
        }
        challenge = getattr(error, "auth_header", None)
        return Response(body, status=error.status_code, headers={"WWW-Authenticate": challenge} if challenge else None)
    return None


def error_response(error: DynmodelError) -> JsonResponse:
    """For refusals outside a DRF view."""
    return JsonResponse(error.as_json(), status=STATUS_BY_CODE[error.code])


def busy_page(error: Exception) -> HttpResponse | None:
    """For a person at a browser, if `error` is a database that is busy or away."""
    if busy := error if isinstance(error, BusyError) else BusyError.instead_of(error):
        return text_page(busy.message, 503)
    return None


def text_page(message: str, status: int) -> HttpResponse:
    """A refusal for a person at a browser, where there is no form to draw it on."""
    return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    hint = "" if request.path.endswith("/") else " Every route ends with a slash."
    return error_response(NotFoundError(f"There is no such route.{hint}"))
