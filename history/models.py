import uuid
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from history.results import Role

__all__ = ["Conversation", "HistoryRecord", "Message"]


class Conversation(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    title = models.CharField(_("title"), max_length=120)
    created_date = models.DateTimeField(_("created"), default=timezone.now)
    last_modified_date = models.DateTimeField(_("last modified"), default=timezone.now)
    model_names = models.JSONField(_("language models"), default=list, blank=True)
    #: No list shows such a conversation, and it is deleted when its runs have been.
    in_experiment = models.BooleanField(default=False, db_default=False, editable=False)

    class Meta:
        ordering = ["-last_modified_date", "-id"]
        indexes = [models.Index(fields=["-last_modified_date", "-id"], name="dynmodel_conversation_recent")]
        default_permissions = ()
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")

    def __str__(self) -> str:
        return self.title


class Message(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    conversation = models.ForeignKey(Conversation, on_delete=models.CASCADE, related_name="messages", db_index=False)
    #: No foreign key: a run is temporary, and its messages are not.
    run_id = models.UUIDField(null=True, blank=True, db_index=True)
    role = models.CharField(_("role"), max_length=16, choices=[(role.value, role.value.title()) for role in Role])
    content = models.TextField(_("content"))
    created_date = models.DateTimeField(_("created"), default=timezone.now)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+")
    #: Outlives the actor's account.
    actor_name = models.TextField(_("actor"), blank=True)
    outcome = models.CharField(_("outcome"), max_length=32, blank=True)

    class Meta:
        ordering = ["created_date", "id"]
        indexes = [models.Index(fields=["conversation", "created_date", "id"], name="dynmodel_message_order")]
        default_permissions = ()
        verbose_name = _("message")
        verbose_name_plural = _("messages")

    def __str__(self) -> str:
        return Truncator(self.content).chars(80)


class HistoryRecord(models.Model):
    """One thing that happened in a run. Records are only ever added."""

    conversation = models.ForeignKey(Conversation, on_delete=models.CASCADE, related_name="records")
    run_id = models.UUIDField()
    sequence = models.PositiveIntegerField(_("sequence"))
    occurred_at = models.DateTimeField(_("occurred"), default=timezone.now)
    type = models.CharField(_("type"), max_length=64)
    payload = models.JSONField(_("payload"), default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run_id", "sequence"], name="dynmodel_history_sequence")]
        default_permissions = ()
        verbose_name = _("history record")
        verbose_name_plural = _("history records")

    def __str__(self) -> str:
        return f"{self.sequence}. {self.type}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A history record cannot be changed.")
        super().save(*args, **kwargs)
