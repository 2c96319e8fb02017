"""How an evaluator asks the planner's language model, or the one that its `config.model` names."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from agent.connected_model import language_model_settings, with_model
from agent.evaluation import EvaluationContext
from dynmodel.conf import Settings

M = TypeVar("M", bound=BaseModel)

NO_MODEL = "There is no language model to judge with. Connect one in the builder."


def judge_settings(context: EvaluationContext) -> Settings:
    """Their `llm` is empty if there is no model."""
    settings, name = language_model_settings(), context.config.get("model")
    if not name:
        return settings
    # With no model for the planner, a configured key can only be meant for this one.
    return with_model(settings, name) if settings.llm else settings.model_copy(update={"llm": name})


def ask_judge(context: EvaluationContext, instructions: str, prompt: str, shape: type[M]) -> M:
    """A reply that cannot be read fails the step, whose retry asks again."""
    # Pydantic AI takes long to import, and every process imports the evaluators.
    from agent.builder.planners.language_model.judging import ask_for_json

    try:
        return shape.model_validate(ask_for_json(judge_settings(context), context.node, instructions, prompt))
    except ValidationError as error:
        raise ValueError(f"The judge's reply has the wrong form: {error.errors()[0]['msg']}.") from None
