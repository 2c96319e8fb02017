import uuid

from django.db import models
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agent.evaluation.outcomes import Outcome
from agent.graph import RUN_MODEL
from agent.graph.encoding import ExactJSONField


class EvaluationRow(models.Model):
    """It is carried out by the run with the same id, and outlives both that run and the one that it judges."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    #: A digest of the evaluator, the run and the request's attributes. It makes starting idempotent.
    key = models.CharField(max_length=64, unique=True)
    evaluator = models.CharField(_("evaluator"), max_length=100)
    agent = models.CharField(_("agent"), max_length=100)
    run_id = models.UUIDField(_("run"), db_index=True)
    request_attributes = ExactJSONField(_("started with"), default=dict)
    #: While it is pending: the judged run, kept from being pruned, and the working state as a list of one.
    kept = models.ForeignKey(RUN_MODEL, null=True, on_delete=models.PROTECT, related_name="+")
    state = ExactJSONField(default=list)
    #: For one that an experiment started: that experiment, and while it is pending what the example expects.
    experiment_id = models.UUIDField(null=True, db_index=True)
    expected = ExactJSONField(blank=True, default=None)
    #: For a person's rating, which no run carries out: their username.
    rated_by = models.TextField(_("rated by"), null=True)  # noqa: DJ001
    outcome = models.CharField(
        _("outcome"),
        max_length=16,
        default=Outcome.PENDING.value,
        choices=[(each.value, each.value.title()) for each in Outcome],
    )
    passed = models.BooleanField(_("passed"), null=True)
    score = models.FloatField(_("score"), null=True)
    label = models.CharField(_("label"), max_length=100, null=True)  # noqa: DJ001
    explanation = models.TextField(_("explanation"), null=True)  # noqa: DJ001
    reason = models.TextField(_("reason"), null=True)  # noqa: DJ001
    attributes = ExactJSONField(_("attributes"), default=dict)
    created_at = models.DateTimeField(_("started"), default=timezone.now, db_index=True)
    finished_at = models.DateTimeField(_("finished"), null=True)

    class Meta:
        db_table = "dynmodel_agent_evaluation"
        default_permissions = ()
        verbose_name = _("evaluation")
        verbose_name_plural = _("evaluations")

    def __str__(self) -> str:
        return f"{self.judge}: {self.agent} {str(self.run_id)[:8]}"

    @property
    def judge(self) -> str:
        return self.evaluator if self.rated_by is None else _("Rated by %(name)s") % {"name": self.rated_by}


class ReviewRow(models.Model):
    evaluation = models.ForeignKey(EvaluationRow, on_delete=models.CASCADE, related_name="reviews")
    prompt = models.TextField(_("question"))
    options = ExactJSONField(default=list)
    asked_at = models.DateTimeField(_("asked"), default=timezone.now)
    expires_at = models.DateTimeField(_("expires"))
    is_open = models.BooleanField(_("open"), default=True)
    answer = models.TextField(_("answer"), null=True)  # noqa: DJ001
    author = models.TextField(_("answered by"), null=True)  # noqa: DJ001
    answered_at = models.DateTimeField(_("answered"), null=True)

    class Meta:
        db_table = "dynmodel_agent_review"
        default_permissions = ()
        ordering = ["id"]
        verbose_name = _("review")
        verbose_name_plural = _("review queue")

    def __str__(self) -> str:
        return Truncator(self.prompt).chars(80)
