"""Pruning, erasure and purge for firings, which lose their values when the log loses its own."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from itertools import product

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from dynmodel.records.automations.models import Firing
from dynmodel.records.automations.origins import ALL_RECORDS
from dynmodel.records.tables import BATCH_SIZE, batched
from dynmodel.schema.document import Entity, History

#: How long pruning spares a firing that is still to be delivered, however short its entity's history.
PENDING_DAYS = 7


def spell_origins(origins: Iterable[str]) -> str:
    """For `Firing.origins`."""
    text = " ".join(sorted(origins))
    return text and f" {text} "


def prune_firings(entity: Entity) -> None:
    now, days = timezone.now(), entity.history.keep_days
    is_settled = Q(is_pending=False) | Q(occurred_at__lt=now - timedelta(days=PENDING_DAYS))
    settled = Firing.objects.filter(is_settled, entity=entity.uid)
    expired = settled.filter(occurred_at__lt=now - timedelta(days=days or History().keep_days))
    while batch := list(expired.values_list("pk", flat=True)[:BATCH_SIZE]):
        Firing.objects.filter(pk__in=batch).delete()
    if not days:
        drop_values(settled)


def erase_firings(entity_uid: str, keys: Collection[int]) -> None:
    """Those of the records go, and so do the texts of other records' emails that have read them."""
    for batch in batched(keys):
        Firing.objects.filter(entity=entity_uid, record_id__in=batch).delete()
    erased = {f"{entity_uid}:{key}" for key in (*keys, ALL_RECORDS)}
    readers = Firing.objects.filter(origins__contains=f" {entity_uid}:").values_list("pk", "origins")
    for batch in batched([pk for pk, origins in readers.iterator() if not erased.isdisjoint(origins.split())]):
        _rewrite(Firing.objects.filter(pk__in=batch), ())


def purge_entities(entity_uids: Collection[str]) -> None:
    """Their firings go, and so do the texts of the emails that have read them."""
    Firing.objects.filter(entity__in=entity_uids).delete()
    for uid in entity_uids:
        _rewrite(Firing.objects.filter(origins__contains=f" {uid} "), ())


def purge_attribute(uid: str, before_version: int | None = None) -> None:
    """Takes out the attribute's values, or those from before a conversion, and the emails that were made from them."""
    firings = Firing.objects.filter(origins__contains=f" {uid} ")
    _rewrite(firings if before_version is None else firings.filter(version__lt=before_version), [uid])


def drop_values(firings: QuerySet[Firing]) -> None:
    _rewrite(firings.exclude(origins=""), None)


def _rewrite(firings: QuerySet[Firing], uids: Collection[str] | None) -> None:
    """Drops the emails' texts, and the copied values of these attributes, or with None of all."""
    for keys in batched(list(firings.values_list("pk", flat=True))):
        with transaction.atomic():
            batch = list(Firing.objects.filter(pk__in=keys).select_for_update().order_by("pk"))
            for firing in batch:
                for step in firing.steps:
                    step.pop("message", None)
                if uids is None or firing.copied_values is None:
                    firing.copied_values, firing.origins = None, ""
                    continue
                parts = [firing.copied_values.get(part, {}) for part in ("before", "after", "record")]
                for part, uid in product(parts, uids):
                    part.pop(uid, None)
                firing.origins = spell_origins({firing.entity}.union(*parts))
            Firing.objects.bulk_update(batch, ["steps", "copied_values", "origins"], batch_size=100)
