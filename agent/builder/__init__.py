"""The agent that turns a request into a draft of the model. It has no way to publish one."""

__all__: list[str] = []
