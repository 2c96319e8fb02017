from agent.automations import graph as automations
from agent.builder import examples as builder_examples
from agent.builder import graph as builder
from agent.evaluation import graph as evaluation

__all__ = ["automations", "builder", "builder_examples", "evaluation"]
