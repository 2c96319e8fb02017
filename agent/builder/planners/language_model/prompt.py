"""What the language model is shown."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from agent.builder.planners.interface import PlanningRequest
from dynmodel.schema import Document, write_yaml

MAX_EARLIER_MESSAGE_LENGTH = 4000

_UIDS: dict[str, Any] = {
    "entities": {"__all__": {"uid": True, "attributes": {"__all__": {"uid"}}}},
    "enumerations": {"__all__": {"uid": True, "values": {"__all__": {"uid"}}}},
}


@cache
def instructions() -> str:
    return Path(__file__).with_name("instructions.md").read_text(encoding="utf-8")


def user_prompt(request: PlanningRequest) -> str:
    asked, unexecuted = request.context.answered_question, request.context.unexecuted_plan
    counts = request.rows.record_counts()
    sections = {
        "earlier_messages": "\n".join(
            _json({"role": message.role.lower(), "text": message.content[:MAX_EARLIER_MESSAGE_LENGTH]})
            for message in request.earlier_messages
        ),
        "current_model": "# This is what your operations apply to, whatever earlier messages say.\n"
        + write_yaml(Document.model_validate(request.document.model_dump(exclude=_UIDS))),
        "record_counts": _json(counts) if counts else "",
    }
    if unexecuted:
        steps = [{"action": step.action, "entity": step.entity, **step.arguments} for step in unexecuted.steps]
        sections["plan_not_executed"] = (
            "You proposed this, and the administrator wrote the request below instead of approving it. None of it is "
            f"in the current model. If the request amends it, propose the whole amended plan.\n{_json(steps)}"
        )
    sections["request"] = (
        f"{asked.request}\n\nYou asked: {asked.question}\nThe answer: {request.text}" if asked else request.text
    )
    if request.rejections:
        attempts = [
            _json(
                {
                    "operations": [{"action": op.action, **op.as_json()} for op in each.proposal.operations],
                    "problems": each.problems,
                }
            )
            for each in request.rejections
        ]
        sections["rejected_plans"] = "\n".join(
            ["These plans of yours failed a dry run and were not applied. Send a whole corrected plan.", *attempts]
        )
    return "\n\n".join(f"<{tag}>\n{text.strip()}\n</{tag}>" for tag, text in sections.items() if text)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
