"""The two requests of a list's script: to read rows again, and to write. The address has the entity's uid, so that
it outlasts a publish. A refusal is an ordinary answer, with `saved` false.
"""

import json
from collections.abc import Callable
from contextlib import nullcontext
from copy import copy
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.contrib.admin.models import ADDITION, CHANGE
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.middleware.csrf import get_token
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods
from pydantic import ValidationError

from dynmodel.admin.cells.describing import ID_COLUMN
from dynmodel.admin.cells.requests import MAX_ROWS, Write
from dynmodel.admin.cells.saving import CellSave
from dynmodel.admin.changes.django_log import log_action
from dynmodel.admin.changes.offers import obstacle, with_undo
from dynmodel.admin.changes.pages import admin_url
from dynmodel.admin.entities import EntityAdmin
from dynmodel.admin.listing.address import BadAddressError
from dynmodel.admin.screens import access_of
from dynmodel.admin.values import list_column, records_showing
from dynmodel.admin.values.table import row_cells
from dynmodel.conf import zone_names
from dynmodel.errors import BusyError, DynmodelError, InvalidArgumentError, PermissionDeniedError
from dynmodel.http.errors import OVERSIZED, oversized
from dynmodel.records.changelog.change_sets import pending_kinds
from dynmodel.records.idempotency.keys import claim_key
from dynmodel.records.queries import is_record_id
from dynmodel.records.saving import RACE
from dynmodel.records.transactions import WriteTransaction, check_as_at_commit, write_transaction
from dynmodel.records.undo import undo
from dynmodel.records.wording.labels import grouped
from dynmodel.storage.classes.fields import APP_LABEL

Json = dict[str, Any]


def cell_route(site: Any) -> URLPattern:
    """Among the entities' own, where a POST is a write transaction."""

    @require_http_methods(["GET", "POST"])
    def view(request: HttpRequest, uid: str) -> HttpResponse:
        screens = next((each for each in site.entity_admins if each.entity_class.entity.uid == uid), None)
        if screens is None or not screens.may(request, "view"):
            return JsonResponse(_refusal(_("These records are gone from the model, or you may no longer view them.")))
        return JsonResponse(_write(screens, request) if request.method == "POST" else _read(screens, request))

    gated: Callable[..., HttpResponse] = site.admin_view(view)
    return path(f"{APP_LABEL}/_cells/<str:uid>/", gated, name="dynmodel_cells")


def _refusal(message: Any, **more: Any) -> Json:
    return {"saved": False, "message": str(message), **more}


def _in_zone(name: str) -> Any:
    """A page stays in the zone in which it was opened."""
    return timezone.override(ZoneInfo(name)) if name in zone_names() else nullcontext()


def _read(screens: EntityAdmin, request: HttpRequest) -> Json:
    """The rows of `ids` with the `columns` that are still there. With `list`, also the ids on that address's page."""
    access, entity_class, query = access_of(request), screens.entity_class, request.GET
    names = {each.attribute.uid: name for name, each in access.visible(entity_class).items()} | {ID_COLUMN: "id"}
    uids = dict.fromkeys(query.get("columns", "").split(","))
    columns = [list_column(access, entity_class, names[uid]) for uid in uids if uid in names]
    keys = [int(key) for key in query.get("ids", "").split(",")[:MAX_ROWS] if is_record_id(key)]
    fields = [each.field for each in columns if each.field]
    records = list(records_showing(access, entity_class, fields).filter(pk__in=keys))
    # A row is drawn whether or not the filter still selects it.
    table = screens.selection(request, ignoring=query)
    table.list_display = ["action_checkbox", *columns]
    table.list_display_links = screens.get_list_display_links(request, columns) if columns else []
    table.preserved_filters = urlencode({"_changelist_filters": query["list"]}) if query.get("list") else ""
    with _in_zone(query.get("zone", "")):
        answer = screens.describe_cells(request, [each.field for each in columns], records)
        for record in records:
            answer["rows"][record.pk]["html"] = row_cells(table, record)
    page = _page_ids(screens, request, query["list"]) if "list" in query else None
    return answer | {"page": page, "csrf": get_token(request)}


def _page_ids(screens: EntityAdmin, request: HttpRequest, address: Any) -> list[int] | None:
    """None if a publish has outdated the address."""
    asking = copy(request)
    asking.GET = QueryDict(address)
    try:
        selection = screens.selection(asking)
    except BadAddressError:
        return None
    size = selection.list_max_show_all if selection.show_all else selection.list_per_page
    start = 0 if selection.show_all else min(max(selection.page_num - 1, 0), 2**40) * size
    return list(selection.queryset.prefetch_related(None).values_list("pk", flat=True)[start : start + size])


def _write(screens: EntityAdmin, request: HttpRequest) -> Json:
    try:
        sent = Write.model_validate_json(request.body)
    except OVERSIZED as error:
        return _refusal(oversized(error).message)
    except ValidationError:
        return _refusal(_("The request could not be read, so nothing was saved."))
    if sent.user != str(request.user.pk):
        text = _("Somebody else is signed in now. Sign in as yourself in another tab, then try again.")
        return _refusal(text, retry=True)
    try:
        with write_transaction() as write, _in_zone(sent.zone):
            kept, is_new = claim_key(request.user, sent.key, request.body)
            if not is_new:
                return {**json.loads(kept.outline), **json.loads(kept.values or "{}")}
            answer = _undo(write, sent.undo) if sent.undo else _save(screens, request, write, sent)
            if not answer["saved"]:
                transaction.set_rollback(True)
                return answer
            check_as_at_commit(write)
            seals = {"seen": answer.pop("seen", [])}
            if with_undo(request, "", write.change_set):
                url = admin_url(request, "dynmodel_undo", write.change_set)
                answer["undo"] = {"id": str(write.change_set), "url": url}
            entity = screens.entity_class.entity
            kept.status, kept.change_set, kept.entity = 200, write.change_set, entity.uid
            kept.outline, kept.values = json.dumps(answer), json.dumps(seals) if entity.history.keep_days else None
            kept.save()
            return answer | seals
    except IntegrityError:
        return _refusal(RACE, retry=True)
    except BusyError:
        raise
    except DynmodelError as error:
        return _refusal(error.message)


def _save(screens: EntityAdmin, request: HttpRequest, write: WriteTransaction, sent: Write) -> Json:
    if len(sent.rows) > MAX_ROWS:
        raise InvalidArgumentError(_("One paste may have %s rows at most. Use Import for more.") % grouped(MAX_ROWS))
    save = CellSave(write, screens.entity_class, screens.cell_fields(request), sent.rows)
    save.run(may_add=screens.may(request, "add"), may_change=screens.may(request, "change"))
    if save.problems:
        # The script adds a column for a value that is missing or wrong.
        faulty = {each["uid"] for each in save.problems}
        fields = [each for each in screens.cell_fields(request) if each.attribute.uid in faulty]
        return _refusal("", problems=save.problems, columns=screens.describe_columns(request, fields))
    written = [(edit.id, row.key) for edit, row in zip(sent.rows, save.rows, strict=True) if row.is_changed]
    log_action(request, screens.entity_class, [key for given, key in written if key and given is None], ADDITION)
    log_action(request, screens.entity_class, [given for given, _key in written if given], CHANGE)
    return {"saved": True, "ids": [row.key for row in save.rows], "changed": len(written), "seen": save.seals()}


def _undo(write: WriteTransaction, change_set: UUID) -> Json:
    if reason := obstacle(write.access, pending_kinds(write.state, change_set)):
        raise PermissionDeniedError(reason)
    undo(write, change_set)
    return {"saved": True}
