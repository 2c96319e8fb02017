"""What the language model is told of earlier changes and of the sample records that wait. Both are bounded."""

import json
from collections.abc import Sequence

from agent.builder.planners.interface import Proposal, Rejection
from agent.builder.undo.past import Past
from dynmodel.review.sample_records.preview import SamplePreview
from dynmodel.schema.names import counted, listed
from dynmodel.schema.sample_records.tables import SampleTable

MAX_LINES = 6
MAX_LINE_LENGTH = 160
MAX_SAMPLES_LENGTH = 8000


def recent_changes(past: Past) -> str:
    parts = [f"Unpublished edit {at} from last:\n{_lines(each.changes)}" for at, each in enumerate(past.edits, 1)]
    if past.versions and not parts:
        parts.append("There are no unpublished edits.")
    for version in past.versions:
        title = f"Version {version.number}{' (live)' * (version.number == past.live_number)}"
        title += f", which restored version {version.restores}" if version.restores else ""
        changes = list(version.changes)
        if (samples := past.samples) and samples.version == version.number:
            added = f"{counted(samples.count, 'sample record')} added"
            if samples.came_with_version:
                title += f", with {added}"
            else:
                parts.append(f"{added}, with no change to the model.")
        parts.append(f"{title}:\n{_lines(changes)}")
    return "\n".join(["Newest first.", *parts]) if parts else ""


def _lines(changes: Sequence[str]) -> str:
    return listed([f"{each[:MAX_LINE_LENGTH]}{'…' * bool(each[MAX_LINE_LENGTH:])}" for each in changes], MAX_LINES)


def rejected_samples(rejection: Rejection) -> list[str]:
    if not isinstance(plan := rejection.proposal, Proposal) or not plan.samples:
        return []
    if rejection.about_rows:
        # One of them may have just turned out to be a record's value.
        return ["The last one had samples too, which are not repeated here. Write them anew, with less usual values."]
    return [f"The last one's samples: {_spelt(plan.samples)}"]


def _spelt(tables: Sequence[SampleTable]) -> str:
    return _within_limit([each.as_json() for each in tables], {each.entity: len(each.records) for each in tables})


def shown_samples(previews: Sequence[SamplePreview]) -> str:
    return _within_limit(
        [each.model_dump(exclude={"label"}) for each in previews], {each.entity: len(each.rows) for each in previews}
    )


def _within_limit(whole: object, counts: dict[str, int]) -> str:
    text = json.dumps(whole, ensure_ascii=False)
    return text if len(text) <= MAX_SAMPLES_LENGTH else f"Too many to repeat. By entity: {json.dumps(counts)}"


def waiting_samples(tables: Sequence[SampleTable]) -> str:
    if not tables:
        return ""
    return (
        "The next publish adds these sample records, and yours may link to them. They follow renames by themselves. "
        f"`samples` for one of these entities replace its records here, so repeat any that should stay."
        f"\n{_spelt(tables)}"
    )
