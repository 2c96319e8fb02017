from agent.builder.models import BuilderRun, ConversationSession, Draft
from agent.graph.models import ChunkRow, HumanInput, JournalEntry, NestedOperation, Run, Task, WorkerHeartbeat

__all__ = [
    "BuilderRun",
    "ChunkRow",
    "ConversationSession",
    "Draft",
    "HumanInput",
    "JournalEntry",
    "NestedOperation",
    "Run",
    "Task",
    "WorkerHeartbeat",
]
