"""An experiment's builder run has a conversation like any other. No list shows it, and it goes with its runs."""

from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef

from agent.builder.models import ConversationSession
from agent.graph import RunContext
from agent.graph.models import Run
from dynmodel.errors import InvalidArgumentError
from history.models import Conversation, Message


def keep_apart(run: RunContext, conversation_id: UUID) -> None:
    """As the run starts. The first run of a conversation decides whether it is an experiment's."""
    conversation = Conversation.objects.filter(id=conversation_id)
    if not conversation.exclude(in_experiment=run.in_experiment).exists():
        return
    if not run.in_experiment or Message.objects.filter(conversation=conversation_id).exclude(run_id=run.id).exists():
        raise InvalidArgumentError("A conversation cannot have both real runs and an experiment's. Start a new one.")
    conversation.update(in_experiment=True)


def prune_conversations() -> None:
    runs = Message.objects.filter(Exists(Run.objects.filter(id=OuterRef("run_id"))), conversation=OuterRef("id"))
    is_open = Exists(ConversationSession.objects.filter(conversation=OuterRef("id")))
    spent = Conversation.objects.filter(~Exists(runs), ~is_open, in_experiment=True)
    while batch := list(spent.values_list("id", flat=True)[:50]):
        with transaction.atomic():
            spent.filter(id__in=batch).delete()
