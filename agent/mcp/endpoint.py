"""The MCP endpoint. It is a Django view, so hosts, tokens, throttles and connections are handled as for the API."""

from collections.abc import Mapping
from typing import IO, Any
from urllib.parse import urlsplit

from django.http import HttpResponse
from rest_framework.parsers import BaseParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request

from dynmodel.conf import get_settings
from dynmodel.errors import PermissionDeniedError, TooLargeError
from dynmodel.http.gate import TokenAuthentication
from dynmodel.http.limits import MAX_BODY_BYTES
from dynmodel.http.views import GatedViewSet


class _BearerAuthentication(TokenAuthentication):
    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class _MessageParser(BaseParser):
    """Leaves the JSON to the SDK, which answers a malformed message as the protocol requires."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        if len(content := stream.read(MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
            raise TooLargeError(f"A request body may have {MAX_BODY_BYTES:,} bytes at most.")
        return content


class McpViewSet(GatedViewSet):
    # No cookie counts, so a page that a signed-in person visits cannot call a tool in their name.
    authentication_classes: Any = (_BearerAuthentication,)
    permission_classes = (IsAuthenticated,)
    parser_classes = (_MessageParser,)
    # Every message is a POST, so each tool holds a token to its scope.
    checks_entities = True
    reading_actions = ("exchange",)

    def perform_authentication(self, request: Request) -> None:
        _require_known_origin(request)
        super().perform_authentication(request)

    def exchange(self, request: Request) -> HttpResponse:
        # The SDK is slow to import, and every command loads the URLconf.
        from agent.mcp.protocol import answer_message

        body: Any = request.data
        return answer_message(request, body or b"")


def _require_known_origin(request: Request) -> None:
    """Against DNS rebinding, as the protocol requires. `get_host` checks the Host header against ALLOWED_HOSTS."""
    host, origin = request.get_host().lower(), request.headers.get("Origin", "").lower()
    try:
        if not origin or origin in get_settings().cors_origins or urlsplit(origin).netloc == host:
            return
    except ValueError:
        pass
    raise PermissionDeniedError("Pages of this origin may not call MCP. Add it to DYNMODEL_CORS_ORIGINS.")
