"""Adds the sample records that a text names, in the transaction of its publish."""

from typing import Any

from django.utils import timezone

from dynmodel.records.sample_records import SampleRefusedError, add_samples
from dynmodel.review.sample_records.checks import sample_findings
from dynmodel.review.sample_records.preview import AddedSamples
from dynmodel.schema import ModelInvalidError
from dynmodel.schema.sample_records.reading import read_samples
from dynmodel.storage.models import SampleSet
from dynmodel.storage.state import ModelState


def add_waiting_samples(text: str, author: Any, before: ModelState, after: ModelState) -> AddedSamples | None:
    """Under the publish's lock, so that only the first publish adds them. A later one is told what that one did.

    Raises ModelInvalidError or PermissionDeniedError.
    """
    if (found := SampleSet.named_in(text)) is None:
        return None
    if found.change_set is None:
        samples = read_samples(found.tables_in(after.document), after.document)
        if samples.problems:
            raise ModelInvalidError(sample_findings(samples.problems))
        if not samples.records:
            return None
        try:
            found.change_set = add_samples(samples.records, author, before, after)
        except SampleRefusedError as error:
            way_out = "Leave the sample records out, or ask for others."
            raise ModelInvalidError(sample_findings([f"{error.message} {way_out}"])) from None
        found.tables, found.uids, found.count = [], {}, len(samples.records)
        found.added_date, found.version = timezone.now(), after.number
        found.came_with_version = after.number != before.number
        found.save()
    return AddedSamples(change_set=found.change_set, count=found.count)
