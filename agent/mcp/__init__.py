"""`/mcp`: the records and the builder as tools for an assistant. Only `protocol` imports the SDK."""
