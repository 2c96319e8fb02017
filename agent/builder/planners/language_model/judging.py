"""One question to the model whose answer is a JSON object, for the evaluators."""

from typing import Any

from agent.builder.planners.language_model.connection import Connection, Request
from agent.builder.planners.language_model.failures import ModelCallError, explain
from agent.builder.planners.language_model.replies import first_json_object
from agent.graph import AgentNode
from agent.graph.secrets import without_keys
from dynmodel.conf import Settings


def ask_for_json(settings: Settings, node: AgentNode, instructions: str, prompt: str) -> dict[str, Any]:
    """Raises PlannerError or UnusableReplyError."""
    try:
        response = Connection(settings, node).send(Request(instructions, prompt, purpose="judge"))
    except ModelCallError as error:
        raise explain(error.cause, settings) from None
    return first_json_object(without_keys(response.text or ""))
