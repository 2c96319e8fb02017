"""The editor's text without the edits that a run has offered to take back."""

from agent.builder.models import BuilderRun
from agent.builder.planners.interface import RequestContext
from agent.builder.service_types import AgentRequestError, Reason, UndoOffer
from agent.builder.undo.past import EditorState
from dynmodel.schema import Snapshot, write_yaml
from dynmodel.schema.merging import merge
from dynmodel.schema.sample_records.marker import with_samples
from dynmodel.schema.yaml_comments import rewrite_yaml
from dynmodel.storage.state import current_state


def without_edits(run: BuilderRun, offer: UndoOffer, present: Snapshot) -> Snapshot:
    """Later edits stay. Raises AgentRequestError if they build on those of the offer, or ModelInvalidError."""
    state, asked = current_state(), run.editor_snapshot
    if asked is None or asked.baseline_version_id != present.baseline_version_id:
        raise _refusal("A version has been published since, so these are no longer your unpublished edits. Ask again.")
    if offer.start is None:
        text = write_yaml(state.document_of(asked.baseline_version_id))
    else:
        text = RequestContext.model_validate(run.context).earlier_texts[offer.start]
    earlier = Snapshot(baseline_version_id=asked.baseline_version_id, candidate_yaml=text)
    if present.candidate_yaml in (asked.candidate_yaml, text):
        return earlier
    base, mine, wanted = (EditorState.of(each, state) for each in (asked, present, earlier))
    document, conflicts = merge(base.document, mine.document, wanted.document)
    if conflicts:
        raise _refusal("Your later edits build on these, so nothing was taken back. Ask again to include them.")
    samples_id = wanted.samples_id if mine.samples_id == base.samples_id else mine.samples_id
    text = with_samples(rewrite_yaml(present.candidate_yaml, mine.document, document), samples_id)
    return Snapshot(baseline_version_id=present.baseline_version_id, candidate_yaml=text)


def _refusal(message: str) -> AgentRequestError:
    return AgentRequestError(Reason.RUN_STATE_CONFLICT, message)
