from django.db import models


class IdempotencyKey(models.Model):
    """A request that has been carried out, and its answer. It is written in the transaction of the request's work."""

    #: A digest of the user and their key.
    id = models.CharField(primary_key=True, max_length=64)
    #: A digest of the request. It is keyed with the key, which is not stored, so it gives no value away.
    request = models.CharField(max_length=64)
    created_at = models.DateTimeField(db_index=True)
    status = models.PositiveSmallIntegerField(null=True)
    change_set = models.UUIDField(null=True)
    #: The uid of the entity that the request was about.
    entity = models.TextField(null=True)  # noqa: DJ001
    #: The parts of the answer that hold no value of a record. It is JSON text, since `jsonb` would reorder the keys.
    outline = models.TextField(default="null")
    #: The other parts. Null where history keeps no values, and after an erasure or a purge.
    values = models.TextField(null=True)  # noqa: DJ001

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Idempotency key {self.pk}"
