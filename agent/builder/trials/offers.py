"""Holds a plan's sample records, and an offer to undo, against what a case expects."""

from collections.abc import Iterator, Sequence

from agent.builder.service_types import UndoOffer
from agent.builder.trials.cases import ExpectedSamples, ExpectedUndo
from agent.builder.trials.expectations import has_any
from dynmodel.review.sample_records.preview import SamplePreview
from dynmodel.schema.names import counted


def unmet_by_samples(expected: Sequence[ExpectedSamples], found: Sequence[SamplePreview]) -> Iterator[str]:
    """That they are valid is the builder's own check."""
    if found and not expected:
        yield "Nobody asked for sample records."
    for wanted in expected:
        name, exact = "|".join(wanted.of), [each for each in found if each.entity == wanted.of[0]]
        table = next(iter(exact or [each for each in found if has_any(each.entity, wanted.of)]), None)
        count = len(table.rows) if table else 0
        if count < wanted.at_least or (wanted.at_most is not None and count > wanted.at_most):
            limits = (
                f"{wanted.at_least} or more" if wanted.at_most is None else f"{wanted.at_least} to {wanted.at_most}"
            )
            yield f"{name} has {counted(count, 'sample record')}, and should have {limits}."
        for names in wanted.attributes if table else ():
            if table and not any(has_any(each, names) for each in table.columns):
                yield f"No sample of {name} has a value for {'|'.join(names)}."


def unmet_by_undo(wanted: ExpectedUndo | None, offer: UndoOffer | None) -> Iterator[str]:
    if wanted is None or offer is None or wanted.target != offer.target:
        if wanted or offer:
            expected, got = (each.target if each else "nothing" for each in (wanted, offer))
            yield f"The reply should offer to undo {expected}, and offers {got}."
        return
    if wanted.version is not None and offer.version != wanted.version:
        yield f"The reply should restore version {wanted.version}, and restores version {offer.version}."
    for names in wanted.changes:
        if not has_any("\n".join(offer.changes), names):
            yield f"No edit that the reply takes back mentions {'|'.join(names)}."
