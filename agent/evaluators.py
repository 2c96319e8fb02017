from agent.builder.evaluators import DraftQuality, MeetsExpectations, RequestFidelity
from agent.judges import EqualsExpected, RubricJudge

__all__ = ["DraftQuality", "EqualsExpected", "MeetsExpectations", "RequestFidelity", "RubricJudge"]
