"""Steps an evaluator in a unit test, with no server, worker or database."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Self
from uuid import uuid4

from agent.evaluation.effects import Effect
from agent.evaluation.evaluators import DurableEvaluator, EvaluationContext
from agent.evaluation.outcomes import Evaluation, Outcome, Review
from agent.evaluation.stepping import ENDLESS, FIRST_STEP, MAX_STEPS, UNANSWERED, load_state, take_step
from agent.evaluation.subjects import Subject
from agent.graph import DetachedNode, NodeError

__all__ = ["EvaluatorTestKit"]


class EvaluatorTestKit:
    """What a step raises reaches the test, and the step can then be taken again. Nothing times out or is retried."""

    def __init__(
        self,
        evaluator: type[DurableEvaluator[Any]],
        subject: Subject | None = None,
        *,
        config: Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        objects: Mapping[str, Any] | None = None,
        expected: Any = None,
    ) -> None:
        """`objects` stand in for the agent objects, stores and agents of their names."""
        self._evaluator, self._id, self._attributes = evaluator, uuid4(), dict(attributes or {})
        self._expected = expected
        self._saved: Sequence[Any] = ()
        self._given: Sequence[Any] | Review = ()
        self._options: Sequence[str] = ()
        self.subject, self.node = subject or Subject(), DetachedNode(objects=objects)
        #: May be changed between steps, as a deploy would.
        self.config = dict(config or {})
        self.steps_taken: list[str] = []
        self.next_step: str | None = FIRST_STEP
        #: Set while a review is awaited.
        self.review_prompt: str | None = None
        self.outcome = Outcome.PENDING
        self.verdict: Evaluation | None = None
        self.reason: str | None = None

    @property
    def state(self) -> Any:
        """A copy of what is saved."""
        return load_state(self._evaluator(), self._saved)

    def step(self) -> Effect:
        if self.next_step is None or self.review_prompt is not None:
            raise RuntimeError("No step can be taken: the evaluation has ended, or waits for `answer`.")
        if len(self.steps_taken) >= MAX_STEPS:
            raise NodeError(ENDLESS, code="STEP_LIMIT")
        context = EvaluationContext(
            evaluation_id=self._id,
            subject=deepcopy(self.subject),
            config=deepcopy(self.config),
            attributes=deepcopy(self._attributes),
            node=self.node,
            expected=deepcopy(self._expected),
        )
        effect = take_step(self._evaluator(), self.next_step, self._given, self._saved, context)
        self.steps_taken.append(self.next_step)
        self.next_step, self._given, self._saved = effect.step, effect.args, effect.new_state or self._saved
        if effect.review:
            self.review_prompt, self._options = effect.review.prompt, effect.review.options
        elif effect.step is None:
            self._end(effect.verdict, effect.reason)
        return effect

    def run(self) -> Self:
        """Takes steps until there is an outcome, or a review to answer."""
        while self.next_step and self.review_prompt is None:
            self.step()
        return self

    def answer(self, answer: str, author: str | None = "reviewer") -> Self:
        self._require_review()
        if self._options and answer not in self._options:
            raise ValueError(f"Expected one of: {', '.join(self._options)}.")
        self.review_prompt, self._given = None, Review(answer, author)
        return self

    def expire_review(self) -> Self:
        self._require_review()
        self._end(None, UNANSWERED)
        return self

    def _require_review(self) -> None:
        if self.review_prompt is None:
            raise RuntimeError("No review is awaited.")

    def _end(self, verdict: Evaluation | None, reason: str | None) -> None:
        self.outcome = Outcome.VERDICT if verdict else Outcome.INCONCLUSIVE
        self.verdict, self.reason, self.next_step, self.review_prompt, self._saved = verdict, reason, None, None, ()
