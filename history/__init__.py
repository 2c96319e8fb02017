"""The permanent record: conversations, their messages, and everything that each run did."""

from history.results import AgentHistoryRecord, ConversationMessage, ConversationSummary, Role, RunHistoryLocation

__all__ = ["AgentHistoryRecord", "ConversationMessage", "ConversationSummary", "Role", "RunHistoryLocation"]
