from agent.builder.graph import topology

__all__ = ["topology"]
