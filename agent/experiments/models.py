"""A run that used records decides who may read what was copied from it, so such a copy keeps it from being pruned."""

import uuid

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agent.graph import RUN_MODEL
from agent.graph.encoding import ExactJSONField


class DatasetRow(models.Model):
    """Every change to its examples is made under this row's lock."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    agent = models.CharField(_("agent"), max_length=100)
    description = models.TextField(_("description"), blank=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        db_table = "dynmodel_agent_dataset"
        default_permissions = ()
        verbose_name = _("dataset")
        verbose_name_plural = _("datasets")

    def __str__(self) -> str:
        return self.name


class ExampleValues(models.Model):
    args = ExactJSONField(_("arguments"), default=list, blank=True)
    expected = ExactJSONField(_("expected"), blank=True, default=None)
    answers = ExactJSONField(_("answers"), default=list, blank=True)
    #: The top of the family of runs that these were taken from, if it used records.
    source = models.ForeignKey(RUN_MODEL, null=True, on_delete=models.PROTECT, related_name="+")

    class Meta:
        abstract = True


class ExampleRow(ExampleValues):
    dataset = models.ForeignKey(DatasetRow, on_delete=models.CASCADE, related_name="examples")
    name = models.CharField(_("name"), max_length=100)
    run_id = models.UUIDField(_("run"), null=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        db_table = "dynmodel_agent_example"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="dynmodel_example_name")]
        verbose_name = _("example")
        verbose_name_plural = _("examples")

    def __str__(self) -> str:
        return self.name


class ExperimentRow(models.Model):
    """A trial's status changes only under this row's lock. Whoever needs a run's lock too takes that one first."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    #: By name, since the experiment outlives it.
    dataset = models.CharField(_("dataset"), max_length=100)
    agent = models.CharField(_("agent"), max_length=100)
    description = models.TextField(_("description"), blank=True)
    variants = ExactJSONField(_("variants"), default=list)
    evaluators = ExactJSONField(_("evaluators"), default=list)
    parallelism = models.PositiveIntegerField(_("parallelism"))
    timeout = models.DurationField(_("time limit of a run"))
    #: On whose behalf its runs act, as a run stores that.
    user_key = models.TextField(null=True)  # noqa: DJ001
    user_scope = ExactJSONField(blank=True, default=None)
    cancelled = models.BooleanField(_("cancelled"), default=False)
    created_at = models.DateTimeField(_("started"), default=timezone.now, db_index=True)
    finished_at = models.DateTimeField(_("finished"), null=True)

    class Meta:
        db_table = "dynmodel_agent_experiment"
        default_permissions = ()
        verbose_name = _("experiment")
        verbose_name_plural = _("experiments")

    def __str__(self) -> str:
        return f"{self.dataset} {str(self.id)[:8]}"


class TrialRow(ExampleValues):
    """All of an experiment's are made as it starts, so no example can count twice. Each outlives its run."""

    experiment = models.ForeignKey(ExperimentRow, on_delete=models.CASCADE, related_name="trials", db_index=False)
    example = models.CharField(_("example"), max_length=100)
    variant = models.CharField(_("variant"), max_length=100)
    #: Of the example's values, to tell whether two experiments ran the same example.
    digest = models.CharField(max_length=64, blank=True)
    status = models.CharField(_("status"), max_length=16, default="PENDING")
    run_id = models.UUIDField(_("run"), null=True, unique=True)
    #: The same run, if it or its evaluators used records.
    private_run = models.ForeignKey(RUN_MODEL, null=True, on_delete=models.PROTECT, related_name="+")
    #: How many questions its run has asked.
    asked = models.PositiveIntegerField(default=0)
    output = ExactJSONField(_("output"), blank=True, default=None)
    error = models.TextField(_("error"), blank=True)
    error_code = models.CharField(max_length=64, blank=True)
    passed = models.BooleanField(_("passed"), null=True)
    score = models.FloatField(_("score"), null=True)
    verdicts = ExactJSONField(default=list)
    latency_millis = models.BigIntegerField(null=True)
    model_calls = models.PositiveIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    erased = models.BooleanField(default=False)

    class Meta:
        db_table = "dynmodel_agent_trial"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["experiment", "example", "variant"], name="dynmodel_trial_once")]
        indexes = [models.Index(fields=["experiment", "status", "id"], name="dynmodel_trial_next")]
        verbose_name = _("trial")
        verbose_name_plural = _("trials")

    def __str__(self) -> str:
        return f"{self.example} ({self.variant})"
