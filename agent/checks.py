"""System checks: what the builder and the automations need of a project, beyond `dynmodel.checks`."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.conf import global_settings, settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from agent.builder.planners.language_model.packages import missing_requirement
from dynmodel import asgi
from dynmodel.conf import get_settings, is_standalone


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


def check_mail(**kwargs: Any) -> list[checks.CheckMessage]:
    # `dynmodel.checks` reports settings that cannot be read.
    with suppress(ImproperlyConfigured):
        sender = get_settings().email_from or settings.DEFAULT_FROM_EMAIL
        if is_standalone() and get_settings().email_url and sender == global_settings.DEFAULT_FROM_EMAIL:
            message = f"Emails would come from {sender}, which most mail servers refuse."
            return [checks.Warning(message, hint="Set DYNMODEL_EMAIL_FROM.", id="dynmodel_agent.W003")]
    return []


def check_language_model(**kwargs: Any) -> list[checks.CheckMessage]:
    with suppress(ImproperlyConfigured):
        config = get_settings()
        if config.llm and not config.llm_base_url and (requirement := missing_requirement(config.llm)):
            message = f"The chat cannot use {config.llm}, because its provider's package is not installed."
            return [checks.Warning(message, hint=f'Run: pip install "{requirement}"', id="dynmodel_agent.W005")]
    return []


def check_transport(**kwargs: Any) -> list[checks.CheckMessage]:
    addresses = {}
    with suppress(ImproperlyConfigured):
        addresses = {f"The webhook {name!r}": each.url for name, each in get_settings().webhooks.items()}
        if is_standalone() and (mail := get_settings().email_url):
            addresses["EMAIL_URL"] = mail
    hint = "Use https:// for a webhook, and smtp+tls:// or smtp+ssl:// for mail."
    return [
        checks.Warning(f"{name} sends records to another machine unencrypted.", hint=hint, id="dynmodel_agent.W004")
        for name, url in addresses.items()
        if (address := urlsplit(url.get_secret_value())).scheme in ("http", "smtp")
        and address.hostname not in ("localhost", "127.0.0.1", "::1")
    ]
