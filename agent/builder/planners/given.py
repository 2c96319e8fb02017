"""Stands in for a planner when the plan came with the request."""

from dataclasses import dataclass

from agent.builder.planners.interface import PlanningRequest, Proposal, Reply
from agent.graph import AgentNode


@dataclass(frozen=True)
class GivenPlan:
    proposal: Proposal
    name: str = "mcp"
    max_repairs: int = 0

    def reply(self, request: PlanningRequest, node: AgentNode) -> Reply:
        return self.proposal
