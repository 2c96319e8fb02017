"""Judges finished runs in durable steps. Every evaluation ends with one recorded outcome."""

from agent.evaluation.client import EvaluationClient
from agent.evaluation.effects import Effect, EffectBuilder
from agent.evaluation.evaluators import DurableEvaluator, EvaluationContext, Evaluator
from agent.evaluation.outcomes import Evaluation, EvaluationRecord, Outcome, Review, Settings
from agent.evaluation.subjects import ModelCall, Subject, ToolCall, Turn, describes

__all__ = [
    "DurableEvaluator",
    "Effect",
    "EffectBuilder",
    "Evaluation",
    "EvaluationClient",
    "EvaluationContext",
    "EvaluationRecord",
    "Evaluator",
    "ModelCall",
    "Outcome",
    "Review",
    "Settings",
    "Subject",
    "ToolCall",
    "Turn",
    "describes",
]
