"""Takes a value that was outside its table, such as in the trash, through the conversions that it has missed.

It ends with the value, the originals and the marks that it would have had in the table, so a restore treats it alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dynmodel.schema.conversions import Directory, Fidelity, Shape, convert
from dynmodel.schema.notation.formats import ColumnNotation
from dynmodel.schema.notation.stored_texts import settled_by
from dynmodel.schema.scope import Scope
from dynmodel.storage.catalogue import Catalogue, Original, StoredAttribute
from dynmodel.storage.classes.fields import check_storable
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.marks import last_written, lineage, make_mark
from dynmodel.storage.migration.originals import History
from dynmodel.storage.models import Version
from dynmodel.storage.physical import linked_records

_BEST_FIRST = (Fidelity.EXACT, Fidelity.ALTERED, Fidelity.LOST)


@dataclass(frozen=True)
class _Step:
    """One publish that rewrote the attribute."""

    #: As that publish had it. The catalogue has only what it was widened to afterwards.
    target: Shape
    #: For a restore, the generation that was live in the restored version.
    generation: int | None
    notation: ColumnNotation


def generation_in(stored: StoredAttribute, version: int) -> int:
    return sum(original.until <= version for original in stored.originals)


def convert_storable(
    value: Any, source: Shape, target: Shape, directory: Directory, notation: ColumnNotation
) -> tuple[Any, Fidelity]:
    # It was not among the rows from which the format was chosen.
    notation = settled_by(notation, target.definition, value)
    converted, fidelity = (
        (value, Fidelity.EXACT) if source == target else convert(value, source, target, directory, notation)
    )
    try:
        check_storable(converted)
    except ValueError:
        return None, Fidelity.LOST
    return converted, fidelity


class Replay:
    """Fills are left out, since they read the other records as they were then."""

    def __init__(self, catalogue: Catalogue, directory: Directory) -> None:
        self._catalogue, self._directory = catalogue, directory
        self._versions: dict[int, tuple[Version, Layout]] = {}
        self._steps: dict[tuple[str, int], _Step] = {}
        self._records: dict[Shape, Any] = {}

    def run(self, uid: str, stored: StoredAttribute, history: History) -> Fidelity:
        """Extends a history that ends in an earlier generation, and returns how exact its last value is."""
        _, values, marks = history
        shapes = [column.shape for column in stored.generations]
        fidelities = [Fidelity.EXACT] * len(values)
        for generation in range(len(values), len(shapes)):
            step = self._step(uid, stored.originals[generation - 1], shapes[generation])
            start = self._origin(step, shapes, values, marks)
            value, fidelity = self._convert(values[start], shapes[start], step)
            values.append(value)
            marks.append(make_mark(value, start))
            fidelities.append(max(fidelity, fidelities[start], key=_BEST_FIRST.index))
        return fidelities[-1]

    def _origin(self, step: _Step, shapes: Sequence[Shape], values: list[Any], marks: list[Any]) -> int:
        """The generation that the new value is made from, as `cells` chooses it."""
        if step.generation is not None:
            return last_written(values, marks, step.generation)
        for at in lineage(values, marks)[:0:-1]:
            is_kin = shapes[at].family == step.target.family
            if is_kin and self._convert(values[at], shapes[at], step) == (values[at], Fidelity.EXACT):
                return at
        return len(values) - 1

    def _convert(self, value: Any, source: Shape, step: _Step) -> tuple[Any, Fidelity]:
        target = step.target
        converted, fidelity = convert_storable(value, source, target, self._directory, step.notation)
        # A number becomes a link only to a record that exists. A link stays one, since its target may be in the trash.
        if converted is not None and target.is_link and not source.is_link:
            if target not in self._records:
                self._records[target] = linked_records(target, self._catalogue)
            records, keys = self._records[target], converted if target.type == "many" else [converted]
            if records is None or (source.type == "integer" and not records.filter(pk__in=keys).exists()):
                return None, Fidelity.LOST
        return converted, fidelity

    def _step(self, uid: str, original: Original, shape: Shape) -> _Step:
        number = original.until
        if number not in self._versions:
            found = Version.objects.get(number=number)
            self._versions[number] = found, Layout(Scope(found.read()), self._catalogue)
        if (uid, number) not in self._steps:
            version, layout = self._versions[number]
            # A link is never widened, and only the catalogue knows whether its target has been purged.
            if not shape.is_link:
                shape = next(layout.shape(each) for _, each in layout.scope.document.attributes() if each.uid == uid)
            self._steps[uid, number] = _Step(
                shape, original.slot.origin if original.slot and version.restores else None, original.notation
            )
        return self._steps[uid, number]
