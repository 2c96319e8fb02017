"""The change log's tables. `changelog` writes and reads them."""

from django.db import models
from django.utils.translation import gettext_lazy as _

#: The source of the changes that an automation's steps make.
AUTOMATION_SOURCE = "automation"
#: Starts the source of a node's changes.
AGENT_SOURCE = "agent:"


def agent_source(agent: str, run_id: object) -> str:
    return f"{AGENT_SOURCE}{agent}:{run_id}"


class ShapeSet(models.Model):
    """The types that an entity's stored attributes had for a while. Logged values are read by them."""

    entity = models.TextField()
    #: Not unique, since a writer would then wait for another's open transaction to add the same row.
    digest = models.CharField(max_length=64, db_index=True)
    #: A `Shape` under each attribute's uid, retired ones included.
    shapes = models.JSONField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Shape set {self.pk}"


class Change(models.Model):
    """What one write did to one record, or one bulk load to one entity. Its id is its sequence in the feed."""

    class Action(models.TextChoices):
        CREATE = "create"
        UPDATE = "update"
        DELETE = "delete"
        RESTORE = "restore"
        LOAD = "load"

    #: Shared by the changes of one action.
    change_set = models.UUIDField(db_index=True)
    occurred_at = models.DateTimeField()
    #: The username at the time, which outlives the account.
    actor = models.TextField(null=True)  # noqa: DJ001
    source = models.TextField()
    #: The number of the model's version.
    version = models.PositiveIntegerField()
    #: The entity's uid.
    entity = models.TextField()
    record_id = models.BigIntegerField(null=True)
    action = models.TextField(choices=Action)
    shape_set = models.ForeignKey(ShapeSet, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    #: By attribute uid. An update has the changed ones in both; the other actions leave out the empty ones.
    #: A load has `{"first": id, "last": id, "count": n}` in `after`.
    before = models.JSONField()
    after = models.JSONField()
    #: False if the entity's history keeps no values. The uids are then there, with null for each.
    has_values = models.BooleanField()
    #: Set for a cascade, an emptied reference or a removed link, which followed from deleting another record.
    is_side_effect = models.BooleanField()
    #: The change set that this change takes back.
    undoes = models.UUIDField(null=True)
    is_undone = models.BooleanField(db_default=False)

    class Meta:
        default_permissions = ()
        verbose_name = _("change")
        verbose_name_plural = _("changes")
        indexes = [
            models.Index(fields=["entity", "record_id", "id"], name="dynmodel_change_record"),
            models.Index(fields=["entity", "id"], name="dynmodel_change_entity"),
            models.Index(
                fields=["id"],
                condition=models.Q(action="delete", is_undone=False, has_values=True),
                name="dynmodel_change_trash",
            ),
        ]

    def __str__(self) -> str:
        return f"Change {self.pk}"


class PrunedChangeSet(models.Model):
    """A change set that pruning has taken some changes from, while others remain. An undo of it says so."""

    id = models.UUIDField(primary_key=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Pruned change set {self.pk}"
