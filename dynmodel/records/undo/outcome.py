"""What an undo did, and what stood in its way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from dynmodel.errors import ConflictError
from dynmodel.records.access import Access
from dynmodel.records.changelog.visibility import RowVisibility
from dynmodel.records.models import Change
from dynmodel.records.names import record_names
from dynmodel.storage.classes.entity_class import EntityClass

MAX_DESCRIBED = 20


@dataclass(frozen=True)
class Undone:
    #: The undo's own change set, by which it can be undone in turn.
    change_set: UUID
    #: As far as the user may see them: how many records of each entity got each action, and the first changes.
    counts: dict[tuple[EntityClass, str], int]
    changes: list[Change]
    #: What was left as it is, or did not come back exactly.
    notes: list[str]
    #: Whether `keep_later_edits` has left something out.
    is_partial: bool


class UndoConflictError(ConflictError):
    def __init__(self, conflicts: Sequence[str], *, avoidable: bool = False) -> None:
        super().__init__(f"{_('Nothing was undone.')} {' '.join(conflicts[:3])}")
        self.conflicts = conflicts
        #: Whether `keep_later_edits` gets past all of them.
        self.avoidable = avoidable

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "conflicts": list(self.conflicts)}


class Remarks:
    """Sentences about records, for one user. All are counted, and the first are kept."""

    def __init__(self, access: Access) -> None:
        self._access, self._lines, self._more = access, dict[str, None](), 0

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, text: str) -> None:
        self._lines[text] = None

    def about(self, entity_class: EntityClass, key: int, text: str) -> None:
        is_known = RowVisibility.of(self._access).known_among(entity_class, [key])
        if not (is_known and self._access.may("view", entity_class.entity)):
            self.add(_("A record that you may not see cannot be put back as it was."))
        elif len(self._lines) < MAX_DESCRIBED:
            self.add(f"{record_names(self._access, entity_class, [key])[key]}: {text}")
        else:
            self._more += 1

    @property
    def lines(self) -> list[str]:
        return [*self._lines, *([_("And %(count)s more.") % {"count": f"{self._more:,}"}] if self._more else [])]
