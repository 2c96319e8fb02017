"""What an automation's outside steps can reach in this installation: webhooks, agents and a mail server."""

from dataclasses import dataclass
from typing import Any

import django
from django.apps import apps
from django.conf import settings

from dynmodel.conf import get_settings, is_standalone

_SMTP_BACKEND = "django.core.mail.backends.smtp.EmailBackend"


@dataclass(frozen=True)
class Receivers:
    webhooks: frozenset[str]
    #: Those that an `agent` step may start.
    agents: frozenset[str]
    has_mail_server: bool
    #: False without the app `agent`. No outside step is then carried out.
    can_deliver: bool


def receivers() -> Receivers:
    """As this process knows them. An app names its agents with `AppConfig.dynmodel_agents`, so none is imported."""
    sources = [config.dynmodel_agents for config in apps.get_app_configs() if hasattr(config, "dynmodel_agents")]
    agents = frozenset(name for source in sources for name in source())
    return Receivers(frozenset(get_settings().webhooks), agents, has_mail_server(), can_deliver=bool(sources))


def has_mail_server() -> bool:
    """Django's default, a server on this machine, counts only if the project has named it."""
    project: Any = settings
    if django.VERSION >= (6, 1) and hasattr(settings, "MAILERS"):
        is_named = "default" in settings.MAILERS
        backend = settings.MAILERS.get("default", {}).get("BACKEND", _SMTP_BACKEND)
    else:
        is_named = any(map(project.is_overridden, ("EMAIL_BACKEND", "EMAIL_HOST", "EMAIL_PORT")))
        backend = settings.EMAIL_BACKEND if project.is_overridden("EMAIL_BACKEND") else _SMTP_BACKEND
    if is_standalone() and backend.startswith("django.core.mail."):
        return get_settings().email_url is not None
    return is_named
