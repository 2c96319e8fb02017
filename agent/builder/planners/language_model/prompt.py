"""What the language model is shown."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings

from agent.builder.planners.interface import PlanningRequest, Proposal, Query
from agent.builder.planners.language_model.memory import transcript
from agent.builder.planners.language_model.model_view import ModelView
from agent.builder.planners.language_model.recent import (
    recent_changes,
    rejected_samples,
    shown_samples,
    waiting_samples,
)
from agent.builder.planners.language_model.topics import TOPICS, Topic
from dynmodel.schema.types import TYPES
from history.queries import Recollection

_TOPICS = (
    "# Topics\nThese are possible too. If the request touches one, first use look_up with its name in `topics`, "
    "which gives you its instructions and operations."
)


@cache
def instructions(opened: tuple[Topic, ...] = ()) -> str:
    """The fixed text, with that of the `opened` topics and an index of the others."""
    text = Path(__file__).with_name("instructions.md").read_text(encoding="utf-8")
    types = "\n".join(f"- `{name}`: {definition.advice}" for name, definition in TYPES.items())
    topics = [topic.text for topic in opened]
    if index := [f"- `{topic.name}`: {topic.covers}." for topic in TOPICS if topic not in opened]:
        topics.append("\n".join([_TOPICS, *index, ""]))
    text = text.replace("{types}", types).replace("{topics}", "\n".join(topics))
    return text.replace("auth.User", settings.AUTH_USER_MODEL)


def request_text(request: PlanningRequest) -> str:
    asked = request.context.answered_question
    return f"{asked.request}\n\nYou asked: {asked.question}\nThe answer: {request.text}" if asked else request.text


def user_prompt(request: PlanningRequest, earlier: Recollection, view: ModelView, complaint: str) -> str:
    """`complaint` says what was wrong with the form of the last reply, if anything."""
    unexecuted, counts = request.context.unexecuted_plan, request.rows.record_counts(view.entities)
    sections = {
        "conversation_summary": earlier.summary,
        "earlier_messages": "\n".join(transcript(earlier.messages)),
        **view.sections(),
        "record_counts": _json(counts) if counts else "",
        "recent_changes": recent_changes(request.past),
        "waiting_samples": waiting_samples(request.samples),
    }
    if unexecuted:
        steps = [{"action": step.action, "entity": step.entity, **step.arguments} for step in unexecuted.steps]
        sections["plan_not_executed"] = (
            "You proposed this earlier. It was not carried out, and the administrator has not cancelled it. They may "
            "have edited the current model since. If the request amends this plan or asks for it again, propose the "
            f"whole plan as it should now be.\n{_json(steps)}"
        )
        if unexecuted.samples:
            sections["plan_not_executed"] += f"\nIts samples, as shown: {shown_samples(unexecuted.samples)}"
    if request.earlier_queries:
        sections["your_earlier_queries"] = "\n".join(_json(each.as_json()) for each in request.earlier_queries)
    sections["request"] = request_text(request)
    if request.rejections:
        attempts = [_json({**_attempt(each.proposal), "problems": each.problems}) for each in request.rejections]
        attempts += rejected_samples(request.rejections[-1])
        opening = "These plans of yours failed a dry run and were not applied. Send a whole corrected plan."
        if isinstance(request.rejections[-1].proposal, Query):
            opening = "These replies of yours failed their checks and were not run. Send a whole corrected one."
        if request.rejections[-1].about_rows:
            opening += (
                " The last one's problems are with existing records. If it is just what was asked for and only "
                "correcting those records will help, send the same operations again, and say so in the summary."
            )
        sections["rejected_plans"] = "\n".join([opening, *attempts])
    if complaint:
        sections["unusable_reply"] = f"Your last reply could not be used. Send it again, whole. {complaint}"
    text = "\n\n".join(f"<{tag}>\n{text.strip()}\n</{tag}>" for tag, text in sections.items() if text)
    return text.encode(errors="replace").decode()


def _attempt(reply: Proposal | Query) -> dict[str, Any]:
    if isinstance(reply, Query):
        return {"query": reply.as_json()}
    return {"operations": [{"action": op.action, **op.as_json()} for op in reply.operations]}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
