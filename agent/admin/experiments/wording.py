"""Examples, results and figures in the words of the screens."""

import json
from collections.abc import Sequence
from typing import Any

from django.utils.text import Truncator
from django.utils.translation import gettext as _

from agent.builder.service_types import AGENT_NAME as BUILDER
from agent.experiments import Change, Trial, TrialStatus
from history.transcript import outcome_in_words

_LINE_LENGTH = 160


def agent_label(agent: str) -> str:
    return _("The builder") if agent == BUILDER else agent


def input_of(agent: str, args: Sequence[Any]) -> Any:
    """The part of the arguments that a person knows the example by."""
    if len(args) != 1:
        return args or None
    return args[0].get("request") if agent == BUILDER and isinstance(args[0], dict) else args[0]


def output_of(agent: str, output: Any) -> Any:
    if agent != BUILDER or not isinstance(output, dict):
        return output
    parts = [
        outcome_in_words(output.get("outcome", "")),
        output.get("summary"),
        output.get("detail"),
        *output.get("options", ()),
    ]
    return "\n".join(str(each) for each in parts if each)


def value_line(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Truncator(text[: _LINE_LENGTH + 1]).chars(_LINE_LENGTH)


def change_badge(change: Change) -> tuple[str, str]:
    """Its words, and the class that colours it."""
    return {
        Change.REGRESSED: (_("Worse"), "FAILED"),
        Change.IMPROVED: (_("Better"), "SUCCEEDED"),
        Change.UNCHANGED: (_("Same"), "UNUSED"),
        Change.UNMATCHED: (_("Not compared"), "WAITING"),
    }[change]


def trial_badge(trial: Trial) -> tuple[str, str]:
    if trial.status is TrialStatus.DONE:
        return (_("Passed"), "SUCCEEDED") if trial.passed else (_("Not passed"), "FAILED")
    return {
        TrialStatus.PENDING: (_("Waiting for its turn"), "UNUSED"),
        TrialStatus.RUNNING: (_("Running"), "RUNNING"),
        TrialStatus.JUDGING: (_("Being judged"), "RUNNING"),
        TrialStatus.CANCELLED: (_("Cancelled"), "CANCELLED"),
    }[trial.status]
