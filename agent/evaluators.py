from agent.builder.evaluators import DraftQuality, RequestFidelity

__all__ = ["DraftQuality", "RequestFidelity"]
