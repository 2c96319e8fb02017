from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase

from dynmodel.errors import InvalidArgumentError
from dynmodel.http.errors import error_response

GetResponse = Callable[[HttpRequest], HttpResponseBase]


def refuse_null_characters(get_response: GetResponse) -> GetResponse:
    """PostgreSQL cannot compare with U+0000, and every part of an address may end up in a query."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return error_response(InvalidArgumentError("An address cannot hold the character U+0000."))
        return get_response(request)

    return middleware
