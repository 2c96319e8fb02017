"""Reads files, and adds the entities that they call for to a snapshot. Nothing is stored."""

from collections.abc import Collection, Sequence
from typing import Any

from dynmodel.records.access import Access, unrestricted
from dynmodel.review.assessment import Review, read_snapshot, review
from dynmodel.schema import Document, Finding, Severity, Snapshot, apply_operations, write_yaml
from dynmodel.schema.document import named
from dynmodel.schema.uids import assign_uids
from dynmodel.schema.yaml_comments import rewrite_yaml
from dynmodel.storage.state import current_state
from dynmodel.transfer.inference.drafting import Draft
from dynmodel.transfer.inference.live_links import find_live_links
from dynmodel.transfer.inference.survey import survey_tables
from dynmodel.transfer.options import Options
from dynmodel.transfer.plan import Proposal, SourcePlan
from dynmodel.transfer.progress import Report, unreported
from dynmodel.transfer.sources import SourceFile, read_files


def propose(
    files: Sequence[SourceFile],
    options: Options,
    *,
    start: Snapshot | None = None,
    replacing: Collection[str] = (),
    salt: str = "",
    user: Any = None,
    report: Report = unreported,
) -> Proposal:
    """`start` is the live model unless given. Unpublished elements with a uid in `replacing` are taken out of it.

    The entities are always new ones, even under the name of a live one that `start` removes. A `salt` gives them uids
    that no other entity of their name will get. With a `user`, columns link only to records that they may view.
    """
    state = current_state()
    baseline_id = start.baseline_version_id if start else state.version_id
    before = written = read_snapshot(start, state).document if start else state.document
    stale = set(replacing) - state.document.uids()
    before = before.replace(
        entities=[each for each in before.entities if each.uid not in stale],
        enumerations=[each for each in before.enumerations if each.uid not in stale],
    )
    contents = read_files(files, options)
    surveys = survey_tables(contents.tables, options, report)
    find_live_links(surveys, before, Access(user or unrestricted(), state))
    draft = Draft(surveys, before, options, contents.omissions)
    document = apply_operations(before, draft.operations)
    document = assign_uids(document, state.document_of(baseline_id), state.catalogue.uids(), are_new=True, salt=salt)
    for source in draft.sources:
        _enter_uids(source, document)
    known = before.uids()
    text = rewrite_yaml(start.candidate_yaml, written, document) if start else write_yaml(document)
    omissions = [(Severity.ADVICE, each) for each in contents.omissions]
    omissions += [(Severity.CONFIRM, each) for each in contents.lost_tables]
    return Proposal(
        snapshot=Snapshot(baseline_version_id=baseline_id, candidate_yaml=text),
        sources=draft.sources,
        questions=[each.question for survey in surveys for each in survey.readings if each.question],
        findings=[
            Finding(id=f"NOT_IMPORTED:{at}", code="NOT_IMPORTED", severity=severity, message=text)
            for at, (severity, text) in enumerate(omissions)
        ],
        added=[each.uid for each in (*document.entities, *document.enumerations) if each.uid not in known],
    )


def review_proposal(proposal: Proposal) -> Review:
    """The usual review, with what the files hold that the model does not."""
    result = review(proposal.snapshot)
    return result.model_copy(update={"findings": (*result.findings, *proposal.findings)})


def _enter_uids(source: SourcePlan, document: Document) -> None:
    entity = named(document.entities, source.entity)
    assert entity is not None
    attributes = {each.name: each for each in entity.attributes}
    source.uid = entity.uid
    if source.many:
        source.many_uid = attributes[source.many].uid
        return
    for link in source.links:
        link.uid = attributes[link.attribute].uid
    for column in source.columns:
        attribute = attributes[str(column.attribute)]
        column.uid = attribute.uid
        if enumeration := named(document.enumerations, attribute.enumeration):
            for text, value in zip(column.enum_values, enumeration.values, strict=True):
                text.uid = value.uid
