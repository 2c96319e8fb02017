from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TokensConfig(AppConfig):
    """Knox, under a heading that means something to an administrator."""

    name = "knox"
    verbose_name = _("REST API")

    def ready(self) -> None:
        options = self.get_model("AuthToken")._meta
        options.verbose_name, options.verbose_name_plural = _("API token"), _("API tokens")
