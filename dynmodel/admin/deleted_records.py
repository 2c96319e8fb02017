"""A form whose record was deleted while it was open: its input, and the ways to go on."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from dynmodel.admin.changes.offers import obstacle, with_undo
from dynmodel.admin.kept_input import ParkedForm
from dynmodel.admin.record_formset import typed_rows
from dynmodel.admin.screens import access_of
from dynmodel.admin.stale_forms import OpenedModel
from dynmodel.errors import DynmodelError, PermissionDeniedError
from dynmodel.records.changelog.change_sets import pending_kinds
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import Change
from dynmodel.records.queries import is_record_id
from dynmodel.records.transactions import write_transaction
from dynmodel.records.undo import DELETIONS, undo

RESTORE_INPUT = "_restore"


def deleted_record_page(
    model_admin: admin.ModelAdmin[Any], request: HttpRequest, object_id: str, parked: ParkedForm
) -> HttpResponse:
    """`request` holds the parked form's input."""
    access, options = access_of(request), model_admin.opts
    opened, may_add = OpenedModel.of(request, access), model_admin.has_add_permission(request)
    lines = []
    if entity_class := getattr(model_admin, "entity_class", None):
        sent = opened.read(opened.entity(entity_class), request.POST, request.FILES).values()
        lines += [opened.quote([each]) for each in sent if each.is_touched]
    for prefix, entity in opened.inlines().items():
        if f"{prefix}-TOTAL_FORMS" in request.POST:
            lines += typed_rows(request, opened, entity, prefix)
    deletion = _deletion(model_admin, request, object_id)
    add_path = reverse(f"admin:{options.app_label}_{options.model_name}_add", current_app=model_admin.admin_site.name)
    title = _("This record was deleted while you were editing it")
    if entity_class and not deletion and access.row_limits(entity_class.entity.name) is not None:
        title = _("This record was deleted, or you may no longer see it")
    context = {
        **model_admin.admin_site.each_context(request),
        "title": title,
        "opts": options,
        "lines": lines,
        "deletion": deletion,
        "restores": _contents(request, deletion) if deletion and deletion.has_values and may_add else None,
        "add_url": parked.url(request, add_path) if may_add else None,
    }
    return TemplateResponse(request, "dynmodel/record_deleted.html", context)


def restore_record(model_admin: admin.ModelAdmin[Any], request: HttpRequest, object_id: str) -> HttpResponse:
    """Brings back what was deleted with the record, and leads on to the parked form."""
    if not model_admin.has_add_permission(request):
        raise PermissionDenied
    if deletion := _deletion(model_admin, request, object_id):
        try:
            with write_transaction() as write:
                if reason := obstacle(write.access, pending_kinds(write.state, deletion.change_set, DELETIONS)):
                    raise PermissionDeniedError(reason)
                undone = undo(write, deletion.change_set, only=DELETIONS, keep_later_edits=True)
        except DynmodelError as error:
            messages.error(request, error.message)
        else:
            text = " ".join([_("The record is back from the trash."), *undone.notes])
            messages.success(request, with_undo(request, text, undone.change_set))
    return HttpResponseRedirect(request.get_full_path())


def _deletion(model_admin: admin.ModelAdmin[Any], request: HttpRequest, object_id: str) -> Change | None:
    entity_class = getattr(model_admin, "entity_class", None)
    if entity_class is None or not is_record_id(object_id):
        return None
    last = ChangeReader(access_of(request)).history(entity_class, int(object_id)).first()
    return last if last and last.action == Change.Action.DELETE else None


def _contents(request: HttpRequest, deletion: Change) -> str:
    """What went in the same action, as far as the user may see it."""
    access = access_of(request)
    changes = ChangeReader(access).of_change_set(deletion.change_set)
    deletes = changes.filter(action=Change.Action.DELETE, is_undone=False).order_by("entity")
    counts = ((access.state.class_with(uid), n) for uid, n in deletes.values_list("entity").annotate(Count("id")))
    named = ((each.model._meta, count) for each, count in counts if each)
    return ", ".join(f"{n:,} {each.verbose_name if n == 1 else each.verbose_name_plural}" for each, n in named)
