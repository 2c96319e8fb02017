from django.db import DatabaseError
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from dynmodel.http.middleware import GetResponse
from dynmodel.storage.state import current_state


def answer_probes(get_response: GetResponse) -> GetResponse:
    """A middleware and not a view, since a probe comes over plain HTTP and names an address, not an allowed host."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info != "/healthz":
            return get_response(request)
        try:
            current_state()
        except DatabaseError:
            return JsonResponse({"status": "database unavailable"}, status=503)
        return JsonResponse({"status": "ok"})

    return middleware
