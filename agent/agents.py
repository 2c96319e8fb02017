from agent.builder import graph as builder
from agent.evaluation import graph as evaluation

__all__ = ["builder", "evaluation"]
