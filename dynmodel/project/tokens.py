from typing import Any

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TokensConfig(AppConfig):
    """Knox, under a heading that means something to an administrator."""

    name = "knox"
    verbose_name = _("REST API")

    def ready(self) -> None:
        model: Any = self.get_model("AuthToken")
        # The page that deletes a user lists their tokens, and Knox would name each by its whole hash.
        model.__str__ = lambda token: f"{token.token_key[:8]}…"
        options = model._meta
        options.verbose_name, options.verbose_name_plural = _("API token"), _("API tokens")
