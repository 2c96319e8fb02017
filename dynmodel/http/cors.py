"""Lets pages at DYNMODEL_CORS_ORIGINS call the API and MCP, with a token and never with the cookie."""

from corsheaders import middleware
from corsheaders.defaults import default_methods
from django.http import HttpRequest, HttpResponseBase
from django.utils.cache import patch_vary_headers

from dynmodel.conf import get_settings
from dynmodel.http.routes import API_PATH, mount_point

__all__ = ["CorsMiddleware"]

_MCP_HEADERS = ("Mcp-Protocol-Version", "Mcp-Session-Id", "Mcp-Method", "Mcp-Name")
_ALLOWED = ("Authorization", "Content-Type", "Cache-Control", "If-Match", "Idempotency-Key", "Last-Event-ID")
_EXPOSED = ("ETag", "Change-Set", "Idempotent-Replayed", "Retry-After", "Content-Disposition", "WWW-Authenticate")
_PREFLIGHT_SECONDS = 600


def cors_headers(path: str, origin: str) -> dict[str, str]:
    """For any answer to this path. There are none unless the path is ours and the origin is listed."""
    if origin not in get_settings().cors_origins or not _is_ours(path):
        return {}
    return {"Access-Control-Allow-Origin": origin, "Access-Control-Expose-Headers": ", ".join(_EXPOSED)}


def _is_ours(path: str) -> bool:
    root = f"/{mount_point()}"
    return path.startswith(root + API_PATH) or path.removesuffix("/") == f"{root}mcp"


class CorsMiddleware(middleware.CorsMiddleware):
    """Put it first in MIDDLEWARE. It leaves other origins and other paths to the project's own CORS, if it has any.

    The library takes its origins and headers from the `CORS_` settings. Those are the project's, so none is read.
    """

    def is_enabled(self, request: HttpRequest) -> bool:
        return bool(cors_headers(request.path_info, request.headers.get("Origin", "")))

    def add_response_headers(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if get_settings().cors_origins and _is_ours(request.path_info):
            patch_vary_headers(response, ["Origin"])
        headers = cors_headers(request.path_info, request.headers.get("Origin", ""))
        if headers:
            del response["Access-Control-Allow-Credentials"]
        if headers and request.method == "OPTIONS":
            headers["Access-Control-Allow-Headers"] = ", ".join((*_ALLOWED, *_MCP_HEADERS))
            headers["Access-Control-Allow-Methods"] = ", ".join(default_methods)
            headers["Access-Control-Max-Age"] = str(_PREFLIGHT_SECONDS)
        for name, value in headers.items():
            response[name] = value
        return response
