"""The builder as a graph. Only `plan` and `repair` ask the planner, so what is approved is exactly what happens."""

import time
from collections.abc import Sequence

from pydantic import TypeAdapter

from agent.builder import answers, events, sample_sets, sessions
from agent.builder.events import EXPLAINED, Conclusion, event, text_event
from agent.builder.isolation import prune_conversations
from agent.builder.planners import planner_for
from agent.builder.planners.interface import (
    Answer,
    PlannerError,
    PlanningRequest,
    Proposal,
    Query,
    Question,
    Rejection,
    Reply,
    RequestContext,
    Undo,
)
from agent.builder.service_types import AGENT_NAME, Outcome, Plan, PlanApprovalMode, PlanStep, StepImpact
from agent.builder.undo.offers import decide
from agent.builder.workspace import Workspace
from agent.graph import AgentNode, NestedOpType, NodeError, Topology
from dynmodel.records.changelog.pruning import prune_history
from dynmodel.review.sample_records.preview import SamplePreview
from dynmodel.schema import ModelInvalidError, Operation, diff, read_yaml, write_yaml
from dynmodel.schema.names import counted, listed
from dynmodel.schema.operations.enumerating import without_suggestions, without_texts
from dynmodel.schema.sample_records.marker import with_samples
from dynmodel.schema.sample_records.tables import replacing
from dynmodel.schema.scope import Scope
from dynmodel.schema.yaml_comments import rewrite_yaml
from dynmodel.storage.models import SampleSet
from dynmodel.transfer import staging
from history.queries import recollect

MAX_EARLIER_MESSAGES = 100
MAX_WARNINGS = 30

topology = Topology()
topology.periodic("dynmodel.close-idle-sessions", cron="*/10 * * * * *")(sessions.close_idle)
topology.periodic("dynmodel.sweep-imports", cron="17 * * * *")(staging.sweep)
topology.periodic("dynmodel.sweep-samples", cron="27 3 * * *")(sample_sets.sweep)
topology.periodic("dynmodel.prune-history", cron="37 * * * *")(prune_history)
topology.periodic("dynmodel.prune-conversations", cron="47 * * * *")(prune_conversations)

builder = topology.new_agent(AGENT_NAME, managed=True)
builder.on_start(events.record_start)
builder.on_chunk(events.record_chunk)
builder.on_nested_op(events.record_diagnostic)
builder.on_queued(events.record_wait)
builder.on_finish(events.record_finish)

_REPLY: TypeAdapter[Reply] = TypeAdapter(Reply)


@builder.node("prepare", to=["plan"])
def prepare(node: AgentNode) -> None:
    try:
        _enter(node, "prepare").prepare()
    except ModelInvalidError as error:
        problems = [f"Line {finding.line}: {finding.message}" for finding in error.findings]
        raise _failure("The editor's text cannot be read. Correct it, and send the message again.", problems) from None
    node.emit("plan")


@builder.node("plan", to=["validate", "query", "respond"])
def plan(node: AgentNode) -> None:
    workspace = _enter(node, "plan")
    node.stream_chunk(event("PlanningStarted"))
    _ask_planner(node, workspace, [])


@builder.node("validate", to=["repair", "approve", "respond"])
def validate(node: AgentNode, proposal: Proposal, rejections: list[Rejection]) -> None:
    workspace, started = _enter(node, "validate"), _now()
    dry_run = workspace.try_plan(proposal)
    # Existing records may stand in the way of just what was asked for. The planner hears of each once.
    row_problems = [text for text in dry_run.row_problems if all(text not in each.problems for each in rejections)]
    problems = tuple(dry_run.problems or row_problems)[:MAX_WARNINGS]
    node.record_nested_op(NestedOpType.OTHER, started, _now(), {"diagnostic": "PlanValidated", "problems": problems})
    if problems and len(rejections) < planner_for(workspace.run.context).max_repairs:
        node.emit(
            "repair", [*rejections, Rejection(proposal=proposal, problems=problems, about_rows=not dry_run.problems)]
        )
    elif dry_run.problems:
        cause = "The language model found no valid plan. Try other words" if rejections else "That cannot be done"
        raise _failure(f"{cause}. Nothing was changed.", dry_run.problems)
    elif not dry_run.changes_anything:
        node.emit("respond", Conclusion(outcome=Outcome.ANSWERED, summary="The model is already like that."))
    else:
        node.emit("approve", proposal, dry_run.warnings[:MAX_WARNINGS], dry_run.impacts, dry_run.samples)


