"""The part of an entity's admin that offers its buttons."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.models import CHANGE
from django.contrib.admin.templatetags.admin_urls import add_preserved_filters
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.functional import lazy
from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _

from dynmodel.admin.buttons.pressing import press_each, reason_of
from dynmodel.admin.cells.requests import MAX_ROWS
from dynmodel.admin.cells.screens import CellScreens
from dynmodel.admin.changes.django_log import log_action
from dynmodel.admin.changes.pages import entity_url, seal
from dynmodel.admin.screens import access_of
from dynmodel.errors import BusyError, DynmodelError, NotFoundError
from dynmodel.records.automations.buttons import buttons_for, find_button, press
from dynmodel.records.reading import RecordReader
from dynmodel.records.saving import RecordWriter
from dynmodel.records.transactions import write_transaction
from dynmodel.records.wording.labels import counted_records, grouped
from dynmodel.schema.automations.parts import Automation

_PREFIX = "press_"
_BUTTON_CHANGED = gettext_lazy(
    "That button has changed, or is no longer yours, since the page was opened, so nothing was done. Check it again."
)
_RECORD_CHANGED = gettext_lazy(
    "The record has changed since the page was opened, so nothing was done. Check it and try again."
)


class ButtonScreens(CellScreens):
    @cached_property
    def _buttons(self) -> dict[str, Automation]:
        """By a key that stands for what each does, so that a page from before a publish cannot press another."""
        entity = self.entity_class.entity
        return {
            _PREFIX + seal([entity.uid, each.name, each.model_dump_json(include={"when", "do"})])[:20]: each
            for each in entity.automations
            if each.trigger == "button"
        }

    def get_urls(self) -> list[URLPattern]:
        name, view = f"{self.opts.app_label}_{self.opts.model_name}_press", self.admin_site.admin_view(self.press_view)
        return [path("<int:key>/press/", view, name=name), *super().get_urls()]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        record, access = context["original"], access_of(request)
        is_stored = self._buttons and record is not None and record.pk is not None and not context["is_popup"]
        if is_stored and (offered := buttons_for(access, self.entity_class, [record.pk])[record.pk]):
            reader = RecordReader(self.entity_class, access)
            context["record_buttons"] = {
                "choices": [(key, _label(each)) for key, each in self._buttons.items() if each in offered],
                "url": self._url(request, "press", record.pk),
                "page": self._url(request, "change", record.pk),
                # A form that has come back shows its input and not the stored record, so nothing may be pressed there.
                "etag": reader.etag(reader.read([record])[0]) if request.method == "GET" else "",
            }
        return super().render_change_form(request, context, *args, **kwargs)

    def press_view(self, request: HttpRequest, key: int) -> HttpResponse:
        if not self.may(request, "view"):
            raise PermissionDenied
        if request.method == "POST":
            try:
                self._press(request, key)
            except BusyError:
                raise
            except NotFoundError:
                self.message_user(request, _("The record is gone, so nothing was done."), messages.ERROR)
            except DynmodelError as error:
                self.message_user(request, reason_of(error), messages.ERROR)
        is_seen = access_of(request).seen_among(self.entity_class, [key])
        return redirect(self._url(request, "change", key) if is_seen else self._url(request, "changelist"))

    def _press(self, request: HttpRequest, key: int) -> None:
        if (automation := self._buttons.get(request.POST.get("button", ""))) is None:
            self.message_user(request, _BUTTON_CHANGED, messages.ERROR)
            return
        with write_transaction() as write:
            button = find_button(write.access, self.entity_class, automation.name)
            record = RecordWriter(write, self.entity_class).lock(key)
            # Whoever approves something approves what they saw.
            reader = RecordReader(self.entity_class, write.access)
            if not reader.matches(reader.read([record])[0], request.POST.get("_etag", "")):
                self.message_user(request, _RECORD_CHANGED, messages.ERROR)
                return
            press(write, button, record)
        log_action(request, self.entity_class, [key], CHANGE)
        self.message_user(request, _("“%(label)s” is done.") % {"label": _label(automation)}, messages.SUCCESS)

    def _url(self, request: HttpRequest, name: str, *arguments: Any) -> str:
        """With the list's filters, to which the record's page leads back."""
        context: dict[str, Any] = {"opts": self.opts, "preserved_filters": self.get_preserved_filters(request)}
        return add_preserved_filters(context, entity_url(request, self.entity_class, name, *arguments))

    @cached_property
    def actions(self) -> list[Any]:  # type: ignore[override]
        return [*super().actions, *(self._as_action(*each) for each in self._buttons.items())]

    def _as_action(self, key: str, automation: Automation) -> Callable[..., None]:
        def action(_admin: Any, request: HttpRequest, selection: QuerySet[Any]) -> None:
            self._press_selected(automation, request, selection)

        # Django finds an action and its permission by name, and formats its description with `%`.
        action.__name__ = key
        setattr(self, f"has_{key}_permission", partial(self._may_press, automation))
        description = lazy(lambda: _label(automation).replace("%", "%%"), str)()
        return admin.action(action, permissions=[key], description=description)

    def _may_press(self, automation: Automation, request: HttpRequest) -> bool:
        return access_of(request).may_press(self.entity_class.entity, automation)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        key = request.POST.get("action", "")
        if key.startswith(_PREFIX) and not (key in self._buttons and self._may_press(self._buttons[key], request)):
            self.message_user(request, _BUTTON_CHANGED, messages.ERROR)
            return redirect(request.get_full_path())
        return super().changelist_view(request, extra_context)

    def _press_selected(self, automation: Automation, request: HttpRequest, selection: QuerySet[Any]) -> None:
        entity_class, tell = self.entity_class, partial(self.message_user, request)
        keys = list(selection.order_by().prefetch_related(None).values_list("pk", flat=True)[: MAX_ROWS + 1])
        if len(keys) > MAX_ROWS:
            text = _("A button takes %s records at a time. Narrow the list with a filter, and select them again.")
            tell(text % grouped(MAX_ROWS), messages.ERROR)
            return
        with write_transaction() as write:
            pressed = press_each(write, find_button(write.access, entity_class, automation.name), keys)
        if pressed.done:
            log_action(request, entity_class, pressed.done, CHANGE)
            words = {"label": _label(automation), "records": counted_records(entity_class, len(pressed.done))}
            tell(_("“%(label)s” is done for %(records)s.") % words, messages.SUCCESS)
        for reason in pressed.reasons(write.access, entity_class):
            tell(reason, messages.WARNING)
        selected = max(len(keys), len(set(request.POST.getlist(ACTION_CHECKBOX_NAME))))
        if gone := selected - len(pressed.done) - sum(map(len, pressed.skipped.values())):
            text = _("Skipped %(records)s: no longer in this list.")
            tell(text % {"records": counted_records(entity_class, gone)}, messages.WARNING)


def _label(automation: Automation) -> str:
    return automation.label_in(get_language() or "en")
