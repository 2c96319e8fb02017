"""The tools that work on the model. They go no further than the builder does: a person publishes."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated
from uuid import UUID

from django.db import close_old_connections
from django.urls import reverse
from pydantic import Field, WithJsonSchema

from agent.builder.planners.interface import Proposal
from agent.builder.proposals import submit_proposal
from agent.builder.service_types import Outcome
from agent.builder.workspace import is_fault_of_plan
from agent.mcp.answers import MAX_ANSWER_CHARACTERS, Json, listing
from agent.mcp.tools.base import Caller, Tool
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.disconnects import client_gone
from dynmodel.http.gate import can_manage_model, can_read_model, model_refusal
from dynmodel.records.lookups import distinct_texts
from dynmodel.review.assessment import Assessment, assess
from dynmodel.schema import Finding, ModelInvalidError, Operation, OperationError, Severity, apply_operations, diff
from dynmodel.schema.document import Part, Text
from dynmodel.schema.findings import with_severity
from dynmodel.schema.operations import MAX_OPERATIONS, require_plain_meaning
from dynmodel.schema.operations.enumerating import reads_rows, with_texts, without_suggestions, without_texts
from dynmodel.schema.uids import assign_uids
from dynmodel.storage.state import ModelState, read_consistently
from dynmodel.tokens.scopes import require_writable
from history.models import Message
from history.results import Role

#: For the worker to make the draft. The link is good either way.
MAX_WAIT_SECONDS = 20
_POLL_SECONDS = 0.2

Operations = Annotated[list[Operation], Field(min_length=1, max_length=MAX_OPERATIONS)]


class Trial(Part):
    """The operations to try."""

    operations: Operations


def try_operations(caller: Caller, arguments: Trial) -> Json:
    """Tries operations on a copy of the published model and against the real records, and stores nothing. Gives the
    `changes` and the `findings`: an `error` blocks a publish, a person must agree to a `confirm`, and `rows` counts the
    records concerned. Read the topic `modelling` of describe_model first.
    """
    return _report(_assess(caller, arguments.operations))


class Draft(Part):
    """The plan, for the person who will review it."""

    title: Annotated[Text, Field(min_length=1, max_length=200)]
    summary: Annotated[Text, Field(min_length=1, max_length=10_000, description="What it does, and what you assumed.")]
    # Their schema is most of the list of tools, so it is sent once.
    operations: Annotated[
        Operations,
        WithJsonSchema({"type": "array", "items": {"type": "object"}, "description": "As for try_operations."}),
    ]
    conversation_id: UUID | None = Field(
        None, description="That of an earlier draft, to replace it. Send the whole plan as it should now be."
    )


def propose_draft(caller: Caller, arguments: Draft) -> Json:
    """Proposes a change to the model, and gives the `url` at which a person reviews and publishes it. Show them that
    link. Nothing is live until they publish. Proposing the same operations again gives the same link.
    """
    require_writable(caller.user)
    assessment = _assess(caller, arguments.operations)
    if faults := [_in_counts(each) for each in assessment.findings if is_fault_of_plan(each)]:
        raise ModelInvalidError(faults)
    if not assessment.has_changes:
        raise InvalidArgumentError("The published model is already like that, so there is nothing to propose.")
    proposal = Proposal(title=arguments.title, summary=arguments.summary, operations=tuple(arguments.operations))
    run = submit_proposal(caller.user, proposal, arguments.conversation_id)
    reply = _wait_for_reply(run.run_id)
    if reply and reply.outcome != Outcome.DRAFT_READY:
        raise InvalidArgumentError(f"No draft was made. {reply.content}")
    note = "Give the person this link. Nothing is live until they review and publish the draft."
    return {
        "url": caller.absolute_url(f"{reverse('admin:index')}builder/?proposal={run.conversation_id}"),
        **dict(run),
        "status": Outcome.DRAFT_READY if reply else "QUEUED",
        "note": note if reply else f"{note} It will appear there once a worker has made it.",
        **_report(assessment),
    }


def _wait_for_reply(run_id: UUID) -> Message | None:
    """`AgentClient.wait` would keep this request's connection from the pool, and go on after the client has left."""
    deadline, gone = time.monotonic() + MAX_WAIT_SECONDS, client_gone.get() or threading.Event()
    while not (reply := Message.objects.filter(run_id=run_id, role=Role.ASSISTANT).first()):
        close_old_connections()
        if time.monotonic() >= deadline or gone.wait(_POLL_SECONDS):
            break
    return reply


def _assess(caller: Caller, operations: Sequence[Operation]) -> Assessment:
    if not can_read_model(caller.user):
        raise model_refusal(caller.user)

    def read(state: ModelState) -> Assessment:
        try:
            result = apply_operations(state.document, with_texts(state.document, operations, distinct_texts))
        except OperationError as error:
            raise (
                OperationError(without_suggestions(error.message, operations)) if reads_rows(operations) else error
            ) from None
        result = assign_uids(result, state.document, state.catalogue.uids(), are_new=True)
        require_plain_meaning(state.document, result)
        found = assess(result, state)
        messages = ((each, without_suggestions(each.message, operations)) for each in found.findings)
        findings = [each.model_copy(update={"message": message}) for each, message in messages]
        changes = diff(state.document, without_texts(state.document, result, operations))
        return replace(found, findings=findings, changes=changes)

    return read_consistently(read)


def _in_counts(finding: Finding) -> Finding:
    """Managing the model gives no right to view records, so their values stay behind."""
    return finding.model_copy(update={"samples": None, "unmatched": None})


def _report(assessment: Assessment) -> Json:
    ordered = [each for severity in Severity for each in with_severity(assessment.findings, severity)]
    findings = [_in_counts(each).model_dump(mode="json", exclude={"id"}) for each in ordered]
    changes = [{"message": each.message} for each in assessment.changes]
    rest, room = "Try fewer operations at a time to see the rest.", MAX_ANSWER_CHARACTERS // 2
    return {
        "valid": not with_severity(assessment.findings, Severity.ERROR),
        **listing("findings", findings, rest, room),
        **listing("changes", changes, rest, room),
    }


TOOLS = [
    Tool(
        function=try_operations,
        title="Try changes to the model",
        is_for=lambda caller: can_read_model(caller.user),
        read_only=True,
    ),
    Tool(
        function=propose_draft,
        title="Propose a draft",
        is_for=lambda caller: can_manage_model(caller.user),
        idempotent=True,
    ),
]
