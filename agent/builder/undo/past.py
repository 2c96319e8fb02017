"""What can be taken back: the editor's last edits, the latest versions, and the sample records that were last added."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from dynmodel.records.models import Change
from dynmodel.review.assessment import read_snapshot
from dynmodel.schema import Document, ModelInvalidError, Snapshot, diff
from dynmodel.schema.sample_records.marker import samples_named
from dynmodel.storage.models import SampleSet, Version
from dynmodel.storage.state import ModelState
from history.results import Value

MAX_EDITS = 5
MAX_VERSIONS = 5


class Edit(Value):
    #: As a diff words them, here and below. So they hold no record's value.
    changes: tuple[str, ...]
    #: Which of the editor's earlier texts it started from. None stands for the baseline.
    start: int | None = None


class PastVersion(Value):
    number: int
    restores: int | None = None
    changes: tuple[str, ...]


class PastSamples(Value):
    change_set: UUID
    count: int
    #: The version that was live afterwards, and whether the same publish made it.
    version: int
    came_with_version: bool


class Past(Value):
    #: Newest first. Together they lead from the baseline to the editor's text, so the last may stand for many.
    edits: tuple[Edit, ...] = ()
    #: The live one first.
    versions: tuple[PastVersion, ...] = ()
    samples: PastSamples | None = None

    @property
    def live_number(self) -> int:
        return self.versions[0].number if self.versions else 0


@dataclass(frozen=True)
class EditorState:
    document: Document
    samples_id: UUID | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, state: ModelState) -> "EditorState":
        """Raises ModelInvalidError."""
        return cls(read_snapshot(snapshot, state).document, samples_named(snapshot.candidate_yaml))

    def changes_from(self, earlier: "EditorState") -> tuple[str, ...]:
        messages = [each.message for each in diff(earlier.document, self.document)]
        if self.samples_id != earlier.samples_id:
            messages.append("Add sample records" if self.samples_id else "Leave the sample records out")
        return tuple(messages)


def last_texts(history: Sequence[Snapshot], present: Snapshot | None) -> tuple[str, ...]:
    """The last texts on the way to `present`, oldest first.

    What was done and taken back again is left out, so that a second undo goes further back and is no redo.
    """
    if present is None:
        return ()
    path: list[str] = []
    for each in (*history, present):
        if each.baseline_version_id != present.baseline_version_id:
            path.clear()
        elif each.candidate_yaml in path:
            del path[path.index(each.candidate_yaml) + 1 :]
        else:
            path.append(each.candidate_yaml)
    return tuple(path[:-1][-MAX_EDITS:])


def edits_between(baseline: Document, earlier: Sequence[EditorState | None], present: EditorState) -> tuple[Edit, ...]:
    """`earlier` is oldest first, with None for a text that cannot be read."""
    edits, after, origin = [], present, EditorState(baseline)
    for start, before in [*reversed(list(enumerate(earlier))), (None, origin)]:
        if after == origin:
            break
        if before and (changes := after.changes_from(before)):
            edits.append(Edit(changes=changes, start=start))
            after = before
    return tuple(edits)


def read_past(present: EditorState, baseline_id: UUID | None, texts: Sequence[str], state: ModelState) -> Past:
    def read(text: str) -> EditorState | None:
        with suppress(ModelInvalidError):
            return EditorState.of(Snapshot(baseline_version_id=baseline_id, candidate_yaml=text), state)
        return None

    latest = Version.objects.filter(number__lte=state.number).defer("document")[:MAX_VERSIONS]
    added = SampleSet.objects.filter(version__gt=state.number - MAX_VERSIONS).order_by("-added_date")
    last = next((each for each in added[:MAX_VERSIONS] if can_be_undone(each.change_set)), None)
    return Past(
        edits=edits_between(state.document_of(baseline_id), [read(each) for each in texts], present),
        versions=tuple(
            PastVersion(number=each.number, restores=each.restores, changes=tuple(c["message"] for c in each.changes))
            for each in latest
        ),
        samples=PastSamples.model_validate(last) if last else None,
    )


def can_be_undone(change_set: UUID | None) -> bool:
    return change_set is not None and Change.objects.filter(change_set=change_set, is_undone=False).exists()
