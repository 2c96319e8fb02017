"""The action that gives many records the same values. It is kept only if it does just what its preview has shown."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.contrib import messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.models import CHANGE
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.timezone import get_current_timezone_name
from django.utils.translation import gettext as _

from dynmodel.admin.cells.requests import MAX_ROWS
from dynmodel.admin.cells.selection_form import Assignment, SelectionForm
from dynmodel.admin.cells.writing import RowWrite, lock_shown, seal_input, seal_stored, write_rows
from dynmodel.admin.changes.django_log import log_action
from dynmodel.admin.changes.pages import SEAL_INPUT, list_crumb, page, seal
from dynmodel.admin.changes.screens import ChangeScreens
from dynmodel.admin.kept_input import OWNER_INPUT, owner_token
from dynmodel.admin.screens import access_of
from dynmodel.admin.stale_forms import ENTITY_INPUT
from dynmodel.admin.values import record_name, record_url, value_text
from dynmodel.admin.zones import ZONE_INPUT
from dynmodel.records.constraints import in_words
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.records.wording.labels import counted_records, grouped
from dynmodel.storage.classes.entity_class import AttributeField, Record

#: Of the records that change, of the causes for a refusal, and of the records with one cause.
MAX_LISTED = 10
#: The button that confirms, and the input that tells the form from the list's own request.
CONFIRM, FORM = "confirm", "edit_form"


@dataclass(frozen=True)
class EditSelected:
    screens: ChangeScreens
    request: HttpRequest
    fields: Sequence[AttributeField]

    def respond(self, selection: QuerySet[Any]) -> HttpResponse:
        request = self.request
        keys = sorted(selection.order_by().prefetch_related(None).values_list("pk", flat=True)[: MAX_ROWS + 1])
        if not keys:
            return self._leave(_("The selected records are gone already."), messages.WARNING)
        if len(keys) > MAX_ROWS:
            text = _("You can edit %s records at a time. Narrow the list with a filter, and select them again.")
            return self._leave(text % grouped(MAX_ROWS), messages.ERROR)
        input_for = partial(self.screens.formfield_for_dbfield, request=request)
        form = SelectionForm(request.POST if FORM in request.POST else None, self.fields, input_for)
        preview: dict[str, Any] = {}
        if form.is_valid():
            with write_transaction() as write:
                rows, preview = self._rehearse(write, keys, form.assignments)
                if CONFIRM in request.POST and request.POST.get(SEAL_INPUT) == preview["seal"]:
                    return self._report(rows)
                transaction.set_rollback(True)
        carried = ("action", "select_across", ACTION_CHECKBOX_NAME)
        return page(
            request,
            "edit_selected",
            _("Edit %(records)s") % {"records": self._counted(len(keys))},
            [list_crumb(request, self.screens.entity_class)],
            form=form,
            media=self.screens.media + form.media,
            preview=preview,
            is_repeat=CONFIRM in request.POST,
            carried=[
                *((name, value) for name in carried for value in request.POST.getlist(name)),
                (FORM, "yes"),
                (OWNER_INPUT, owner_token(request.user)),
                (ENTITY_INPUT, self.screens.entity_class.entity.uid),
                (ZONE_INPUT, get_current_timezone_name()),
            ],
            back=self._list_url,
        )

    @property
    def _list_url(self) -> str:
        return f"{self.request.path}?{self.request.GET.urlencode()}".removesuffix("?")

    def _rehearse(
        self, write: WriteTransaction, keys: list[int], assignments: Sequence[Assignment]
    ) -> tuple[list[RowWrite], dict[str, Any]]:
        access, entity_class, fields = write.access, self.screens.entity_class, [each.field for each in assignments]
        stored = dict(sorted(lock_shown(write, entity_class, keys, fields).items()))
        rows = []
        for key, record in stored.items():
            inputs = {each.field: each.value_for(access, record) for each in assignments}
            if any(seal_input(each, value) != seal_stored(access, each, record) for each, value in inputs.items()):
                rows.append(RowWrite(key, inputs))
        words = [each.in_words(access) for each in assignments]
        write_rows(write, entity_class, rows)
        changed = [stored[row.key or 0] for row in rows if row.is_changed]
        refused: dict[str, list[Record]] = defaultdict(list)
        for row in (row for row in rows if row.problems):
            refused[" ".join(in_words(each, access) for each in row.problems)].append(stored[row.key or 0])
        refusals = sum(map(len, refused.values()))
        sealed = [
            *(f"{each.field.attribute.uid} {each.mode} {seal_input(each.field, each.value)}" for each in assignments),
            *(f"{record.pk} {seal_stored(access, each, record)}" for record in changed for each in fields),
            *(f"{row.key} refused" for row in rows if row.problems),
        ]
        return rows, {
            "seal": seal([str(write.state.stamp), *sealed]),
            "words": words,
            "changed": self._counted(len(changed)) if changed else "",
            "same": self._counted(same) if (same := len(stored) - len(changed) - refusals) else "",
            "refused": self._counted(refusals) if refusals else "",
            "causes": [self._cause(cause, records) for cause, records in list(refused.items())[:MAX_LISTED]],
            "more_refused": sum(map(len, list(refused.values())[MAX_LISTED:])),
            "labels": [each.field.verbose_name for each in fields],
            "samples": [
                (record_name(access, record), [value_text(access, each, record) for each in fields])
                for record in changed[:MAX_LISTED]
            ],
            "more_changed": max(len(changed) - MAX_LISTED, 0),
        }

    def _cause(self, text: str, records: list[Record]) -> dict[str, Any]:
        names = [(record_name(access_of(self.request), each), record_url(each)) for each in records[:MAX_LISTED]]
        return {"text": text, "names": names, "more": len(records) - len(names)}

    def _report(self, rows: Sequence[RowWrite]) -> HttpResponse:
        changed = [row.key for row in rows if row.key and row.is_changed]
        log_action(self.request, self.screens.entity_class, changed, CHANGE)
        text = _("Changed %(records)s.") % {"records": self._counted(len(changed))}
        if refused := sum(bool(row.problems) for row in rows):
            text += " " + _("Refused, and not changed: %(records)s.") % {"records": self._counted(refused)}
        return self._leave(text, messages.SUCCESS)

    def _counted(self, count: int) -> str:
        return counted_records(self.screens.entity_class, count)

    def _leave(self, text: str, level: int) -> HttpResponse:
        self.screens.message_user(self.request, text, level)
        return redirect(self._list_url)
