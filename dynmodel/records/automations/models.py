"""The record of each time that an automation has run. It is also the hand-over of its outside steps.

A firing is inserted in the transaction of the write that caused it. So a refused write or a dry run leaves none, and a
crash after the commit loses none. `when` and an email's formulas have been judged by then, and need no second look.

Whatever delivers webhooks, emails and agent runs works like this:

1. It listens to `dynmodel.signals.firings_stored`, which is sent inside that transaction. Ids ascend in the order of
   one record's firings.
2. It carries out `steps`. `firings.step_id` gives each an id that never changes, and `firings.change_of` gives the
   record's values before and after.
3. It calls `firings.finish` once every step has been delivered, or given up by a person.

`retention` prunes, erases and purges firings together with the log, so a firing may vanish or lose values at any time.
"""

from typing import Literal, NotRequired, TypedDict
from uuid import uuid4

from django.db import models


class OutsideStep(TypedDict):
    #: Its place under `do`, from 0.
    position: int
    kind: Literal["webhook", "email", "agent"]
    #: Of the webhook or the agent.
    name: NotRequired[str]
    #: An email's texts, which are users' input. `to` is None if its formula gave nothing.
    #: The key is gone once the texts are no longer kept.
    message: NotRequired[dict[Literal["to", "subject", "body"], str | None]]


class Firing(models.Model):
    #: The same on every retry, and on no other installation.
    uuid = models.UUIDField(unique=True, default=uuid4)
    change_set = models.UUIDField(db_index=True)
    occurred_at = models.DateTimeField()
    #: The username at the time, and the user's key as text. Both are null for a command or a schedule.
    actor = models.TextField(null=True)  # noqa: DJ001
    actor_key = models.TextField(null=True)  # noqa: DJ001
    #: The number of the model's version, whose document has the automation as it ran.
    version = models.PositiveIntegerField()
    #: The entity's uid.
    entity = models.TextField()
    record_id = models.BigIntegerField()
    automation = models.TextField()
    trigger = models.TextField()
    #: For a schedule: the time for which it ran.
    tick = models.DateTimeField(null=True)
    #: The record's changes in the log, from the one that set it off to the last of its own steps. There may be none.
    sequences = models.JSONField(default=list)
    #: `{before, after, shape_set}` as in the log, only where the log would not keep them until they are delivered.
    #: For a webhook that no change of the record has set off, `record` has all its values after the steps.
    copied_values = models.JSONField(null=True)
    #: A list of `OutsideStep`.
    steps = models.JSONField(default=list)
    #: What the copied values and the emails were made from: the uids of entities and attributes, and records as
    #: `entity uid:id` or `entity uid:*`, each between spaces. Empty if it holds no values.
    origins = models.TextField(default="")
    #: Why a schedule's steps were refused for this record. None of them has then happened.
    refusal = models.TextField(default="")
    #: Whether outside steps are still to be delivered.
    is_pending = models.BooleanField()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["entity", "record_id", "id"], name="dynmodel_firing_record"),
            models.Index(fields=["id"], condition=models.Q(is_pending=True), name="dynmodel_firing_pending"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["entity", "automation", "tick", "record_id"],
                condition=models.Q(tick__isnull=False),
                name="dynmodel_firing_once_per_tick",
            )
        ]

    def __str__(self) -> str:
        return f"Firing {self.uuid}"

    @property
    def sequence(self) -> int | None:
        """That of the change which set it off. For a button or a schedule, that of its first `set`, if any."""
        return self.sequences[0] if self.sequences else None
