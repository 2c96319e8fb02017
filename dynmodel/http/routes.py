"""Gathers the routes of our apps, and makes them behave alike in any project."""

from collections.abc import Callable, Iterable
from functools import wraps
from importlib import import_module
from typing import Any

from django.apps import apps
from django.db.transaction import non_atomic_requests
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, URLResolver, get_script_prefix, reverse, reverse_lazy

from dynmodel.http.errors import error_response
from dynmodel.http.middleware import find_flaw

API_PATH = "api/v1/"


def modules_of_apps(kind: str) -> list[Any]:
    """The URL modules that installed apps name in `AppConfig.dynmodel_urls`, so that none is imported from here."""
    named = (getattr(config, "dynmodel_urls", {}).get(kind) for config in apps.get_app_configs())
    return [import_module(name) for name in named if name]


def mount_point() -> str:
    """The prefix under which the project has included `dynmodel.urls`. Raises NoReverseMatch."""
    return reverse("dynmodel-api:model").removeprefix(get_script_prefix()).removesuffix(f"{API_PATH}model/")


def own_routes(patterns: Iterable[URLPattern | URLResolver]) -> list[Any]:
    """The same routes, exempt from ATOMIC_REQUESTS, and refusing the requests that no view of ours can read."""
    return [
        URLResolver(each.pattern, own_routes(each.url_patterns), each.default_kwargs, each.app_name, each.namespace)
        if isinstance(each, URLResolver)
        else URLPattern(each.pattern, _own_view(each.callback), each.default_args, each.name)
        for each in patterns
    ]


def _own_view(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    # Our views open their own transactions. A publish must be the outermost one, and a broken read is run again.
    @non_atomic_requests
    @wraps(view)
    def call(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        flaw = find_flaw(request)
        return error_response(flaw) if flaw else view(request, *args, **kwargs)

    # Where a project's LoginRequiredMiddleware sends a stranger.
    vars(call).setdefault("login_url", reverse_lazy("admin:login"))
    return call
