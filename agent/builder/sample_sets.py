"""Keeps a draft's sample records for the publish that a person may make. No record is written here."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from dynmodel.schema import Document
from dynmodel.schema.sample_records.marker import samples_named
from dynmodel.schema.sample_records.tables import SampleTable, count_records, uids_used
from dynmodel.storage.models import SampleSet, WorkingCopy

KEEP_DAYS = 30


def keep(run_id: UUID, tables: Sequence[SampleTable], document: Document) -> None:
    """`document` has all its uids."""
    kept = {"tables": [each.as_json() for each in tables], "uids": uids_used(tables, document)}
    SampleSet.objects.update_or_create(id=run_id, defaults={**kept, "count": count_records(tables)})


def sweep() -> None:
    """Deletes the old ones that no working copy names."""
    texts = WorkingCopy.objects.values_list("candidate_yaml", flat=True).iterator(chunk_size=20)
    old = timezone.now() - timedelta(days=KEEP_DAYS)
    unused = SampleSet.objects.filter(created_date__lt=old).exclude(added_date__gte=old)
    unused.exclude(id__in=set(filter(None, map(samples_named, texts)))).delete()
