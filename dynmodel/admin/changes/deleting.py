"""The page that confirms deleting one record or a selection of them."""

from collections.abc import Callable, Collection

from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.models import DELETION
from django.contrib.admin.options import IS_POPUP_VAR
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from dynmodel.admin.changes.django_log import log_action
from dynmodel.admin.changes.pages import SEAL_INPUT, admin_url, linked, list_crumb, page, seal
from dynmodel.admin.screens import access_of
from dynmodel.errors import PermissionDeniedError, ProtectedRecordError
from dynmodel.records.automations.refusals import AutomationRefusedError
from dynmodel.records.deleting import Deletion, delete_records
from dynmodel.records.names import record_names
from dynmodel.records.transactions import write_transaction
from dynmodel.records.wording.changes import titled
from dynmodel.records.wording.deletions import DeletionPreview
from dynmodel.records.wording.labels import counted_records
from dynmodel.storage.classes.entity_class import EntityClass

#: What a confirmation sends again, so that Django finds the same action and selection.
_CARRIED = ("action", "select_across", ACTION_CHECKBOX_NAME)


def is_as_shown(request: HttpRequest, preview: DeletionPreview) -> bool:
    """A script that posts without having opened the page has been shown nothing, and confirms whatever there is."""
    return SEAL_INPUT not in request.POST or request.POST[SEAL_INPUT] == seal(preview.fingerprints())


def confirm_deletion(
    request: HttpRequest,
    entity_class: EntityClass,
    keys: Collection[int],
    is_confirmed: bool,
    report: Callable[[int], HttpResponse],
    back: str | None,
) -> HttpResponse:
    """Shows what the delete would do. Once that is confirmed, it deletes and answers with `report` of the count."""
    access, error = access_of(request), None
    deletion = Deletion(access.state, entity_class.entity.name, keys, lock=is_confirmed)
    preview = DeletionPreview(access, [deletion])
    forbidden, protected = preview.forbidden(), preview.protected()
    if is_confirmed and not protected:
        if not is_as_shown(request, preview):
            error = _("The records have changed since you were shown this, so nothing was deleted. Check it again.")
        elif forbidden:
            raise PermissionDenied
        else:
            try:
                with write_transaction() as write:
                    selected = delete_records(write, entity_class, deletion.selected).selected
            except ProtectedRecordError as refusal:
                # The page lists every other cause by itself.
                is_automation = isinstance(refusal.__cause__, AutomationRefusedError)
                error = refusal.message if is_automation else _("Nothing was deleted.")
            except PermissionDeniedError:
                error = _("Nothing was deleted, since you may not delete all of these records.")
            else:
                log_action(request, entity_class, sorted(selected), DELETION)
                return report(len(selected))
    locked = preview.locked()
    broken = [] if forbidden or protected or locked else preview.broken()
    if len(keys) == 1:
        ((key, name),) = record_names(access, entity_class, keys).items()
        words = {"records": titled(entity_class, key, name)}
    else:
        words = {"records": counted_records(entity_class, len(keys))}
    is_refused = bool(forbidden or protected or locked or broken)
    return page(
        request,
        "delete",
        (_("%(records)s cannot be deleted") if is_refused else _("Delete %(records)s?")) % words,
        [list_crumb(request, entity_class)],
        crumb=_("Delete"),
        error=error,
        is_refused=is_refused,
        forbidden=forbidden,
        protected=linked(request, protected),
        locked=locked,
        broken=broken,
        deleted=[] if is_refused else linked(request, preview.deleted()),
        emptied=[] if is_refused else linked(request, preview.emptied()),
        is_kept=preview.is_kept,
        seal=seal(preview.fingerprints()),
        carried=[(name, value) for name in _CARRIED for value in request.POST.getlist(name)],
        is_popup=IS_POPUP_VAR in request.POST or IS_POPUP_VAR in request.GET,
        back=back or admin_url(request, "index"),
    )
