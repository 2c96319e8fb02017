from dataclasses import dataclass

from agent.builder.planners.interface import PlanningRequest, Reply
from agent.graph import AgentNode
from dynmodel.conf import Settings


@dataclass(frozen=True)
class LanguageModelPlanner:
    settings: Settings
    max_repairs: int = 3

    @property
    def name(self) -> str:
        return str(self.settings.llm)

    def reply(self, request: PlanningRequest, node: AgentNode) -> Reply:
        # Pydantic AI and the providers' SDKs take seconds to import, so only a run that needs them pays for it.
        from agent.builder.planners.language_model.dialogue import Dialogue

        return Dialogue(self.settings, request, node).reply()
