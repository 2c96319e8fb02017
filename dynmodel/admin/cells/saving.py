"""Saves the cells that were typed or pasted: all or none, and none over a value that the user has not seen."""

from collections.abc import Collection, Sequence
from typing import Any

from django.utils.translation import gettext as _

from dynmodel.admin.cells.describing import describe_value
from dynmodel.admin.cells.reading import column_reader
from dynmodel.admin.cells.requests import Edit, RowEdit
from dynmodel.admin.cells.writing import RowWrite, lock_shown, seal_input, seal_stored, write_rows
from dynmodel.admin.values import value_text
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.transactions import WriteTransaction
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record

Json = dict[str, Any]

#: Finding who changed a cell takes a query.
_MAX_ACTORS = 20


class CellSave:
    """The caller rolls back if `run` leaves `problems`. Each of those has a row's position and an attribute's uid."""

    def __init__(
        self,
        write: WriteTransaction,
        entity_class: EntityClass,
        editable: Collection[AttributeField],
        edits: Sequence[RowEdit],
    ) -> None:
        self._write, self._entity_class, self._edits = write, entity_class, edits
        self._fields = {each.attribute.uid: each for each in editable}
        self.rows = [RowWrite(each.id) for each in edits]
        self.problems: list[Json] = []
        self._conflicts = 0

    def run(self, *, may_add: bool, may_change: bool) -> None:
        named = [each for uid, each in self._fields.items() if any(uid in row.cells for row in self._edits)]
        stored = lock_shown(self._write, self._entity_class, {row.key for row in self.rows if row.key}, named)
        for each in named:
            self._read_column(each)
        writable = []
        for at, (row, edit) in enumerate(zip(self.rows, self._edits, strict=True)):
            for uid in edit.cells.keys() - self._fields.keys():
                self._note(at, uid, _("This column cannot be changed, or is no longer there."))
            if not (may_add if row.key is None else may_change):
                text = _("You may not add records here.") if row.key is None else _("You may not change this record.")
                self._note(at, None, text)
            elif row.key is not None and row.key not in stored:
                self._note(at, None, _("This record has been deleted, or you may no longer see it."))
            else:
                writable.append(row)
                for each in row.inputs if row.key else ():
                    self._check_conflict(at, each, stored[row.key or 0], edit.cells[each.attribute.uid])
        write_rows(self._write, self._entity_class, writable)
        for at, row in enumerate(self.rows):
            for faulty, text in row.problems:
                self._note(at, faulty.attribute.uid if faulty else None, text)

    def seals(self) -> list[dict[str, str]]:
        """For each row, the fingerprints of what was written. A further edit of a cell starts from that."""
        return [{each.attribute.uid: seal_input(each, row.inputs[each]) for each in row.inputs} for row in self.rows]

    def _read_column(self, field: AttributeField) -> None:
        uid = field.attribute.uid
        cells = [(row, edit.cells[uid]) for row, edit in zip(self.rows, self._edits, strict=True) if uid in edit.cells]
        read = column_reader(self._write.access, field, [cell for _row, cell in cells])
        for row, cell in cells:
            try:
                # In a new row, an empty cell leaves the attribute to its default.
                if (value := read(cell)) is not None or row.key is not None:
                    row.inputs[field] = value
            except ValueError as error:
                row.problems.append((field, str(error)))

    def _check_conflict(self, at: int, field: AttributeField, record: Record, edit: Edit) -> None:
        access = self._write.access
        if edit.seen is None or seal_stored(access, field, record) in (
            edit.seen,
            seal_input(field, self.rows[at].inputs[field]),
        ):
            return
        self._conflicts += 1
        reader = ChangeReader(access)
        change = reader.last_edit(self._entity_class, record.pk, field) if self._conflicts <= _MAX_ACTORS else None
        # After a publish, the value may differ because it was converted.
        if change and change.actor and change.version == self._write.state.number:
            text = _("%s has changed this meanwhile.") % change.actor
        else:
            text = _("This has been changed meanwhile.")
        theirs = describe_value(access, field, record) | {"shown": value_text(access, field, record)}
        self._note(at, field.attribute.uid, text, theirs=theirs)

    def _note(self, at: int, uid: str | None, message: str, **more: Any) -> None:
        self.problems.append({"row": at, "uid": uid, "message": str(message), **more})
