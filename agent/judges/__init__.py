"""The built-in evaluators that suit any agent."""

from agent.judges.equals_expected import EqualsExpected
from agent.judges.rubric import RubricJudge

__all__ = ["EqualsExpected", "RubricJudge"]