@builder.node("query", to=["repair", "respond"])
def check_query(node: AgentNode, query: Query, rejections: list[Rejection]) -> None:
    """It reads no record. The query runs for each reader, as they read the run's end."""
    workspace = _enter(node, "query")
    document, state = workspace.document, workspace.state
    if problems := tuple(query.problems(Scope(document)))[:MAX_WARNINGS]:
        if len(rejections) >= planner_for(workspace.run.context).max_repairs:
            cause = "The language model found no valid query. Try other words" if rejections else "I cannot show that"
            raise _failure(f"{cause}.", problems)
        node.emit("repair", [*rejections, Rejection(proposal=query, problems=problems)])
        return
    try:
        asked = answers.admit(query, document, state, workspace.run.actor)
    except PlannerError as error:
        raise NodeError(str(error), code=EXPLAINED) from None
    summary = answers.message_for(query, document, state)
    node.emit("respond", Conclusion(outcome=Outcome.ANSWERED, summary=summary, extra=asked.as_payload()))


@builder.node("repair", to=["validate", "query", "respond"])
def repair(node: AgentNode, rejections: list[Rejection]) -> None:
    workspace = _enter(node, "repair")
    node.stream_chunk(event("PlanningRepairStarted", attempt=len(rejections), problems=rejections[-1].problems))
    _ask_planner(node, workspace, rejections)


@builder.node("approve", to=["execute"])
def approve(
    node: AgentNode,
    proposal: Proposal,
    warnings: list[str],
    impacts: list[StepImpact],
    samples: tuple[SamplePreview, ...] = (),
) -> None:
    workspace = _enter(node, "approve")
    steps = tuple(step.model_copy(update=dict(impact)) for step, impact in zip(_steps(proposal), impacts, strict=True))
    shown = Plan(
        title=proposal.title,
        summary=proposal.summary,
        steps=steps,
        warnings=tuple(warnings),
        left_out=proposal.left_out,
        samples=samples,
    )
    approver = None
    if workspace.run.approval_mode == PlanApprovalMode.MANUAL:
        approver = node.get_human_input(
            f"Approve the plan: {shown.title}", key="approval", chunk=event("PlanProposed", plan=shown)
        )
    else:
        node.stream_chunk(event("PlanProposed", plan=shown))
    node.stream_chunk(event("PlanApproved", actor=approver or None))
    node.emit("execute", proposal)


@builder.node("execute", to=["verify"])
def execute(node: AgentNode, proposal: Proposal) -> None:
    workspace = _enter(node, "execute")
    document = workspace.document
    for step, operation in zip(_steps(proposal), workspace.completed(proposal.operations), strict=True):
        node.stream_chunk(event("StepStarted", step_id=step.id, label=step.label))
        document = operation.apply(document)
        node.stream_chunk(event("StepCompleted", step_id=step.id, outcome="SUCCEEDED", message=step.label))
    document, typed = workspace.with_uids(document), workspace.run.editor_yaml
    text = rewrite_yaml(typed, workspace.document, document) if typed else write_yaml(document)
    if proposal.samples:
        tables = replacing(workspace.waiting_samples(document), proposal.samples)
        sample_sets.keep(node.run_id, tables, document)
        text = with_samples(text, node.run_id if tables else None)
    workspace.save(candidate_yaml=text)
    node.emit("verify", proposal.operations)


