"""Puts one case to the configured planner, with the builder's own limit on repairs and on time."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from agent.builder.evaluators.soundness import check_soundness
from agent.builder.planners import get_planner
from agent.builder.planners.interface import (
    Answer,
    PlannerError,
    PlanningRequest,
    Proposal,
    Question,
    Rejection,
    RequestContext,
)
from agent.builder.service_types import Outcome
from agent.builder.trials.cases import Case
from agent.builder.trials.expectations import has_any, unmet
from agent.evaluation.subjects import model_call_of
from agent.graph import DetachedNode, NestedOpType
from dynmodel.conf import get_settings
from dynmodel.schema import Attribute, Document, Entity, OperationError, apply_operations, validate
from dynmodel.schema.operations import require_plain_meaning
from dynmodel.schema.uids import assign_uids


@dataclass(frozen=True, kw_only=True)
class Trial:
    id: str
    kind: str
    passed: bool
    outcome: Outcome
    problems: list[str]
    repairs: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    seconds: float


class _NoRows:
    def record_counts(self, entities: Sequence[Entity]) -> dict[str, int]:
        return {}

    def distinct_values(self, entity: Entity, attribute: Attribute, limit: int) -> list[str]:
        return []


class TimedNode(DetachedNode):
    def __init__(self) -> None:
        super().__init__()
        self.started, self.is_abandoned = time.monotonic(), False

    def stop_if_ended(self) -> None:
        if self.is_abandoned or time.monotonic() - self.started > get_settings().planning_timeout_seconds:
            raise PlannerError("The planner took longer than DYNMODEL_PLANNING_TIMEOUT_SECONDS.", timed_out=True)


def run_case(case: Case, document: Document, node: TimedNode) -> Trial:
    rejections: list[Rejection] = []
    try:
        outcome, text, draft = _plan(case.request, document, node, rejections)
    except PlannerError as error:
        outcome, text, draft = Outcome.TIMED_OUT if error.timed_out else Outcome.FAILED, str(error), None
    seconds = time.monotonic() - node.started
    if outcome not in case.expect.outcome:
        problems = [f"Expected {' or '.join(case.expect.outcome)}, and got {outcome}: {' '.join(text.split())[:300]}"]
    elif draft:
        problems = [*unmet(case.expect, document, draft)]
        problems += [each for found in check_soundness(document, draft).values() for each in found]
    else:
        problems = [
            f"The reply does not say {'|'.join(names)}." for names in case.expect.says if not has_any(text, names)
        ]
    calls = [model_call_of(each) for each in node.nested_ops if each.type is NestedOpType.MODEL_CALL]
    return Trial(
        id=case.id,
        kind=case.kind,
        passed=not problems,
        outcome=outcome,
        problems=problems,
        repairs=len(rejections),
        model_calls=len(calls),
        input_tokens=sum(each.input_tokens for each in calls),
        output_tokens=sum(each.output_tokens for each in calls),
        seconds=round(seconds, 3),
    )


def _plan(
    text: str, document: Document, node: DetachedNode, rejections: list[Rejection]
) -> tuple[Outcome, str, Document | None]:
    planner = get_planner()
    while True:
        request = PlanningRequest(
            text=text, document=document, rows=_NoRows(), context=RequestContext(), rejections=rejections
        )
        reply = planner.reply(request, node)
        if isinstance(reply, Question):
            return Outcome.NEEDS_INPUT, " ".join([reply.question, *reply.options]), None
        if not isinstance(reply, Proposal):
            return Outcome.ANSWERED if isinstance(reply, Answer) else Outcome.OUT_OF_SCOPE, reply.text, None
        try:
            draft = assign_uids(apply_operations(document, reply.operations), document)
            require_plain_meaning(document, draft)
            problems = [finding.message for finding in validate(draft)]
        except OperationError as error:
            problems = [error.message]
        if not problems:
            if draft == document:
                return Outcome.ANSWERED, reply.summary, None
            return Outcome.DRAFT_READY, reply.summary, draft
        if len(rejections) >= planner.max_repairs:
            return Outcome.FAILED, " ".join(problems), None
        rejections.append(Rejection(proposal=reply, problems=tuple(problems)))
