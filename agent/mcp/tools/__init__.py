"""The tools. Their number does not grow with the model, and none of them publishes, restores or purges."""

from agent.mcp.tools import describing, modelling, reading, writing
from agent.mcp.tools.base import Caller, Tool

__all__ = ["TOOLS", "Caller", "Tool", "tools_for"]

TOOLS = {tool.name: tool for module in (describing, reading, writing, modelling) for tool in module.TOOLS}


def tools_for(caller: Caller) -> list[Tool]:
    return [tool for tool in TOOLS.values() if tool.is_for(caller)]
