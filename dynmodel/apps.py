from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class DynmodelConfig(AppConfig):
    name = "dynmodel"
    verbose_name = _("Data model")
    default_auto_field = "django.db.models.BigAutoField"
