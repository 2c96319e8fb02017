"""A conversation as its page in the admin tells it: the messages, with the plan that each request led to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from history.models import Conversation, Message
from history.results import Role

__all__: list[str] = []

_OUTCOMES = {
    "DRAFT_READY": _("Made a draft"),
    "NEEDS_INPUT": _("Asked a question"),
    "ANSWERED": _("Answered"),
    "OUT_OF_SCOPE": _("Not something that it can do"),
    "FAILED": _("Failed"),
    "CANCELLED": _("Cancelled"),
    "TIMED_OUT": _("Took too long"),
}


@dataclass(frozen=True)
class Entry:
    message: Message
    outcome: str
    #: The plan that was proposed in reply to this message, as it was recorded, and what became of it.
    plan: dict[str, Any] | None
    decision: str


def outcome_in_words(outcome: str) -> str:
    return str(_OUTCOMES.get(outcome) or outcome.replace("_", " ").capitalize())


def transcript(conversation: Conversation, messages: Sequence[Message]) -> list[Entry]:
    records = conversation.records.filter(
        run_id__in={each.run_id for each in messages if each.run_id},
        type__in=("PlanProposed", "PlanApproved", "RunCompleted"),
    )
    payloads: dict[UUID | None, dict[str, Any]] = defaultdict(dict)
    for record in records.order_by("sequence"):
        payloads[record.run_id][record.type] = record.payload
    entries = []
    for message in messages:
        events = payloads[message.run_id] if message.role == Role.USER else {}
        plan = events.get("PlanProposed", {}).get("plan")
        entries.append(Entry(message, outcome_in_words(message.outcome), plan, _decision(events) if plan else ""))
    return entries


def _decision(events: dict[str, Any]) -> str:
    if "PlanApproved" not in events:
        return str(_("Not approved") if "RunCompleted" in events else _("Waiting for approval"))
    actor = events["PlanApproved"].get("actor")
    return _("Approved by %s") % actor if actor else str(_("Approved"))
