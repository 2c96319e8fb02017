"""The commands that take something back. Each must be the whole message, since its reply is no plan."""

import re

from agent.builder.planners.interface import Undo
from agent.builder.undo.past import Past
from dynmodel.schema.names import counted

_UNDO = re.compile(
    r"(?:undo(?: that| (?:the )?(?:last )?(?:(?P<count>[1-9]\d{0,5}) )?(?P<edits>edits?)| (?P<all>all)(?: edits)?"
    r"| (?:the )?(?P<samples>samples|sample records)| (?:the )?(?:last )?(?P<publish>publish))?"
    r"|restore version (?P<version>\d{1,9}))\.?",
    re.IGNORECASE | re.ASCII,
)


def undo_command(message: str, past: Past) -> Undo | None:
    """None if the message is no such command. A bare `undo` means whatever was done last."""
    if (found := _UNDO.fullmatch(" ".join(message.split()))) is None:
        return None
    is_bare, added = not any(found.groups()), past.samples
    if found["all"]:
        return Undo(text="You can take back all your unpublished edits.", target="edits")
    if found["edits"] or (is_bare and (past.edits or not past.versions)):
        count = int(found["count"] or 1)
        taken = min(count, len(past.edits))
        edits = "all your unpublished edits" if taken == len(past.edits) else f"your last {counted(taken, 'edit')}"
        return Undo(text=f"You can take back {edits.replace('1 edit', 'edit')}.", target="edits", number=count)
    samples_came_last = added and added.version == past.live_number and not added.came_with_version
    if found["samples"] or (samples_came_last and not found["version"]):
        return Undo(text="You can remove the sample records that were added last.", target="samples")
    number = int(found["version"]) if found["version"] else None
    return Undo(text="You can go back to an earlier version.", target="version", number=number)
