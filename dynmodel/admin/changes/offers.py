"""Whether the admin lets a user take changes back, and the link that offers it in a success message."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext as _

from dynmodel.admin.changes.pages import admin_url
from dynmodel.admin.screens import access_of
from dynmodel.records.access import Access
from dynmodel.records.changelog.change_sets import Kind, pending_kinds
from dynmodel.records.models import Change
from dynmodel.records.transactions import open_transaction
from dynmodel.records.undo.undoing import REVERSE_PERMISSIONS
from dynmodel.records.wording.labels import in_sentence


def obstacle(access: Access, kinds: Sequence[Kind]) -> str | None:
    """Why the user may not take back changes of these kinds here. None if they may.

    A cascade passes `views.read_only`, so what it took from such an entity comes back with the record that caused it.
    The undo itself decides about what automations have done.
    """
    kinds = [each for each in kinds if not each.is_automated]
    for kind in [each for each in kinds if not each.is_side_effect] or kinds:
        if kind.entity_class.entity.views.read_only:
            return _("The admin only shows %(records)s, so it cannot change them back.") % _named(access, kind)
    for kind in kinds:
        action = REVERSE_PERMISSIONS[kind.action]
        if not access.may(action, kind.entity_class.entity):
            texts = {
                "add": _("This takes the permission to add %(records)s, which you do not have."),
                "change": _("This takes the permission to change %(records)s, which you do not have."),
                "delete": _("This takes the permission to delete %(records)s, which you do not have."),
            }
            return texts[action] % _named(access, kind)
    return None


def _named(access: Access, kind: Kind) -> dict[str, str]:
    may_view = access.may("view", kind.entity_class.entity)
    plural = in_sentence(kind.entity_class.model._meta.verbose_name_plural)
    return {"records": plural if may_view else _("certain other records")}


def may_undo(access: Access, change_set: UUID) -> bool:
    """Whether there is something in it that the user can take back here."""
    kinds = pending_kinds(access.state, change_set)
    needs_values = (each for each in kinds if each.action in (Change.Action.UPDATE, Change.Action.DELETE))
    is_kept = all(each.entity_class.entity.history.keep_days for each in needs_values)
    return bool(kinds) and is_kept and not obstacle(access, kinds)


def with_undo(request: HttpRequest, message: Any, change_set: UUID, text: str | None = None) -> Any:
    """The message with a link to the undo's preview, if there is something that the user can take back."""
    if not may_undo(access_of(request), change_set):
        return message
    url = admin_url(request, "dynmodel_undo", change_set)
    return format_html('{} <a href="{}" class="undo">{}</a>', message, url, text or _("Undo"))


class OffersUndo(admin.ModelAdmin):  # type: ignore[type-arg]
    """Adds the link to every success message of a request that has written records."""

    def message_user(
        self, request: HttpRequest, message: Any, level: Any = messages.INFO, *args: Any, **kwargs: Any
    ) -> None:
        if level == messages.SUCCESS and (write := open_transaction()):
            message = self.offer_undo(request, message, write.change_set)
        super().message_user(request, message, level, *args, **kwargs)

    def offer_undo(self, request: HttpRequest, message: Any, change_set: UUID) -> Any:
        return with_undo(request, message, change_set)
