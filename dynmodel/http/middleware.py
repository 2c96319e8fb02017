from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBase

from dynmodel.conf import get_settings
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.disconnects import client_gone
from dynmodel.http.errors import error_response
from dynmodel.http.query_limits import limited_queries

__all__ = ["limit_reads"]

GetResponse = Callable[[HttpRequest], HttpResponseBase]

#: As nginx logs it. Nobody receives this answer, and unlike a 503 it is not logged as a fault.
_CLIENT_CLOSED_REQUEST = 499


def find_flaw(request: HttpRequest) -> InvalidArgumentError | None:
    # PostgreSQL cannot compare with U+0000, and every part of an address may end up in a query.
    if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
        return InvalidArgumentError("An address cannot hold the character U+0000.")
    # Django would take such a body for an empty one. Our own server fills the length in, and others may not.
    if "HTTP_TRANSFER_ENCODING" in request.META and not request.META.get("CONTENT_LENGTH"):
        return InvalidArgumentError("This server cannot read a chunked body. Send it with a Content-Length.")
    return None


def refuse_flawed_requests(get_response: GetResponse) -> GetResponse:
    """Does for Django's own views, such as the list of users, what our routes do for themselves."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        flaw = find_flaw(request)
        return error_response(flaw) if flaw else get_response(request)

    return middleware


def limit_reads(get_response: GetResponse) -> GetResponse:
    """Cancels a query of a GET or HEAD request that outlasts DYNMODEL_READ_TIMEOUT_SECONDS or its client.

    A write is left to finish, so that whether it happens does not depend on the moment at which a connection broke.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.method not in ("GET", "HEAD"):
            return get_response(request)
        gone = client_gone.get()
        with limited_queries(get_settings().read_timeout_seconds, gone):
            response = get_response(request)
        if gone and gone.is_set():
            # Django drops it unclosed, and a download holds a cursor.
            response.close()
            return HttpResponse(status=_CLIENT_CLOSED_REQUEST)
        return response

    return middleware
