"""The agent service over HTTP and websockets."""

__all__: list[str] = []
