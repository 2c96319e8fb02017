from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse
from django.shortcuts import render
from rest_framework.exceptions import NotAuthenticated
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from dynmodel.api.openapi.actions import Action, Content, describe
from dynmodel.api.openapi.document import build_document, csrf_header
from dynmodel.http.views import GatedViewSet
from dynmodel.storage.state import current_state


class OpenApiViewSet(GatedViewSet):
    permission_classes = (IsAuthenticated,)
    checks_entities = True

    def document(self, request: Request) -> Response:
        return Response(build_document(request, current_state()), headers={"Cache-Control": "private, no-cache"})

    def page(self, request: Request) -> HttpResponse:
        return render(request._request, "dynmodel/api_docs.html", {"csrf_header": csrf_header()})

    def handle_exception(self, exc: Exception) -> Response:
        """A person who opens the page in a browser is asked to sign in."""
        in_a_browser = "text/html" in self.request.headers.get("Accept", "")
        if isinstance(exc, NotAuthenticated) and self.action == "page" and in_a_browser:
            return Response(status=302, headers={"Location": redirect_to_login(self.request.path, "admin:login").url})
        return super().handle_exception(exc)


describe(
    OpenApiViewSet,
    "openapi",
    document=Action("get_schema", "This document", {200: {"type": "object"}}),
    page=Action("get_docs", "This document in Swagger UI", {200: Content({"text/html": {"type": "string"}})}),
)
