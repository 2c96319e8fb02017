"""Calls one handler of an evaluator. The graph and the test kit both do it through here."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from agent.evaluation.effects import Effect
from agent.evaluation.evaluators import DurableEvaluator, EvaluationContext
from agent.evaluation.outcomes import Review
from agent.graph import NodeError
from agent.graph.encoding import from_json
from agent.graph.node import run_to_end
from agent.graph.parameters import Parameters, problems

FIRST_STEP = "on_evaluation"
MAX_STEPS = 200
ENDLESS = f"The evaluator took {MAX_STEPS} steps, its limit, and came to no outcome."
UNANSWERED = "Nobody answered the review in time."


def take_step(
    evaluator: DurableEvaluator[Any],
    name: str,
    given: Sequence[Any] | Review,
    saved_state: Sequence[Any],
    context: EvaluationContext,
) -> Effect:
    """`saved_state` is empty, or the one state as JSON."""
    title = f"The step {name!r} of {evaluator.component_id!r}"
    if not callable(handler := getattr(evaluator, name, None)):
        raise NodeError(f"{title} no longer exists.", code="STEP_REMOVED")
    if name == FIRST_STEP:
        args: list[Any] = [context]
    elif isinstance(given, Review):
        args = [given.answer, given.author] if Parameters(handler, title, skip=0).takes(2) else [given]
    else:
        args = Parameters(handler, title, skip=0).parse(given)
    evaluator._handling = context, load_state(evaluator, saved_state)
    try:
        effect = run_to_end(handler(*args))
    finally:
        evaluator._handling = None
    if not isinstance(effect, Effect):
        advice = "Return a transition, a review or an outcome from `self.effects()`."
        raise NodeError(f"{title} returned no effect, but {type(effect).__name__}. {advice}", code="NO_EFFECT")
    # A state that the next step could not read is this step's fault.
    load_state(evaluator, effect.new_state)
    return effect


def load_state(evaluator: DurableEvaluator[Any], saved_state: Sequence[Any]) -> Any:
    if not saved_state:
        return deepcopy(evaluator.empty_state())
    try:
        return from_json(TypeAdapter(_state_type(evaluator)), saved_state[0])
    except ValidationError as error:
        raise NodeError(f"The state does not have its evaluator's type. {problems(error)}", code="BAD_STATE") from None


def _state_type(evaluator: DurableEvaluator[Any]) -> Any:
    bases = (base for each in type(evaluator).__mro__ for base in vars(each).get("__orig_bases__", ()))
    declared = (get_args(base)[0] for base in bases if issubclass(get_origin(base) or object, DurableEvaluator))
    if found := [each for each in declared if not isinstance(each, TypeVar) and each is not type(None)]:
        return found[0]
    return type(empty) if isinstance(empty := evaluator.empty_state(), BaseModel) else Any
