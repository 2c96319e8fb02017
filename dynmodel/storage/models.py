import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dynmodel.schema import Document, write_yaml
from dynmodel.schema.sample_records.marker import samples_named
from dynmodel.schema.sample_records.tables import SampleTable, follow_edits


class Version(models.Model):
    """One published document. It never changes."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    number = models.PositiveIntegerField(_("number"), unique=True)
    created_date = models.DateTimeField(_("published"), default=timezone.now)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+")
    #: Outlives the author's account.
    author_name = models.TextField(_("author"), blank=True)
    document = models.JSONField()
    changes = models.JSONField()
    #: The number of the earlier version that this one restores.
    restores = models.PositiveIntegerField(_("restores"), null=True)

    class Meta:
        ordering = ["-number"]
        default_permissions = ()
        permissions = [("manage_model", "Can use the builder and publish the model")]
        verbose_name = _("version")
        verbose_name_plural = _("versions")

    def __str__(self) -> str:
        return f"Version {self.number}"

    def read(self) -> Document:
        return Document.model_validate(self.document)

    @property
    def content(self) -> str:
        return write_yaml(self.read())


class ActiveModel(models.Model):
    """The one row that says which version is live and where its data is. It changes together with the tables."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    version = models.ForeignKey(Version, on_delete=models.PROTECT, related_name="+")
    catalogue = models.JSONField()
    #: New with every change to this row. A process compares it to learn that its classes are out of date.
    stamp = models.UUIDField()

    class Meta:
        default_permissions = ()
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="dynmodel_one_active_model")]

    def __str__(self) -> str:
        return f"Active model {self.stamp}"


class Counter(models.Model):
    """The last number that `next_number` gave for one attribute and one set of arguments. No publish resets it."""

    #: The attribute's uid, and a digest of the arguments.
    attribute = models.TextField()
    key = models.CharField(max_length=64)
    last = models.BigIntegerField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["attribute", "key"], name="dynmodel_one_counter")]

    def __str__(self) -> str:
        return f"Counter of {self.attribute}"


class FilledRecord(models.Model):
    """What a publish made one record from. It outlives the record, so that a deleted one is not made again."""

    #: The entity's uid.
    entity = models.TextField()
    #: The key of a source record or link, or the digest of a name.
    source = models.TextField()
    record_id = models.BigIntegerField()
    #: By attribute uid: digests of the fill's results, and of the values that the record got. Empty once erased.
    given = models.JSONField(default=dict)
    stored = models.JSONField(default=dict)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["entity", "source"], name="dynmodel_one_filled_record")]

    def __str__(self) -> str:
        return f"Filled record {self.record_id} of {self.entity}"


class WorkingCopy(models.Model):
    """A user's unpublished editor text, valid or not."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, primary_key=True, on_delete=models.CASCADE, related_name="+")
    baseline_version_id = models.UUIDField(null=True)
    candidate_yaml = models.TextField(blank=True)
    modified_date = models.DateTimeField(auto_now=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Working copy of user {self.pk}"


class WaitingImport(models.Model):
    """An upload that was added to a user's working copy. It outlives the files, so that their loss can be reported."""

    #: That of the upload's folder.
    id = models.UUIDField(primary_key=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="+")
    entity_uids = models.JSONField()
    created_date = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Waiting import {self.pk}"


class SampleSet(models.Model):
    """Sample records that the builder has drafted. They are added by the first publish of a text that names them."""

    #: That of the run that drafted them.
    id = models.UUIDField(primary_key=True)
    #: `SampleTable`s, and the uids of what they name. Both are emptied as the records are added.
    tables = models.JSONField()
    uids = models.JSONField()
    count = models.PositiveIntegerField()
    created_date = models.DateTimeField(default=timezone.now)
    #: The rest is set as the records are added. `version` is the number of the one that was live afterwards.
    change_set = models.UUIDField(null=True)
    added_date = models.DateTimeField(null=True)
    version = models.PositiveIntegerField(null=True)
    came_with_version = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Sample set {self.pk}"

    @classmethod
    def named_in(cls, text: str) -> "SampleSet | None":
        return cls.objects.filter(id=named).first() if (named := samples_named(text)) else None

    def tables_in(self, document: Document) -> tuple[SampleTable, ...]:
        """In that document's names. There are none once the records have been added."""
        return follow_edits([SampleTable.model_validate(each) for each in self.tables], self.uids, document)
