"""The rows of a table of changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from dynmodel.admin.changes.offers import obstacle
from dynmodel.admin.changes.pages import Crumb, admin_url, entity_url
from dynmodel.records.changelog.change_sets import Kind
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import Change
from dynmodel.records.wording.changes import Line, WordedChange, changes_in_words, source_in_words


@dataclass(frozen=True)
class Row:
    occurred_at: datetime
    actor: str | None
    source: str
    headline: str
    #: Where the headline and the time lead.
    url: str | None = None
    change_set_url: str | None = None
    lines: Sequence[Line] = ()
    #: Further phrases under the headline.
    details: Sequence[str] = ()
    is_undo: bool = False
    is_undone: bool = False
    buttons: Sequence[Crumb] = ()


def change_rows(request: HttpRequest, reader: ChangeReader, changes: Sequence[Change], own: Any = None) -> list[Row]:
    """`own` is the entity's uid and the id of the record whose history this is, which needs no name in each row."""
    rows = []
    for worded in changes_in_words(reader, changes):
        change = worded.change
        is_own = (change.entity, change.record_id) == own
        has_history = not is_own and change.record_id is not None
        rows.append(
            Row(
                change.occurred_at,
                change.actor,
                source_in_words(change.source),
                own_headline(change.action) if is_own else worded.headline,
                url=entity_url(request, worded.entity_class, "history", change.record_id) if has_history else None,
                change_set_url=admin_url(request, "dynmodel_change_set", change.change_set),
                lines=worded.lines,
                is_undo=change.undoes is not None,
                is_undone=change.is_undone,
                buttons=_buttons(request, reader, worded),
            )
        )
    return rows


def own_headline(action: str) -> str:
    texts: dict[str, str] = {
        Change.Action.CREATE: _("Added."),
        Change.Action.UPDATE: _("Changed."),
        Change.Action.DELETE: _("Deleted."),
        Change.Action.RESTORE: _("Restored."),
    }
    return texts[action]


def _buttons(request: HttpRequest, reader: ChangeReader, worded: WordedChange) -> list[Crumb]:
    change = worded.change
    lacks_values = not change.has_values and change.action in (Change.Action.UPDATE, Change.Action.DELETE)
    kind = Kind(worded.entity_class, change.action, change.is_side_effect)
    if change.is_undone or lacks_values or obstacle(reader.access, [kind]):
        return []
    if change.action == Change.Action.LOAD:
        return [(_("Undo the import"), admin_url(request, "dynmodel_undo", change.change_set))]
    # Alone, a record would come back without its children, and a link without what it led to.
    if change.action == Change.Action.DELETE or change.is_side_effect:
        return [(_("Restore"), admin_url(request, "dynmodel_restore_deleted", change.change_set))]
    return [(_("Revert"), admin_url(request, "dynmodel_revert", change.change_set, change.pk))]
