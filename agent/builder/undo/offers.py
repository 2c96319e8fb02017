"""From a planner's `Undo` to what a person is offered, and what that offer means by the time that they read it."""

from dataclasses import dataclass
from uuid import UUID

from agent.builder.planners.interface import Undo
from agent.builder.service_types import UndoOffer
from agent.builder.undo.past import Past, can_be_undone
from dynmodel.schema import diff
from dynmodel.schema.names import counted
from dynmodel.storage.models import Version
from dynmodel.storage.state import current_state
from history.models import HistoryRecord

MAX_CHANGES = 100

#: Said whatever the planner says, since it is what a person most needs to know and a model most often gets wrong.
VALUES_COME_BACK = (
    "Values that were removed or converted since then come back with it, unless somebody has purged or edited them. "
    "Nothing changes until you confirm the review."
)
_NOTHING_LIVE = "None of this is published, so no record is affected."
_ONLY_SAMPLES = "That removes only the sample records, and leaves the model as it is. You see a preview first."


@dataclass(frozen=True)
class Decision:
    text: str
    #: None if there is nothing of the kind to take back. `text` then says so.
    offer: UndoOffer | None = None


def decide(undo: Undo, past: Past) -> Decision:
    """Reads no database."""
    if undo.target == "edits":
        if not past.edits:
            return Decision("There are no unpublished edits to take back.")
        taken = past.edits[: undo.number or None]
        changes = tuple(change for each in taken for change in each.changes)
        offer = UndoOffer(target="edits", edits=len(taken), start=taken[-1].start, changes=_bounded(changes))
        return Decision(f"{undo.text}\n\n{_NOTHING_LIVE}", offer)
    if undo.target == "samples":
        if past.samples is None:
            return Decision("No recent publish has added sample records that are still there.")
        return Decision(
            f"{undo.text}\n\n{_ONLY_SAMPLES}", UndoOffer(target="samples", change_set=past.samples.change_set)
        )
    live = past.live_number
    number = live - 1 if undo.number is None else undo.number
    if live == 0:
        return Decision("Nothing is published yet, so there is no version to restore.")
    if number == 0:
        return Decision(
            "No version comes before the first. Ask to remove its entities instead, which keeps their values."
        )
    if number >= live:
        return Decision(f"Version {live} is the live one, so only an earlier one can be restored.")
    notes = [undo.text, f"This restores version {number}. {VALUES_COME_BACK}"]
    if past.samples and past.samples.version > number:
        notes.append(f"The {counted(past.samples.count, 'sample record')} added since can be removed separately.")
    if past.edits:
        notes.append("Your unpublished edits are kept, and you can carry them over afterwards.")
    return Decision("\n\n".join(notes), UndoOffer(target="version", version=number, live_version=live))


def offer_of(run_id: UUID) -> UndoOffer | None:
    """As it was made."""
    ends = HistoryRecord.objects.filter(run_id=run_id, type="RunCompleted", payload__has_key="undo")
    return next((UndoOffer.model_validate(each["undo"]) for each in ends.values_list("payload", flat=True)), None)


def as_of_now(offer: UndoOffer) -> UndoOffer:
    """With what a restore would change today, and whether it has been done."""
    if offer.target == "samples":
        return offer.model_copy(update={"is_done": not can_be_undone(offer.change_set)})
    if offer.target == "edits":
        return offer
    state, version = current_state(), Version.objects.get(number=offer.version or 0)
    since = list(Version.objects.filter(number__gt=offer.live_version or 0).values_list("number", "restores"))
    now = {
        "version_id": version.id,
        "changes": _bounded(tuple(each.message for each in diff(state.document, version.read()))),
        "published_since": tuple(sorted(number for number, _ in since)),
        "is_done": any(restores == version.number for _, restores in since),
    }
    return offer.model_copy(update=now)


def _bounded(changes: tuple[str, ...]) -> tuple[str, ...]:
    more = len(changes) - MAX_CHANGES
    return (*changes[:MAX_CHANGES], f"and {more:,} more") if more > 0 else changes