@builder.node("verify", to=["draft"])
def verify(node: AgentNode, operations: tuple[Operation, ...] = ()) -> None:
    """Reads the text back as the editor will, so that what is checked is what the user gets."""
    workspace = _enter(node, "verify")
    node.stream_chunk(event("VerificationStarted"))
    result = read_yaml(workspace.run.candidate_yaml).document
    if problems := workspace.new_errors(result):
        problems = [without_suggestions(each, operations) for each in problems]
        raise _failure("The result did not pass its checks, so no draft was made.", problems)
    # The summary is a message, which the planner reads on later turns.
    result = without_texts(workspace.document, result, operations)
    changes = [change.message for change in diff(workspace.document, result)]
    if samples := SampleSet.objects.filter(id=node.run_id).first():
        added = f"Add {counted(samples.count, 'sample record')}"
        changes.insert(0, added if samples.count else "Leave the sample records out")
    node.emit("draft", listed(changes))


@builder.node("draft", to=["respond"])
def draft(node: AgentNode, changes: str) -> None:
    """Says what the draft holds. The draft itself replaces the last one only as the run ends."""
    _enter(node, "draft")
    summary = f"The draft is ready. Nothing is live until you review and publish it.\n\n{changes}"
    node.emit("respond", Conclusion(outcome=Outcome.DRAFT_READY, summary=summary))


@builder.node("respond")
def respond(node: AgentNode, conclusion: Conclusion) -> None:
    node.result(conclusion)


def _enter(node: AgentNode, name: str) -> Workspace:
    node.stream_chunk(event("GraphProgress", node=name))
    return Workspace(node.run_id)


def _ask_planner(node: AgentNode, workspace: Workspace, rejections: list[Rejection]) -> None:
    run = workspace.run
    context = RequestContext.model_validate(run.context)
    request = PlanningRequest(
        text=run.text,
        document=workspace.document,
        rows=workspace,
        context=context,
        earlier=recollect(run.session_id, MAX_EARLIER_MESSAGES, without_run=run.id),
        earlier_queries=answers.earlier_queries(run.session_id, workspace.document, workspace.state),
        send_text=lambda text: node.stream_chunk(text_event(text)),
        rejections=rejections,
        past=workspace.past,
        samples=workspace.waiting_samples(workspace.document),
    )

    try:
        stored = node.once("reply", lambda: planner_for(run.context).reply(request, node))
        # A run stores a key such as `from` under its name in Python.
        reply = _REPLY.validate_python(stored, by_name=True)
    except PlannerError as error:
        raise NodeError(str(error), code="TIMED_OUT" if error.timed_out else EXPLAINED) from None
    if isinstance(reply, Proposal):
        node.emit("validate", reply, rejections)
    elif isinstance(reply, Query):
        node.emit("query", reply, rejections)
    elif isinstance(reply, Question):
        conclusion = Conclusion(
            outcome=Outcome.NEEDS_INPUT,
            summary=reply.question,
            options=reply.options,
            request=reply.request or run.text,
        )
        node.emit("respond", conclusion)
    elif isinstance(reply, Undo):
        decision = decide(reply, request.past)
        extra = {"undo": decision.offer.model_dump(mode="json", exclude_defaults=True)} if decision.offer else {}
        node.emit("respond", Conclusion(outcome=Outcome.ANSWERED, summary=decision.text, extra=extra))
    else:
        outcome = Outcome.ANSWERED if isinstance(reply, Answer) else Outcome.OUT_OF_SCOPE
        node.emit("respond", Conclusion(outcome=outcome, summary=reply.text))


def _steps(proposal: Proposal) -> tuple[PlanStep, ...]:
    steps = []
    for number, operation in enumerate(proposal.operations, start=1):
        arguments = operation.as_json()
        entity = arguments.pop("entity", None)
        steps.append(
            PlanStep(
                id=str(number),
                action=operation.action,
                entity=entity,
                arguments=arguments,
                label=operation.describe(),
            )
        )
    return tuple(steps)


def _failure(summary: str, problems: Sequence[str]) -> NodeError:
    return NodeError(f"{summary}\n\n{listed(problems)}", code=EXPLAINED)


def _now() -> int:
    return time.time_ns() // 1_000_000
