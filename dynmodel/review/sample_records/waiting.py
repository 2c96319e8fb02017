"""The part of a review that is about the sample records which its text names."""

from dynmodel.review.sample_records.checks import check_samples
from dynmodel.review.sample_records.preview import AddedSamples, SamplesReview, preview
from dynmodel.schema import Document, Finding, Severity, validate
from dynmodel.schema.sample_records.marker import samples_named
from dynmodel.schema.sample_records.reading import read_samples
from dynmodel.schema.sample_records.tables import count_records
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.models import SampleSet

_GONE = Finding(
    id="SAMPLES_GONE",
    code="SAMPLES_GONE",
    severity=Severity.ADVICE,
    message="The sample records that this text names are no longer kept, so none will be added. Ask for new ones.",
)


def review_samples(text: str, document: Document, cells: Cells | None) -> tuple[SamplesReview | None, list[Finding]]:
    """`cells` is None if the document cannot be published as it is."""
    if (samples_id := samples_named(text)) is None:
        return None, []
    if (found := SampleSet.named_in(text)) is None:
        return SamplesReview(id=samples_id), [_GONE]
    if found.change_set:
        return SamplesReview(id=samples_id, added=AddedSamples(change_set=found.change_set, count=found.count)), []
    tables = found.tables_in(document)
    shown = SamplesReview(id=samples_id, count=count_records(tables))
    if cells is None and validate(document):
        return shown, []
    samples = read_samples(tables, document)
    return shown.model_copy(update={"tables": preview(samples, document)}), check_samples(samples, cells)
