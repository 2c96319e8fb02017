"""The page with the form of a record or a host record. It is saved whole, or shown again with all its input."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import TO_FIELD_VAR
from django.contrib.admin.utils import unquote
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from dynmodel.admin.deleted_records import RESTORE_INPUT, deleted_record_page, restore_record
from dynmodel.admin.kept_input import (
    INPUT_IS_BACK,
    NOTHING_WAITING,
    OWNER_INPUT,
    RESUME_PARAMETER,
    ParkedForm,
    add_kept_uploads,
    discard_kept_input,
    owner_token,
)
from dynmodel.admin.record_form import RecordForm, RecordRefusedError
from dynmodel.admin.record_formset import no_place_for, typed_rows
from dynmodel.admin.screens import access_of
from dynmodel.admin.stale_forms import MODEL_CHANGED, OpenedModel
from dynmodel.records.automations.refusals import AutomationRefusedError
from dynmodel.records.automations.triggering import run_automations, triggering
from dynmodel.records.queries import lock_instance
from dynmodel.records.transactions import open_transaction, write_transaction


class KeepsInput(admin.ModelAdmin):  # type: ignore[type-arg]
    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        view = partial(self._draw_or_save, object_id, form_url, extra_context)
        if request.method == "POST":
            if object_id and RESTORE_INPUT in request.POST and RESUME_PARAMETER in request.GET:
                return restore_record(self, request, object_id)
            return self._save(request, object_id, view)
        if key := request.GET.get(RESUME_PARAMETER):
            if parked := ParkedForm.find(request.user, key):
                return self._resume(request, object_id, view, parked)
            self.message_user(request, NOTHING_WAITING, messages.WARNING)
        return view(request)

    def _draw_or_save(self, object_id: str | None, form_url: str, context: Any, request: HttpRequest) -> HttpResponse:
        context = {"form_owner": owner_token(request.user), **(context or {})}
        return super().changeform_view(request, object_id, form_url, context)

    def _save(self, request: HttpRequest, object_id: str | None, view: Callable[..., HttpResponse]) -> HttpResponse:
        self._prepare(request)
        try:
            with write_transaction() as write, triggering(write):
                if self._is_gone(request, object_id, lock=True) and OWNER_INPUT in request.POST:
                    return HttpResponseRedirect(ParkedForm.park(request, request.user).url(request))
                response = view(request)
        except RecordRefusedError as refusal:
            vars(request)["dynmodel_refusal"] = refusal
            vars(request).pop("dynmodel_saved_forms", None)
            # The refusal may be about a row that has gone meanwhile, and the page must still only be shown.
            vars(request)["dynmodel_objections"].append(_("Nothing is saved yet."))
            response = view(request)
        return self._with_remarks(request, response)

    def _resume(
        self, request: HttpRequest, object_id: str | None, view: Callable[..., HttpResponse], parked: ParkedForm
    ) -> HttpResponse:
        """Draws the page as if the parked form had just been sent and refused. Only its user's own Save stores it."""
        sent = parked.as_sent(request)
        self._prepare(sent).append(str(INPUT_IS_BACK))
        if object_id and self._is_gone(sent, object_id):
            return deleted_record_page(self, sent, object_id, parked)
        with write_transaction(request.user, "admin", dry_run=True):
            return self._with_remarks(sent, view(sent))

    def _prepare(self, request: HttpRequest) -> list[str]:
        """Returns the reasons not to save the page, to which more may be added."""
        lost = _("The file “%s” is no longer waiting here. Choose it again.")
        objections = [lost % name for name in add_kept_uploads(request)]
        vars(request).update(dynmodel_objections=objections, dynmodel_inline_remarks={})
        return objections

    def _with_remarks(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        for remarks in vars(request)["dynmodel_inline_remarks"].values():
            for text in remarks:
                self.message_user(request, text, messages.WARNING)
        return response

    def _is_gone(self, request: HttpRequest, object_id: str | None, *, lock: bool = False) -> bool:
        """With `lock`, a record that exists stays as it is until the transaction ends."""
        if object_id is None or TO_FIELD_VAR in request.POST or "_saveasnew" in request.POST:
            return False
        record = self.get_object(request, unquote(object_id))
        if not self.has_change_permission(request, record):
            return False
        return record is None or (lock and not lock_instance(record))

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        base: Any = super().get_form(request, *args, **kwargs)
        if "dynmodel_objections" not in vars(request):
            return base

        def full_clean(form: Any) -> None:
            base.full_clean(form)
            for text in _objections(request, form) if form.is_bound else ():
                form.add_error(None, text)

        return type(base)(base.__name__, (base,), {"full_clean": full_clean, "__module__": base.__module__})

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if isinstance(form, RecordForm) and any(each.has_changed() for each in formsets):
            form.note_changed_rows()
        for saved in vars(request).pop("dynmodel_saved_forms", ()):
            saved.check_stored()
        _run_automations(request, form)
        transaction.on_commit(partial(discard_kept_input, request))


def _run_automations(request: HttpRequest, form: Any) -> None:
    """Once the inline rows are saved too, and before a message tells of success."""
    try:
        if (write := open_transaction()) and write.events:
            outcome = run_automations(write)
            if isinstance(form, RecordForm):
                outcome.show(form.instance)
    except AutomationRefusedError as error:
        # As an objection, since the form of a host record shows none of the door's problems.
        vars(request)["dynmodel_objections"].append(error.message)
        raise RecordRefusedError(form.prefix, []) from None


def _objections(request: HttpRequest, form: Any) -> list[str]:
    """Why the page is shown again, beyond what its fields and inlines say."""
    opened, found = OpenedModel.of(request, access_of(request)), list(vars(request)["dynmodel_objections"])
    if isinstance(form, RecordForm):
        found += [str(MODEL_CHANGED)] if opened.has_changed(form.entity_class) else []
        found += [no_place_for(opened.quote([each])) for each in form.unplaced]
    for prefix, entity in opened.inlines().items():
        if f"{prefix}-TOTAL_FORMS" in request.POST and prefix not in vars(request)["dynmodel_inline_remarks"]:
            found += map(no_place_for, typed_rows(request, opened, entity, prefix))
    return found
