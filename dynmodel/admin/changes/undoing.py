"""Undo, Revert and Restore. Each first shows what it would do, and is kept only if it then does just that."""

from collections import Counter
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import get_text_list
from django.utils.translation import gettext as _

from dynmodel.admin.changes.change_sets import RECENT_CHANGES, TRASH
from dynmodel.admin.changes.offers import obstacle, with_undo
from dynmodel.admin.changes.pages import SEAL_INPUT, Crumb, admin_url, entity_url, list_crumb, page, seal
from dynmodel.admin.changes.rows import change_rows
from dynmodel.admin.screens import access_of
from dynmodel.errors import DynmodelError, NotFoundError, PermissionDeniedError
from dynmodel.records.automations.programs import EntityAutomations
from dynmodel.records.changelog.change_sets import Kind, fingerprints, pending_kinds, summarise
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import Change
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.records.undo import DELETIONS, UndoConflictError, Undone, undo
from dynmodel.records.wording.changes import headlines, outlook, source_in_words
from dynmodel.storage.classes.entity_class import EntityClass

MAX_PREVIEWED = 20
#: A rehearsal takes as long as the undo, and on SQLite it keeps every other writer waiting.
MAX_REHEARSED = 5000
_FIRE_INPUT = "fire_automations"
_REVERSES: dict[str, str] = {Change.Action.DELETE: Change.Action.RESTORE, Change.Action.UPDATE: Change.Action.UPDATE}


def undo_view(request: HttpRequest, change_set: UUID) -> HttpResponse:
    return _UndoPage(request, change_set, Q(), _("Undo"), _("Undo the rest"), RECENT_CHANGES.crumb(request)).respond()


def restore_view(request: HttpRequest, change_set: UUID) -> HttpResponse:
    origin = TRASH.crumb(request)
    note = _("Edits that were made after the delete are kept.")
    return _UndoPage(request, change_set, DELETIONS, _("Restore"), _("Restore the rest"), origin, note).respond()


def revert_view(request: HttpRequest, change_set: UUID, sequence: int) -> HttpResponse:
    reader = ChangeReader(access_of(request))
    change = reader.of_change_set(change_set).filter(id=sequence, record_id__isnull=False, is_side_effect=False).first()
    if change is None:
        return _not_found(request)
    history = entity_url(request, reader.entity_class(change), "history", change.record_id)
    origin = (_("History"), history)
    return _UndoPage(
        request, change_set, Q(id=sequence), _("Revert"), _("Revert the rest"), origin, leads_to=history
    ).respond()


def _not_found(request: HttpRequest) -> HttpResponse:
    messages.error(request, _("There is no such change. It may be too old, or its record may have been erased."))
    return redirect(admin_url(request, "index"))


