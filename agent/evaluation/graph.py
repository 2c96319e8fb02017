"""An evaluation is a run of this one agent, so it has its outcome recorded even when its evaluator is gone."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from typing import Any, cast
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from agent.evaluation.bindings import binding_of, bound_to
from agent.evaluation.effects import ReviewRequest
from agent.evaluation.evaluators import DurableEvaluator, EvaluationContext, by_id
from agent.evaluation.models import EvaluationRow, ReviewRow
from agent.evaluation.outcomes import Outcome, Review, Settings
from agent.evaluation.stepping import ENDLESS, FIRST_STEP, MAX_STEPS, UNANSWERED, take_step
from agent.evaluation.subjects import load_subject
from agent.graph import AgentClient, AgentNode, Chunk, InputTimeoutError, NodeError, RunContext, RunStatus, Topology
from agent.graph.encoding import as_json
from agent.graph.isolation import beside

AGENT_NAME = "dynmodel-evaluation"
_REASONS = {
    "STEP_LIMIT": ENDLESS,
    "TIMED_OUT": "The evaluation timed out: it took longer than its evaluation_timeout.",
    "NODE_TIMED_OUT": "A step timed out on every try: it took longer than its step_timeout.",
}

topology = Topology()
evaluation = topology.new_agent(AGENT_NAME, max_steps=MAX_STEPS, managed=True, observed=False)
# An evaluator that calls no model must not wait behind one that does.
evaluation.variant_key = "evaluator"


def start_evaluation(
    evaluator: str,
    agent: str,
    run_id: UUID,
    attributes: Mapping[str, Any],
    *,
    retry: bool = False,
    user: Any = None,
    experiment_id: UUID | None = None,
    expected: Any = None,
) -> UUID:
    """Or finds the one that was started with the same arguments. `retry` passes over those that gave no verdict."""
    attributes = as_json(attributes)
    identity = [evaluator, str(run_id), attributes, *([str(experiment_id)] if experiment_id else [])]
    key = sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    without_verdict = EvaluationRow.objects.filter(outcome__in=(Outcome.FAILED, Outcome.INCONCLUSIVE))
    while retry and without_verdict.filter(key=key).exists():
        # Each try's key follows from the last, so two people who retry together start one evaluation.
        key = sha256(key.encode()).hexdigest()
    subject = {"evaluator": evaluator, "agent": agent, "run_id": run_id}
    metadata = {"evaluator": evaluator, "subject": run_id}
    timeout = Settings().evaluation_timeout
    # If its settings cannot be read, the first step finds that too and records the cause.
    with suppress(Exception):
        timeout = _settings(metadata).evaluation_timeout
    with transaction.atomic(), beside(run_id):
        defaults = {**subject, "kept_id": run_id, "request_attributes": attributes}
        defaults |= {"experiment_id": experiment_id, "expected": expected}
        row, is_new = EvaluationRow.objects.get_or_create(key=key, defaults=defaults)
        if is_new:
            AgentClient(AGENT_NAME).start(FIRST_STEP, [], run_id=row.id, metadata=metadata, timeout=timeout, user=user)
    return row.id


@topology.after_finish(lambda agent: bool(bound_to(agent)))
def trigger(run: RunContext) -> None:
    for evaluator, binding in bound_to(run.agent).items():
        if binding.triggers(evaluator, run.id, run.status):
            start_evaluation(evaluator, run.agent, run.id, {})


class _StepNode:
    """A step steers by its effect. A question of its own would have no place in the review queue, and no end."""

    def __init__(self, node: AgentNode) -> None:
        self._node = node

    def __getattr__(self, name: str) -> Any:
        if name in ("emit", "result", "get_human_input"):
            raise NodeError(f"A step cannot use `node.{name}`. It returns an effect instead, such as `await_review`.")
        return getattr(self._node, name)


def _evaluator(metadata: Mapping[str, Any]) -> DurableEvaluator[Any]:
    if metadata["evaluator"] not in by_id:
        raise NodeError(f"The evaluator {metadata['evaluator']!r} no longer exists.", code="EVALUATOR_REMOVED")
    return by_id[metadata["evaluator"]]()


def _settings(metadata: Mapping[str, Any]) -> Settings:
    if not isinstance(settings := _evaluator(metadata).settings(), Settings):
        raise NodeError(f"`settings` of {metadata['evaluator']!r} must return a Settings, and not {settings!r:.100}.")
    return settings


def _retries(metadata: Mapping[str, Any]) -> int:
    with suppress(Exception):
        return _settings(metadata).max_step_retries
    return 0


@evaluation.node(
    "step",
    to=["step", "review"],
    retries=_retries,
    backoff=timedelta(seconds=0.5),
    timeout=lambda metadata: _settings(metadata).step_timeout,
)
def step(node: AgentNode, name: str, given: list[Any] | Review) -> None:
    row = EvaluationRow.objects.get(id=node.run_id)
    context = EvaluationContext(
        evaluation_id=row.id,
        subject=load_subject(row.run_id),
        config=binding_of(row.evaluator, row.agent).config,
        attributes=row.request_attributes,
        node=cast(AgentNode, _StepNode(node)),
        expected=row.expected,
    )
    effect = take_step(_evaluator(node.get_metadata()), name, given, row.state, context)
    if effect.step is None:
        node.result({"verdict": effect.verdict} if effect.verdict else {"reason": effect.reason})
        return
    if effect.review and row.experiment_id:
        node.result({"reason": f"It asked for a review, which no experiment waits for: {effect.review.prompt:.2000}"})
        return
    if effect.new_state:
        node.when_done(lambda: EvaluationRow.objects.filter(id=row.id).update(state=effect.new_state))
    if effect.review:
        node.emit("review", effect.review, effect.step)
    else:
        node.emit("step", effect.step, effect.args)


@evaluation.node("review", to=["step"])
def review(node: AgentNode, request: ReviewRequest, then: str) -> None:
    shown = {"prompt": request.prompt, "options": request.options, "seconds": request.timeout.total_seconds()}
    try:
        node.get_human_input(request.prompt, timeout=request.timeout, key="review", chunk=shown)
    except InputTimeoutError:
        node.result({"reason": UNANSWERED})
        return
    answered = ReviewRow.objects.filter(evaluation=node.run_id).latest("id")
    node.emit("step", then, Review(answered.answer or "", answered.author))


@evaluation.on_chunk
def queue_review(run: RunContext, chunk: Chunk) -> None:
    if chunk.node == "review" and not chunk.reset:
        expires_at = chunk.occurred_at + timedelta(seconds=chunk.value["seconds"])
        asked = {key: chunk.value[key] for key in ("prompt", "options")}
        ReviewRow.objects.create(evaluation_id=run.id, expires_at=expires_at, **asked)


@evaluation.on_finish
def record_outcome(run: RunContext) -> None:
    if run.status is not RunStatus.SUCCEEDED:
        cause = _REASONS.get(run.error_code) or run.error or "The evaluation was cancelled."
        outcome = {"outcome": Outcome.FAILED, "reason": cause}
    elif "verdict" in run.result:
        outcome = {"outcome": Outcome.VERDICT, **run.result["verdict"]}
    else:
        outcome = {"outcome": Outcome.INCONCLUSIVE, **run.result}
    spent: dict[str, Any] = {"state": [], "kept": None, "expected": None}
    EvaluationRow.objects.filter(id=run.id).update(**outcome, **spent, finished_at=timezone.now())
    ReviewRow.objects.filter(evaluation=run.id, is_open=True).update(is_open=False)
