from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class HistoryConfig(AppConfig):
    name = "history"
    label = "dynmodel_history"
    verbose_name = _("Builder history")
    default_auto_field = "django.db.models.BigAutoField"