@dataclass(frozen=True)
class _UndoPage:
    request: HttpRequest
    change_set: UUID
    only: Q
    #: The button's text, and what it is if something has to be left as it is.
    verb: str
    partial_verb: str
    #: The page from which the user is likely to have come.
    origin: Crumb
    note: str = ""
    leads_to: str | None = None

    def respond(self) -> HttpResponse:
        try:
            with write_transaction(self.request.user, "admin") as write:
                return self._attempt(write)
        except NotFoundError:
            return _not_found(self.request)
        except UndoConflictError as error:
            obstacles = list(error.conflicts)
        except DynmodelError as error:
            obstacles = [line for lines in (error.fields or {}).values() for line in lines] or [error.message]
        return self._page(obstacles=obstacles)

    def _attempt(self, write: WriteTransaction) -> HttpResponse:
        kinds = pending_kinds(write.state, self.change_set, self.only)
        if reason := obstacle(write.access, kinds):
            raise PermissionDeniedError(reason)
        return self._unrehearsed(write, kinds) or self._rehearsed(write, kinds)

    @property
    def _fires(self) -> bool:
        return _FIRE_INPUT in self.request.POST

    def _firing_choice(self, write: WriteTransaction, kinds: list[Kind]) -> dict[str, bool]:
        may_fire = any(EntityAutomations.of(write.state, each.entity_class).follows_writes for each in kinds)
        return {"may_fire": may_fire, "fires": self._fires}

    def _unrehearsed(self, write: WriteTransaction, kinds: list[Kind]) -> HttpResponse | None:
        """A large undo is previewed by the log's counts, and is then done whole. None if it needs a rehearsal.

        It does after a publish, which may have changed what fits, and once it has met a later edit.
        """
        reader = ChangeReader(write.access)
        found = summarise(reader, [self.change_set], self.only & Q(is_undone=False))
        parts = found[0].parts if found and found[0].version == write.state.number else []
        if sum(part.records for part in parts) <= MAX_REHEARSED:
            return None
        counts = Counter[tuple[EntityClass, str]]()
        for part in parts:
            counts[part.kind.entity_class, _REVERSES.get(part.kind.action, Change.Action.DELETE)] += part.records
        lines = [outlook(*kind, count) for kind, count in counts.items()]
        sealed = seal([str(write.state.stamp), str(self.change_set), *lines])
        if self.request.method != "POST":
            return self._page(
                seal=sealed, outlook=lines, hides=len(kinds) > len(parts), **self._firing_choice(write, kinds)
            )
        if self.request.POST.get(SEAL_INPUT) != sealed:
            return None
        try:
            with write_transaction():
                return self._report(reader, undo(write, self.change_set, only=self.only, fire_automations=self._fires))
        except UndoConflictError as error:
            if not error.avoidable:
                raise
        return None

    def _rehearse(self, write: WriteTransaction) -> tuple[Undone, str]:
        # The preview lists what is left as it is, and its button says that only the rest is undone.
        undone = undo(write, self.change_set, only=self.only, keep_later_edits=True)
        return undone, seal([str(write.state.stamp), str(len(undone.notes)), *fingerprints(undone.change_set)])

    def _rehearsed(self, write: WriteTransaction, kinds: list[Kind]) -> HttpResponse:
        reader = ChangeReader(write.access)
        if self._fires:
            # The preview was made without automations, so it is compared with such an undo, which is then taken back.
            with write_transaction(dry_run=True) as trial:
                is_as_previewed = self.request.POST.get(SEAL_INPUT) == self._rehearse(trial)[1]
            if is_as_previewed:
                fired = undo(write, self.change_set, only=self.only, keep_later_edits=True, fire_automations=True)
                return self._report(reader, fired)
        undone, sealed = self._rehearse(write)
        if self.request.POST.get(SEAL_INPUT) == sealed:
            return self._report(reader, undone)
        written = pending_kinds(write.state, undone.change_set)
        preview = {
            "outlook": [outlook(*kind, count) for kind, count in undone.counts.items()],
            "rows": change_rows(self.request, reader, undone.changes[:MAX_PREVIEWED]),
            "has_more": len(undone.changes) > MAX_PREVIEWED,
            "hides": any((kind.entity_class, kind.action) not in undone.counts for kind in written),
        }
        response = self._page(undone=undone, seal=sealed, **preview, **self._firing_choice(write, kinds))
        transaction.set_rollback(True)
        return response

    def _report(self, reader: ChangeReader, undone: Undone) -> HttpResponse:
        done = summarise(reader, [undone.change_set])
        phrases: list[Any] = [phrase for each in headlines(reader, done) for phrase in each]
        text = _("Done: %(changes)s.") % {"changes": get_text_list(phrases, _("and"))} if done else _("Done.")
        if undone.is_partial:
            text += " " + _("The rest was left as it is.")
        messages.success(self.request, with_undo(self.request, text, undone.change_set))
        listed = list_crumb(self.request, done[0].parts[0].kind.entity_class)[1] if done else None
        return redirect(self.leads_to or listed or admin_url(self.request, "index"))

    def _page(self, **context: Any) -> HttpResponse:
        reader = ChangeReader(access_of(self.request))
        found = summarise(reader, [self.change_set], self.only)
        if found:
            context |= {
                "original": found[0],
                "source": source_in_words(found[0].source),
                "phrases": headlines(reader, found)[0],
            }
        back = self.origin[1] or admin_url(self.request, "index")
        is_repeat = self.request.method == "POST"
        return page(
            self.request, "undo", self.verb, [self.origin], screen=self, back=back, is_repeat=is_repeat, **context
        )
