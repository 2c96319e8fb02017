from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TokensConfig(AppConfig):
    """Knox, under a heading that means something to an administrator."""

    name = "knox"
    verbose_name = _("REST API")
