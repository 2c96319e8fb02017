"""The durable agent runtime (`agent.graph`), and the model-building agent on it (`agent.service`)."""

__all__: list[str] = []
