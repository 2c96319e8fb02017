"""The base of every viewset. It ignores the `REST_FRAMEWORK` setting, which belongs to the host project."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rest_framework.authentication import SessionAuthentication
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle
from rest_framework.viewsets import ViewSet

from dynmodel.http.bodies import JsonParser, JsonRenderer
from dynmodel.http.errors import handle_exception
from dynmodel.http.gate import CanManageModel, TokenAuthentication, require_scope
from dynmodel.http.throttling import configured_throttles


class _AlwaysJson(DefaultContentNegotiation):
    """Leaves `?format=` free to be an attribute, and `Accept: text/event-stream` free to get a JSON refusal."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return JsonRenderer(), JsonRenderer.media_type


class GatedViewSet(ViewSet):
    authentication_classes = (TokenAuthentication, SessionAuthentication)
    permission_classes: Sequence[Any] = (CanManageModel,)
    parser_classes: Sequence[Any] = (JsonParser,)
    renderer_classes = (JsonRenderer,)
    content_negotiation_class = _AlwaysJson
    throttle_classes = ()
    versioning_class = None
    #: Set it only if all that the view reads and writes goes through `Access`. It lets in tokens for some entities.
    checks_entities = False
    #: The actions that change nothing although their method is POST. A read-only token may call them.
    reading_actions: Sequence[str] = ()

    def check_permissions(self, request: Request) -> None:
        # Not one of `permission_classes`, which a subclass replaces.
        require_scope(request, self)
        super().check_permissions(request)

    def get_throttles(self) -> list[BaseThrottle]:
        return configured_throttles()

    def get_exception_handler(self) -> Callable[..., Any]:
        return handle_exception
