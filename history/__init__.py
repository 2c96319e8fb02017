"""The permanent record: conversations, their messages, and everything that each run did."""

from history.values import AgentHistoryRecord, ConversationMessage, ConversationSummary, Role, RunHistoryLocation

__all__ = ["AgentHistoryRecord", "ConversationMessage", "ConversationSummary", "Role", "RunHistoryLocation"]
