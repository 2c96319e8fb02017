"""The page on which a superuser erases a record for good."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from dynmodel.admin.changes.pages import SEAL_INPUT, entity_url, linked, list_crumb, page, seal
from dynmodel.admin.screens import access_of
from dynmodel.errors import NotFoundError, ProtectedRecordError
from dynmodel.records.deleting import Deletion
from dynmodel.records.erasing import erase_record
from dynmodel.records.names import record_names
from dynmodel.records.queries import is_record_id
from dynmodel.records.transactions import write_transaction
from dynmodel.records.wording.changes import titled
from dynmodel.records.wording.deletions import DeletionPreview, named_group
from dynmodel.records.wording.labels import counted_records
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.migration.creating.provenance import has_sources_beyond


def erase_view(request: HttpRequest, entity_class: EntityClass, key: int) -> HttpResponse:
    access = access_of(request)
    if not access.user.is_superuser:
        raise PermissionDenied
    if not is_record_id(str(key)):
        raise Http404
    name = record_names(access, entity_class, [key])[key]
    preview = DeletionPreview(access, [Deletion(access.state, entity_class.entity.name, [key])])
    listed, history = list_crumb(request, entity_class), entity_url(request, entity_class, "history", key)
    context: dict[str, Any]
    try:
        with write_transaction(request.user, "admin") as write:
            erased = erase_record(write, entity_class, key)
            sealed = seal(
                [*preview.fingerprints(), *sorted(f"{it.entity.uid}/{sorted(ids)}" for it, ids in erased.items())]
            )
            is_confirmed = request.POST.get(SEAL_INPUT) == sealed and "understood" in request.POST
            transaction.set_rollback(not is_confirmed)
    except NotFoundError:
        raise Http404 from None
    except ProtectedRecordError:
        context = {
            "is_refused": True,
            "protected": linked(request, preview.protected()),
            "locked": preview.locked(),
            "broken": preview.broken(),
        }
    else:
        if is_confirmed:
            # Without its name, which would live on in the cookie and the form's receipt.
            messages.success(request, _("The record was erased for good, with its history."))
            return redirect(entity_url(request, entity_class, "changelist"))
        text = _("%(records)s will be erased")
        groups = [
            named_group(access, text % {"records": counted_records(owner, len(keys))}, owner, keys)
            for owner, keys in erased.items()
        ]
        context = {
            "deleted": linked(request, groups, "history"),
            "emptied": linked(request, preview.emptied()),
            "has_copies": has_sources_beyond({owner.entity.uid: keys for owner, keys in erased.items()}),
            "seal": sealed,
            "error": _("Nothing was erased yet. Check this again, and confirm it.") if request.POST else None,
        }
    title = _("Erase %(record)s for good?") % {"record": titled(entity_class, key, name)}
    return page(request, "erase", title, [listed, (name, history)], crumb=_("Erase for good"), back=history, **context)
