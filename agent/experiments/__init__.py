"""Keeps examples of an agent's work, runs them through variants and evaluators, and compares the results."""

from agent.experiments.comparison import Change, Comparison, ExampleComparison, Side, compare
from agent.experiments.datasets import DatasetClient
from agent.experiments.experiments import ExperimentClient
from agent.experiments.values import (
    DatasetRecord,
    ExampleRecord,
    ExperimentRecord,
    ExperimentStatus,
    Trial,
    TrialStatus,
    VariantSummary,
    Verdict,
)

__all__ = [
    "Change",
    "Comparison",
    "DatasetClient",
    "DatasetRecord",
    "ExampleComparison",
    "ExampleRecord",
    "ExperimentClient",
    "ExperimentRecord",
    "ExperimentStatus",
    "Side",
    "Trial",
    "TrialStatus",
    "VariantSummary",
    "Verdict",
    "compare",
]
