import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dynmodel.project.settings")
_http = get_asgi_application()

# These import models, so they must wait until Django is set up.
from channels.auth import AuthMiddlewareStack  # noqa: E402
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from django.urls import re_path  # noqa: E402

from agent.api.routing import websocket_urlpatterns  # noqa: E402
from dynmodel.http.websockets import NoSuchStream  # noqa: E402

__all__ = ["application"]

application = ProtocolTypeRouter(
    {
        "http": _http,
        "websocket": AuthMiddlewareStack(URLRouter([*websocket_urlpatterns, re_path("", NoSuchStream.as_asgi())])),
    }
)
