from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase

from dynmodel.errors import InvalidArgumentError
from dynmodel.http.errors import error_response

GetResponse = Callable[[HttpRequest], HttpResponseBase]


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
