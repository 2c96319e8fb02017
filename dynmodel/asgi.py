"""Adds our websockets to a project's ASGI application. It may be imported before Django is set up."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler

from dynmodel.http.disconnects import serve_http

__all__ = ["with_websockets"]

Application = Callable[[Any, Any, Any], Awaitable[None]]

#: For the system check, which cannot see through whatever else a project wraps around its application.
is_in_use = False


def with_websockets(application: Application) -> Application:
    """Answers at `ws/v1/`, under the same prefix as `dynmodel.urls`, and passes all else on to `application`.

    An HTTP request that the server cuts short still gives back its database connections.
    """
    global is_in_use
    is_in_use = True

    @cache
    def router() -> Any:
        from channels.routing import URLRouter
        from django.urls import path, re_path

        from dynmodel.http.routes import modules_of_apps, mount_point
        from dynmodel.http.websockets import NoSuchStream

        ours = [route for module in modules_of_apps("websocket") for route in module.urlpatterns]

        async def others(scope: dict[str, Any], receive: Any, send: Any) -> None:
            # A router of the project's own must start from the whole path. Django's handler raises for any websocket.
            scope = {key: value for key, value in scope.items() if key not in ("path_remaining", "url_route")}
            await (NoSuchStream.as_asgi() if isinstance(application, ASGIHandler) else application)(
                scope, receive, send
            )

        return URLRouter([path(mount_point(), URLRouter(ours)), re_path("", others)])  # type: ignore[arg-type]

    async def route(scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] == "http":
            await serve_http(application, scope, receive, send)
            return
        # In a thread, since the first call imports the project's URLconf.
        chosen = await sync_to_async(router, thread_sensitive=False)() if scope["type"] == "websocket" else application
        await chosen(scope, receive, send)

    return route
