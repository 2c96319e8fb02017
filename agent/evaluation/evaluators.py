"""The classes that an evaluator extends."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured

from agent.evaluation.effects import Effect, EffectBuilder
from agent.evaluation.outcomes import Evaluation, Settings
from agent.evaluation.subjects import Subject
from agent.graph import AgentNode

S = TypeVar("S")

_classes: list[type["DurableEvaluator[Any]"]] = []
by_id: dict[str, type["DurableEvaluator[Any]"]] = {}


@dataclass(frozen=True, kw_only=True)
class EvaluationContext:
    evaluation_id: UUID
    subject: Subject
    #: The binding's `config`, as this process has it now.
    config: dict[str, Any]
    #: Those given when it was started by hand.
    attributes: dict[str, Any]
    #: For `once`, stores, agent objects and subagents.
    node: AgentNode
    #: In an experiment, what the example expects. Otherwise None.
    expected: Any = None


class DurableEvaluator(ABC, Generic[S]):
    """Put a subclass in the `evaluators.py` of an installed app. Each step runs on a new instance."""

    component_id: ClassVar[str]
    #: The agents that it is bound to unless DYNMODEL_EVALUATORS says otherwise.
    default_agents: ClassVar[tuple[str, ...]] = ()

    _handling: tuple[EvaluationContext, S] | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if (name := vars(cls).get("component_id")) is not None:
            if not isinstance(name, str) or not 0 < len(name.strip()) <= 100 or not name.isprintable():
                raise ImproperlyConfigured(f"The component_id of {_title(cls)} must be text of 1 to 100 characters.")
            if name in by_id and _title(by_id[name]) != _title(cls):
                raise ImproperlyConfigured(f"{_title(cls)} and {_title(by_id[name])} have one component_id: {name!r}.")
            by_id[name] = cls
        _classes.append(cls)

    @abstractmethod
    def on_evaluation(self, context: EvaluationContext) -> Effect:
        """The first step."""

    def settings(self) -> Settings:
        return Settings()

    def check_options(self, config: dict[str, Any], attributes: dict[str, Any]) -> None:
        """Called as an experiment starts. Raise ValueError to refuse it, so that no run is paid for in vain."""

    def empty_state(self) -> S:
        """The state until `update_state` replaces it."""
        return None  # type: ignore[return-value]

    def effects(self) -> EffectBuilder:
        return EffectBuilder(self)

    def current_state(self) -> S:
        """As the last step saved it. Changing it in place saves nothing."""
        return self._inside("current_state")[1]

    def evaluation_context(self) -> EvaluationContext:
        return self._inside("evaluation_context")[0]

    def _inside(self, method: str) -> tuple[EvaluationContext, S]:
        if self._handling is None:
            raise RuntimeError(f"`{method}` is available only in `on_evaluation` and in a step.")
        return self._handling


class Evaluator(DurableEvaluator[None]):
    """Judges in one step."""

    @abstractmethod
    def evaluate(self, context: EvaluationContext) -> Evaluation | Effect:
        """A verdict, or an effect such as `self.effects().inconclusive(…)`."""

    def on_evaluation(self, context: EvaluationContext) -> Effect:
        outcome = self.evaluate(context)
        return self.effects().complete(outcome) if isinstance(outcome, Evaluation) else outcome


def check_evaluators() -> None:
    """A class that others extend needs no id."""
    for each in _classes:
        if each is Evaluator or each.__subclasses__():
            continue
        if "component_id" not in vars(each) and not inspect.isabstract(each):
            raise ImproperlyConfigured(f"The evaluator {_title(each)} has no component_id. Give it one of its own.")
        if "component_id" in vars(each) and inspect.isabstract(each):
            raise ImproperlyConfigured(f"The evaluator {_title(each)} lacks `{min(each.__abstractmethods__)}`.")


def _title(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
