"""Neither table holds a record's values. Those stay with the firing, where pruning and erasure reach them."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from dynmodel.records.automations.models import Firing, OutsideStep


class Delivery(models.Model):
    """One outside step of a firing. It is inserted with that, so ids ascend in the order of a record's writes."""

    class Status(models.TextChoices):
        WAITING = "WAITING", _("Waiting")
        SENDING = "SENDING", _("Sending")
        DELIVERED = "DELIVERED", _("Delivered")
        FAILED = "FAILED", _("Failed")
        #: It came with a backup, and may have been sent since that was made.
        HELD = "HELD", _("Held back")
        #: It had no recipient, or a person gave it up.
        SKIPPED = "SKIPPED", _("Not sent")

    #: These hold up the record's later deliveries to the same receiver.
    OPEN = (Status.WAITING, Status.SENDING)
    SETTLED = (Status.DELIVERED, Status.SKIPPED)

    firing = models.ForeignKey(Firing, on_delete=models.CASCADE, related_name="deliveries")
    #: That of its step in the firing.
    position = models.PositiveIntegerField()
    #: `webhook:NAME`, `agent:NAME` or `email:`.
    receiver = models.TextField()
    #: The firing's entity and record, so that one index tells whose turn it is.
    record = models.TextField()
    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING)
    #: Since when it has been tried, and how often. Both start afresh when a person sends it again.
    queued_at = models.DateTimeField()
    tries = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField()
    #: The run that is making an attempt. No other may send it or record an outcome.
    run_id = models.UUIDField(null=True)
    #: Counts what people have done with it, so that a form acts only on the state that it showed.
    revision = models.PositiveIntegerField(default=0)
    #: All attempts, and the latest entries as `{at, text}`.
    attempts = models.PositiveIntegerField(default=0)
    log = models.JSONField(default=list)
    #: The `TokenScope`, as JSON, that limited the firing's actor. It binds the agent too.
    actor_scope = models.JSONField(null=True)
    #: For an agent: the id that its run has or will have, and how many such runs have led to it, itself included.
    agent_run_id = models.UUIDField(null=True, db_index=True)
    depth = models.PositiveIntegerField(default=1)

    class Meta:
        default_permissions = ()
        ordering = ["id"]
        indexes = [
            models.Index(fields=["status", "receiver", "due_at", "id"], name="dynmodel_delivery_due"),
            models.Index(fields=["record", "receiver", "status", "id"], name="dynmodel_delivery_turn"),
        ]

    def __str__(self) -> str:
        return f"Delivery {self.pk} to {self.receiver}"

    @property
    def step(self) -> OutsideStep:
        return next(each for each in self.firing.steps if each["position"] == self.position)  # type: ignore[no-any-return]


class Schedule(models.Model):
    """How far the clock has got for one automation with `trigger: schedule`."""

    #: The entity's uid.
    entity = models.TextField()
    automation = models.TextField()
    cron = models.TextField()
    #: No time up to this one is started any more.
    done_until = models.DateTimeField()
    #: The run that is firing it. No other may.
    run_id = models.UUIDField(null=True)
    #: Whether the latest run ended before it had been through all records.
    has_failed = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["entity", "automation"], name="dynmodel_schedule_name")]

    def __str__(self) -> str:
        return f"Schedule {self.automation}"


class AutomationFiring(Firing):
    """Gives the firings a place in the admin's menu."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = _("automation firing")
        verbose_name_plural = _("automation firings")
