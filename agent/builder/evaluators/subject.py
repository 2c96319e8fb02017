"""A builder run as its evaluators see it. All of it outlives the conversation's session."""

from dataclasses import replace

from agent.builder.models import RunDocuments
from agent.builder.service_types import AGENT_NAME, Plan
from agent.evaluation import Subject, Turn, describes
from dynmodel.schema import Document, Snapshot, write_yaml
from history.models import HistoryRecord, Message

MAX_TURNS = 100
NO_DRAFT = "The run made no draft."


@describes(AGENT_NAME)
def describe(subject: Subject) -> Subject:
    own = list(Message.objects.filter(run_id=subject.run_id))
    if not own:
        return subject
    request, reply = own[0], own[1] if len(own) > 1 else None
    earlier = Message.objects.filter(conversation=request.conversation_id, created_date__lte=own[-1].created_date)
    proposed = HistoryRecord.objects.filter(run_id=subject.run_id, type="PlanProposed").order_by("sequence").last()
    subject = replace(
        subject,
        input=request.content,
        output=reply and reply.content,
        outcome=reply.outcome if reply else None,
        transcript=tuple(Turn(each.role, each.content) for each in reversed(earlier.reverse()[:MAX_TURNS])),
        plan=proposed and Plan.model_validate(proposed.payload["plan"]),
    )
    if documents := RunDocuments.objects.filter(run=subject.run_id).first():
        draft = Snapshot(baseline_version_id=documents.baseline_version_id, candidate_yaml=documents.draft_yaml)
        return replace(subject, draft=draft, starting_yaml=write_yaml(Document.model_validate(documents.start)))
    return subject
