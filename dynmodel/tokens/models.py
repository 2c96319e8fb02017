from django.db import models
from django.utils.translation import gettext_lazy as _


class TokenDetails(models.Model):
    """What Knox's row of a token has no column for. A token that Knox or release 0.1.0 made has none."""

    #: The key of Knox's row. It is no foreign key, since a project may swap that model for its own.
    digest = models.CharField(primary_key=True, max_length=128)
    name = models.TextField(blank=True)
    #: A `TokenScope` as JSON.
    scope = models.JSONField()

    class Meta:
        default_permissions = ()
        verbose_name = verbose_name_plural = _("token details")

    def __str__(self) -> str:
        return self.name
