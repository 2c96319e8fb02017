"""System checks: what the builder needs of a project, beyond `dynmodel.checks`."""

from contextlib import suppress
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.utils.module_loading import import_string

from dynmodel import asgi
from dynmodel.conf import is_standalone


def check_editor(**kwargs: Any) -> list[checks.CheckMessage]:
    if apps.is_installed("django_ace"):
        return []
    message = "The builder needs the app 'django_ace' for its YAML editor."
    return [checks.Error(message, hint="Add it to INSTALLED_APPS.", id="dynmodel_agent.E001")]


def check_websockets(**kwargs: Any) -> list[checks.CheckMessage]:
    if is_standalone():
        return []
    name = getattr(settings, "ASGI_APPLICATION", None) or ""
    with suppress(ImportError):
        import_string(name)
        if asgi.is_in_use:
            return []
    hint = "Set ASGI_APPLICATION, and wrap that application in dynmodel.asgi.with_websockets()."
    return [checks.Warning("The builder's chat has no websocket routes.", hint=hint, id="dynmodel_agent.W001")]


def check_channel_layer(**kwargs: Any) -> list[checks.CheckMessage]:
    if "default" in getattr(settings, "CHANNEL_LAYERS", {}):
        return []
    message = "With no channel layer, a run's events arrive up to two seconds late."
    hint = "Set CHANNEL_LAYERS, with channels_redis.pubsub.RedisPubSubChannelLayer if there are several processes."
    return [checks.Warning(message, hint=hint, id="dynmodel_agent.W002")]
