"""The values and originals with which deleted records come back, after whatever has been published meanwhile."""

from collections.abc import Iterator, Sequence

from dynmodel.records.changelog.converting import convert_logged
from dynmodel.records.changelog.encoding import Values, decode, is_same
from dynmodel.records.changelog.inline_originals import INLINE
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.models import Change
from dynmodel.records.tables import StoredTable
from dynmodel.records.undo.converted_fills import give_converted_fills
from dynmodel.records.undo.gaps import fill_gaps
from dynmodel.schema.conversions import Fidelity
from dynmodel.storage.migration.generations import write_histories
from dynmodel.storage.migration.marks import lineage, make_mark


class ReturningRecords:
    """For the deletes of different records of one entity, while `version` is live."""

    def __init__(self, table: StoredTable, shapes: ShapeReader, deletes: Sequence[Change], version: int) -> None:
        self._stored = table.entity_class.layout.catalogue.tables[table.entity_class.entity.uid]
        #: Those that have missed a publish, or whose originals went with their rows.
        self.outdated = [each for each in deletes if each.version != version or INLINE in each.before]
        self._converted = {
            uid: convert_logged(shapes, uid, stored, self.outdated, "before")
            for uid, stored in self._stored.attributes.items()
        }
        #: By the change's id.
        self.values: dict[int, Values] = {each.pk: each.before for each in deletes}
        for change in self.outdated:
            values = {uid: converted[change.pk].value for uid, converted in self._converted.items()}
            if change.version != version:
                known = shapes[change.shape_set_id].keys()
                give_converted_fills(table, shapes, values, known)
                fill_gaps(table, change.record_id or 0, values, known)
            self.values[change.pk] = values

    def misfits(self, change: Change) -> Iterator[tuple[str, Fidelity]]:
        """The uids of the logged values that do not come back exactly."""
        for uid, converted in self._converted.items():
            if uid in change.before and (fidelity := converted[change.pk].fidelity) is not Fidelity.EXACT:
                yield uid, fidelity

    def write_originals(self) -> None:
        """Once the records are in their table, so that restoring a version gives them what it gives the others."""
        for uid, stored in self._stored.attributes.items():
            if not (stored.originals and self.outdated):
                continue
            for change in self.outdated:
                converted, given = self._converted[uid][change.pk], self.values[change.pk][uid]
                _, values, marks = converted.history
                if not is_same(given, converted.value) and len(origins := lineage(values, marks)) > 1:
                    # It was filled, which is no write. A fill that stands in for a misfit keeps that as its origin.
                    origin = None if values[origins[1]] is None else origins[1]
                    values[-1] = decode(given, stored.column.shape)
                    marks[-1] = make_mark(values[-1], origin)
            write_histories(self._stored.name, stored, [each.history for each in self._converted[uid].values()])
