"""What the publishes since a change have made of its values, for a record that was not in its table meanwhile."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dynmodel.records.changelog.encoding import decode, encode
from dynmodel.records.changelog.inline_originals import logged_inline
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.models import Change
from dynmodel.schema.conversions import Fidelity
from dynmodel.storage.catalogue import StoredAttribute
from dynmodel.storage.migration.originals import History, read_originals
from dynmodel.storage.migration.replay import generation_in


@dataclass(frozen=True)
class Converted:
    #: In today's shape, as the log spells it.
    value: Any
    fidelity: Fidelity
    #: Its value in every generation, and the marks between those.
    history: History


def convert_logged(
    shapes: ShapeReader, uid: str, stored: StoredAttribute, changes: Sequence[Change], side: str
) -> dict[int, Converted]:
    """One attribute's value on one side of each change, by the change's id. The changes are of one entity."""
    histories: dict[int, History] = {}
    deleted = defaultdict(list)
    for change in changes:
        generation = generation_in(stored, change.version)
        history: History = (change.record_id or 0, [None] * (generation + 1), [None] * generation)
        if (logged := getattr(change, side).get(uid)) is not None:
            history[1][-1] = decode(logged, shapes[change.shape_set_id][uid])
        histories[change.pk] = history
        # A record's originals outlive its delete, and still stand behind the value that it had then.
        if change.action == Change.Action.DELETE:
            deleted[generation].append(history)
    for generation, group in deleted.items():
        earlier = stored.model_copy(update={"originals": stored.originals[:generation]})
        read_originals(earlier, sorted(group, key=lambda history: history[0]))
    converted = {}
    for change in changes:
        _, values, marks = history = histories[change.pk]
        for at, (value, mark) in enumerate(logged_inline(getattr(change, side), uid, stored)):
            values[at], marks[at] = value, mark
        fidelity = shapes.replay.run(uid, stored, history)
        converted[change.pk] = Converted(encode(values[-1], stored.column.shape), fidelity, history)
    return converted
