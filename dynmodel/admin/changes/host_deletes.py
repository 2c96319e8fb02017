"""Adds to Django's own delete pages what deleting a host record does to the records that link to it."""

import re
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.admin.utils import NestedObjects
from django.db import DEFAULT_DB_ALIAS
from django.db.models import ProtectedError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.html import format_html
from django.utils.translation import gettext as _

from dynmodel.admin.changes.deleting import is_as_shown
from dynmodel.admin.changes.offers import OffersUndo, with_undo
from dynmodel.admin.changes.pages import SEAL_INPUT, linked, seal
from dynmodel.admin.screens import access_of
from dynmodel.records.deleting import Deletion
from dynmodel.records.host_links import host_label, lock_host_records
from dynmodel.records.transactions import open_transaction, write_transaction
from dynmodel.records.wording.deletions import DeletionPreview, Group
from dynmodel.records.wording.labels import grouped

_PREVIEW = "dynmodel_deletion"
#: Django's templates have no block inside their form, and a project may have put its own in their place.
_CONFIRMING_INPUT = re.compile(r"""(?=<input[^<>]* name=["']post["'])""")


class _OutdatedError(Exception):
    """The delete would not do what its page showed."""


class HostDeletes(OffersUndo):
    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        return self._confirming(request, partial(super().delete_view, request, object_id, extra_context))

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        respond = partial(super().response_action, request, *args, **kwargs)
        return self._confirming(request, respond) if "delete_selected" in request.POST.getlist("action") else respond()

    def _confirming(self, request: HttpRequest, respond: Callable[[], Any]) -> Any:
        try:
            with write_transaction(request.user, "admin") if request.method == "POST" else nullcontext():
                response = respond()
        except _OutdatedError:
            text = _("The linked records have changed since you were shown them, so nothing was deleted. Try again.")
            self.message_user(request, text, messages.ERROR)
            return redirect(request.get_full_path())
        except ProtectedError as refusal:
            # An automation refuses only once the delete is under way.
            self.message_user(request, refusal.args[0], messages.ERROR)
            return redirect(request.get_full_path())
        if isinstance(response, TemplateResponse) and (preview := vars(request).get(_PREVIEW)):
            response.add_post_render_callback(partial(_add_seal, seal(preview.fingerprints())))
        return response

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, forbidden, protected = super().get_deleted_objects(objs, request)
        preview = vars(request)[_PREVIEW] = DeletionPreview(access_of(request), list(_deletions(request, objs)))
        if not is_as_shown(request, preview):
            raise _OutdatedError
        protected = [*protected, *_as_list(request, preview.protected()), *preview.locked()]
        if not protected and (broken := preview.broken()):
            protected = [_("This would leave a record invalid. %(cause)s") % {"cause": line} for line in broken]
        deleted = preview.deleted()
        counts = {
            **counts,
            **{each.entity_class.model._meta.verbose_name_plural: each.count for each in deleted if each.entity_class},
        }
        listed = [*listed, *_as_list(request, [*deleted, *preview.emptied()])]
        return listed, counts, {*forbidden, *preview.forbidden()}, protected

    def offer_undo(self, request: HttpRequest, message: Any, change_set: UUID) -> Any:
        """The log has nothing of the host record itself, so the link says what it covers."""
        if (preview := vars(request).get(_PREVIEW)) is None:
            return with_undo(request, message, change_set, _("Undo the changes to its related records"))
        if preview.can_outlive_host:
            return with_undo(request, message, change_set, _("Restore the related records"))
        return message


def _deletions(request: HttpRequest, records: Any) -> Iterable[Deletion]:
    state, lock = access_of(request).state, open_transaction() is not None
    collector: Any = NestedObjects(using=DEFAULT_DB_ALIAS)
    collector.collect(records)
    for model, instances in collector.model_objs.items():
        if state.links_to(host_label(model)):
            keys = sorted(instance.pk for instance in instances)
            if lock:
                lock_host_records(model, keys)
            yield Deletion(state, host_label(model), keys, lock=lock)


def _as_list(request: HttpRequest, groups: Iterable[Group]) -> list[Any]:
    """For Django's `unordered_list`, where a list holds the children of the item before it."""
    items: list[Any] = []
    for group, links in linked(request, groups):
        names: list[Any] = [format_html('<a href="{}">{}</a>', url, name) if url else name for name, url in links]
        if group.more:
            names.append(_("and %(count)s more") % {"count": grouped(group.more)})
        items += [group.text, names] if names else [group.text]
    return items


def _add_seal(sealed: str, response: HttpResponse) -> None:
    hidden = f'<input type="hidden" name="{SEAL_INPUT}" value="{sealed}">'
    response.content = _CONFIRMING_INPUT.sub(hidden, response.text)
