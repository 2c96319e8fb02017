"""What a handler returns: the state to save, and what is to happen next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from agent.evaluation.outcomes import Evaluation
from agent.graph import GraphError
from agent.graph.definition import require_duration
from agent.graph.encoding import as_json

DEFAULT_REVIEW_TIMEOUT = timedelta(days=7)
_NOTHING: Any = object()


@dataclass(frozen=True, kw_only=True)
class ReviewRequest:
    prompt: str
    options: tuple[str, ...]
    timeout: timedelta


@dataclass(frozen=True, kw_only=True)
class Effect:
    """Made by `effects()`. It does nothing until a handler returns it."""

    #: Empty, or the one new state as JSON.
    new_state: tuple[Any, ...] = ()
    step: str | None = None
    args: tuple[Any, ...] = ()
    review: ReviewRequest | None = None
    verdict: Evaluation | None = None
    reason: str | None = None

    def with_input(self, input: Any) -> "Effect":
        if self.step is None or self.review:
            raise GraphError("Only `transition_to` can be given an input.")
        return replace(self, args=(as_json(input),))


@dataclass(frozen=True)
class EffectBuilder:
    _evaluator: Any
    _new_state: tuple[Any, ...] = ()

    def update_state(self, state: Any) -> "EffectBuilder":
        """Takes a copy. It is saved together with the step's end."""
        return replace(self, _new_state=(as_json(state),))

    def transition_to(self, step: Callable[..., Effect], input: Any = _NOTHING) -> Effect:
        effect = Effect(new_state=self._new_state, step=self._name_of(step))
        return effect if input is _NOTHING else effect.with_input(input)

    def await_review(
        self,
        prompt: str,
        then: Callable[..., Effect],
        timeout: timedelta | None = DEFAULT_REVIEW_TIMEOUT,
        *,
        options: Sequence[str] = (),
    ) -> Effect:
        """`then` takes `(answer, author)`, or one Review. With `options`, the answer must be one of them."""
        require_duration("timeout", timeout)
        if not isinstance(options, list | tuple) or not all(isinstance(each, str) for each in (prompt, *options)):
            raise GraphError("The prompt of a review is text, and its options are a list of texts.")
        timeout = DEFAULT_REVIEW_TIMEOUT if timeout is None else timeout
        review = ReviewRequest(prompt=prompt, options=tuple(options), timeout=timeout)
        return Effect(new_state=self._new_state, step=self._name_of(then), review=review)

    def complete(self, evaluation: Evaluation) -> Effect:
        if not isinstance(evaluation, Evaluation):
            raise GraphError(f"`complete` takes an Evaluation, which {evaluation!r:.100} is not.")
        return Effect(verdict=Evaluation.model_validate(as_json(evaluation)))

    def inconclusive(self, reason: str) -> Effect:
        return Effect(reason=str(reason))

    def _name_of(self, step: Any) -> str:
        """A step is stored by name, so that a later deploy can run it."""
        name, own = getattr(step, "__name__", ""), self._evaluator
        if not name or step not in (getattr(own, name, None), getattr(type(own), name, None)):
            raise GraphError(f"A step is a method of the evaluator, such as `self.judge`, which {step!r:.100} is not.")
        return name
