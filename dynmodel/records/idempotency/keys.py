"""Takes, expires and empties the keys."""

from datetime import datetime, timedelta
from hashlib import sha256
from hmac import digest
from typing import Any

from django.db import connection
from django.utils import timezone

from dynmodel.errors import ConflictError, InvalidArgumentError
from dynmodel.records.idempotency.models import IdempotencyKey
from dynmodel.records.tables import batched
from dynmodel.schema.document import Document

KEY_LIFETIME_HOURS = 24
MAX_KEY_LENGTH = 255


def claim_key(user: Any, key: str, request: bytes) -> tuple[IdempotencyKey, bool]:
    """The key's row, and whether it is new. Call it in the transaction of the work, before that has locked any row.

    While another transaction has the key, this waits for it to end. Raises ConflictError if it was for another request.
    """
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        problem = f"Expected 1 to {MAX_KEY_LENGTH} characters, such as a random UUID."
        raise InvalidArgumentError.for_fields({"Idempotency-Key": [problem]})
    secret = f"{user.pk}\n{key}".encode(errors="backslashreplace")
    name, fingerprint = sha256(secret).hexdigest(), digest(secret, request, "sha256").hex()
    IdempotencyKey.objects.filter(id=name, created_at__lt=_oldest_valid()).delete()
    row, is_new = IdempotencyKey.objects.get_or_create(
        id=name, defaults={"request": fingerprint, "created_at": timezone.now()}
    )
    if row.request != fingerprint:
        raise ConflictError(
            "This Idempotency-Key was used for another request, so nothing was done. Give each request a key of its "
            "own, and repeat a key only with the same method, address and body."
        )
    return row, is_new


def forget_values() -> None:
    """For an erasure or a purge, before it locks any record. A formula may quote any record, so every answer loses its
    values. The keys stay, and still keep their requests from being carried out twice.
    """
    if connection.vendor == "postgresql":
        # Waits for the answers that are on their way in, and holds off new ones, which could still read those values.
        with connection.cursor() as cursor:
            cursor.execute(f"LOCK TABLE {IdempotencyKey._meta.db_table} IN SHARE ROW EXCLUSIVE MODE")
    IdempotencyKey.objects.filter(values__isnull=False).update(values=None)


def prune_keys(document: Document) -> None:
    """Deletes those that have expired, and empties those of entities whose history has stopped keeping values."""
    expired = IdempotencyKey.objects.filter(created_at__lt=_oldest_valid())
    for batch in batched(list(expired.values_list("id", flat=True))):
        expired.filter(id__in=batch).delete()
    unkept = [entity.uid for entity in document.entities if not entity.history.keep_days]
    IdempotencyKey.objects.filter(entity__in=unkept, values__isnull=False).update(values=None)


def _oldest_valid() -> datetime:
    return timezone.now() - timedelta(hours=KEY_LIFETIME_HOURS)
