"""A conversation's temporary work. It is deleted on close and on idle timeout; the history and the runs stay."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agent.graph import RUN_MODEL
from dynmodel.schema import Snapshot
from history.models import Conversation


class ConversationSession(models.Model):
    """Commands on a conversation take this row's lock first, so that of two racing ones exactly one wins."""

    conversation = models.OneToOneField(Conversation, primary_key=True, on_delete=models.CASCADE, related_name="+")
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Session of {self.pk}"


class BuilderRun(models.Model):
    """The builder's side of a graph run, under the same id."""

    id = models.UUIDField(primary_key=True, editable=False)
    #: The same id again. It keeps the run from being pruned while its session is open.
    run = models.OneToOneField(RUN_MODEL, on_delete=models.PROTECT, related_name="+")
    session = models.ForeignKey(ConversationSession, on_delete=models.CASCADE, related_name="runs", db_index=False)
    #: Counts the session's runs. Only the last can be active, and only its question can be answered.
    number = models.PositiveIntegerField()
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+")
    text = models.TextField()
    approval_mode = models.CharField(max_length=16)
    baseline_version_id = models.UUIDField(null=True)
    #: Null when the run starts from the published model.
    editor_yaml = models.TextField(null=True)  # noqa: DJ001
    #: The question that `text` answers, and the plan that was proposed before it and not carried out.
    context = models.JSONField(default=dict)
    document = models.JSONField(null=True)
    plan = models.JSONField(null=True)
    question = models.JSONField(null=True)
    candidate_yaml = models.TextField(blank=True)
    #: The text chunks since the last reset, joined.
    streamed_text = models.TextField(blank=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="dynmodel_builder_run_number")]

    def __str__(self) -> str:
        return f"Run {self.id}"

    @property
    def editor_snapshot(self) -> Snapshot | None:
        if self.editor_yaml is None:
            return None
        return Snapshot(baseline_version_id=self.baseline_version_id, candidate_yaml=self.editor_yaml)


class RunDocuments(models.Model):
    """What a run with a draft started from, and what it made, for its evaluators. It lasts as long as the run."""

    run = models.OneToOneField(RUN_MODEL, primary_key=True, on_delete=models.CASCADE, related_name="+")
    baseline_version_id = models.UUIDField(null=True)
    start = models.JSONField()
    draft_yaml = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Documents of run {self.pk}"


class Draft(models.Model):
    """The whole document that the session's last successful run made."""

    session = models.OneToOneField(ConversationSession, primary_key=True, on_delete=models.CASCADE, related_name="+")
    run_id = models.UUIDField(_("run"))
    baseline_version_id = models.UUIDField(_("baseline version"), null=True)
    candidate_yaml = models.TextField(_("document"))
    created_date = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        default_permissions = ()
        verbose_name = _("draft")
        verbose_name_plural = _("drafts")

    def __str__(self) -> str:
        return f"Draft of run {self.run_id}"
