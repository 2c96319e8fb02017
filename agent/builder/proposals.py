"""Takes in a plan that was made elsewhere, as a conversation whose run checks it and makes its draft."""

import json
from typing import Any
from uuid import UUID, uuid5

from agent.builder import runs, sessions
from agent.builder.models import BuilderRun
from agent.builder.planners.interface import Proposal, RequestContext
from agent.builder.service_types import AGENT_NAME, AgentRun, PlanApprovalMode
from agent.graph import AgentClient, RunStatus
from dynmodel.errors import TooLargeError
from dynmodel.storage.state import current_state
from history import queries
from history.writing import start_conversation_once

#: As JSON with every key written out. It travels between nodes, whose arguments have a limit.
MAX_PROPOSAL_BYTES = 1_000_000

_NAMESPACE = UUID("b0d7c1de-52f5-4c39-9a55-6f1f0e3a7c84")


def submit_proposal(actor: Any, proposal: Proposal, conversation_id: UUID | None = None) -> AgentRun:
    """Checks no permissions. The same operations, by the same actor and on the same version, make one run only.

    In an existing conversation, the new draft replaces the last.
    """
    if len(proposal.model_dump_json().encode()) > MAX_PROPOSAL_BYTES:
        raise TooLargeError("That is too much for one draft. Propose a part, and the rest once that is published.")
    version_id = current_state().version_id
    if conversation_id:
        queries.conversation(conversation_id)
    else:
        conversation_id = uuid5(_NAMESPACE, f"{actor.pk} {version_id} {_operations(proposal)}")
        start_conversation_once(conversation_id, proposal.title)
    with sessions.locked(conversation_id) as session:
        session = session or sessions.open_session(conversation_id)
        if (last := sessions.last_run(conversation_id)) and _is_repeat_of(last, proposal, version_id):
            return AgentRun(conversation_id=conversation_id, run_id=last.id)
        runs.make_way(conversation_id, None, allow_editor_change=False)
        text, context = f"{proposal.title}\n\n{proposal.summary}", RequestContext(proposal=proposal)
        return runs.start_run(session, actor, text, PlanApprovalMode.AUTOMATIC, None, context)


def _operations(proposal: Proposal) -> str:
    return json.dumps(proposal.model_dump(mode="json")["operations"], sort_keys=True)


def _is_repeat_of(run: BuilderRun, proposal: Proposal, version_id: UUID | None) -> bool:
    earlier = RequestContext.model_validate(run.context).proposal
    if earlier is None or (run.baseline_version_id, _operations(earlier)) != (version_id, _operations(proposal)):
        return False
    return AgentClient(AGENT_NAME).state(run.id).status not in (RunStatus.FAILED, RunStatus.CANCELLED)
