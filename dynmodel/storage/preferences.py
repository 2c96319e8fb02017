"""What each user has chosen for their own screens."""

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _


class UserPreferences(models.Model):
    """A user who has chosen nothing has no row."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, primary_key=True, on_delete=models.CASCADE, related_name="+")
    #: An IANA name. Empty follows the installation's zone.
    time_zone = models.TextField(blank=True)

    class Meta:
        default_permissions = ()
        verbose_name = verbose_name_plural = _("preferences")

    def __str__(self) -> str:
        return f"Preferences of user {self.pk}"
