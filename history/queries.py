"""Reads the history, a page at a time. A conversation that does not exist is a NotFoundError."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from dynmodel.errors import NotFoundError
from dynmodel.http.paging import Page, PageRequest
from dynmodel.storage.text.matching import Holds, search_terms
from history.models import Conversation, HistoryRecord, Message
from history.results import AgentHistoryRecord, ConversationMessage, ConversationSummary, RunHistoryLocation

SNAPSHOT_TYPES = ("PlanProposed", "RunCompleted")
MAX_SEARCH_LENGTH = 200
SUMMARY_TYPE = "ConversationCompacted"


def conversations(page: PageRequest, search: str = "") -> Page[ConversationSummary]:
    return page.fetch(
        matching(Conversation.objects.filter(in_experiment=False), search), ConversationSummary.model_validate
    )


def matching(found: QuerySet[Conversation], search: str) -> QuerySet[Conversation]:
    """Those in which each word or quoted phrase occurs, in the title or in some message."""
    for word in search_terms(search[:MAX_SEARCH_LENGTH], limit=MAX_SEARCH_LENGTH):
        said = Message.objects.filter(Holds("content", word), conversation=OuterRef("id"))
        found = found.filter(Q(Holds("title", word)) | Exists(said))
    return found


def conversation(conversation_id: UUID) -> ConversationSummary:
    found = Conversation.objects.filter(id=conversation_id).first()
    if found is None:
        raise NotFoundError(f"There is no conversation {conversation_id}.")
    return ConversationSummary.model_validate(found)


def messages(conversation_id: UUID, page: PageRequest) -> Page[ConversationMessage]:
    conversation(conversation_id)
    return page.fetch(Message.objects.filter(conversation_id=conversation_id), message_value)


@dataclass(frozen=True)
class Recollection:
    """A conversation so far: the latest summary of its older turns, and the messages since, oldest first."""

    summary: str = ""
    messages: tuple[ConversationMessage, ...] = ()


def recollect(conversation_id: UUID, limit: int, *, without_run: UUID) -> Recollection:
    summaries = HistoryRecord.objects.filter(conversation_id=conversation_id, type=SUMMARY_TYPE).order_by("id")
    latest = summaries.values_list("payload", flat=True).last() or {}
    found = Message.objects.filter(conversation_id=conversation_id).exclude(run_id=without_run)
    if latest and (last := found.filter(id=latest["last_message_id"]).values_list("created_date", "id").first()):
        found = found.filter(Q(created_date__gt=last[0]) | Q(created_date=last[0], id__gt=last[1]))
    return Recollection(latest.get("summary", ""), tuple(map(message_value, found.reverse()[:limit]))[::-1])


def message_value(message: Message) -> ConversationMessage:
    known = {**vars(message), "actor": message.actor_name or None, "outcome": message.outcome or None}
    return ConversationMessage.model_validate(known)


def run_records(
    conversation_id: UUID, run_id: UUID, page: PageRequest, *, snapshots_only: bool = False
) -> Page[AgentHistoryRecord]:
    conversation(conversation_id)
    records = HistoryRecord.objects.filter(conversation_id=conversation_id, run_id=run_id).order_by("sequence")
    if snapshots_only:
        records = records.filter(type__in=SNAPSHOT_TYPES)
    return page.fetch(records, AgentHistoryRecord.model_validate)


def locate_run(run_id: UUID, page_size: int) -> RunHistoryLocation:
    """The page of messages on which the run starts."""
    first = Message.objects.filter(run_id=run_id).values_list("conversation_id", "created_date", "id").first()
    if first is None:
        raise NotFoundError(f"No message belongs to the run {run_id}.")
    conversation_id, created, key = first
    is_earlier = Q(created_date__lt=created) | Q(created_date=created, id__lt=key)
    earlier = Message.objects.filter(is_earlier, conversation_id=conversation_id).count()
    return RunHistoryLocation(conversation_id=conversation_id, message_page=earlier // page_size + 1)
