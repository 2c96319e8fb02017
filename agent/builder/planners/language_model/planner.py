from dataclasses import dataclass

from agent.builder.planners.interface import PlanningRequest, Reply
from agent.builder.planners.language_model.prompt import instructions, user_prompt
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
        from agent.builder.planners.language_model.calling import ask

        return ask(self.settings, instructions(), user_prompt(request), node)
