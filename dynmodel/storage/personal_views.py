"""The views of a list that users have saved for themselves."""

from django.conf import settings
from django.db import models

MAX_LABEL_LENGTH = 80


class PersonalView(models.Model):
    """A way to look at an entity's list, which one user has saved."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="+")
    #: Its uid.
    entity = models.TextField()
    label = models.CharField(max_length=MAX_LABEL_LENGTH)
    #: The version whose names `choices` uses. No publish rewrites it: renames are followed when it is opened.
    version_id = models.UUIDField()
    #: `where`, `columns`, `ordering` and `group_by` as in the document's saved views, and `search`.
    choices = models.JSONField()
    #: Whether the builder offers it to those who manage the model.
    is_proposed = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "entity", "label"], name="dynmodel_one_view_label")]

    def __str__(self) -> str:
        return self.label
