"""The list and form screens of one entity."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.utils.translation import gettext as _

from dynmodel.admin.boards.screens import BoardScreens
from dynmodel.admin.buttons.screens import ButtonScreens
from dynmodel.admin.calendars.screens import CalendarScreens
from dynmodel.admin.images.screens import ImageScreens
from dynmodel.admin.inlines import SavesRecords
from dynmodel.admin.kept_input import OWNER_INPUT, RESUME_PARAMETER
from dynmodel.admin.links import link_prefetches
from dynmodel.admin.listing.filtering.screens import FilterScreens
from dynmodel.admin.listing.saved.screens import SavedViewScreens
from dynmodel.admin.related.screens import RelatedScreens
from dynmodel.admin.screens import access_of
from dynmodel.admin.transfer import TransferScreens
from dynmodel.records.queries import is_record_id
from dynmodel.records.rules.locked import Lock, lock_of
from dynmodel.records.search import search
from dynmodel.schema.document import Action
from dynmodel.storage.classes.entity_class import EntityClass


class EntityAdmin(
    BoardScreens,
    CalendarScreens,
    TransferScreens,
    FilterScreens,
    SavedViewScreens,
    RelatedScreens,
    ImageScreens,
    ButtonScreens,
    SavesRecords,
):
    change_form_template = "dynmodel/record_form.html"
    # Only turns the search box on; `get_search_results` does the searching.
    search_fields = ("id",)
    list_select_related = ()

    class Media:
        css = {
            "all": ["dynmodel/pages.css", "dynmodel/values.css", "dynmodel/record-layout.css", "dynmodel/tabs/tabs.css"]
        }

    def __init__(self, entity_class: EntityClass, site: admin.AdminSite) -> None:
        self.entity_class, self.target = entity_class, entity_class.entity.name
        super().__init__(entity_class.model, site)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # A form that comes back is drawn with its inputs, so that nothing typed is lost. The door refuses its save.
        return self._may_with(request, "change", None if OWNER_INPUT in request.POST else obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._may_with(request, "delete", obj)

    def _may_with(self, request: HttpRequest, action: Action, record: Any) -> bool:
        may_some = self.may(request, action)
        if not may_some or record is None or record.pk is None:
            return may_some
        # Django asks many times for one page.
        known: dict[Action, bool] = vars(record).setdefault("_allowed", {})
        if action not in known:
            known[action] = bool(access_of(request).allowed_among(action, self.entity_class, [record.pk]))
        return known[action]

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        if (record := super().get_object(request, object_id, from_field)) is not None:
            access = access_of(request)
            partly_hidden = list(filter(access.hides_links, access.visible(self.entity_class).values()))
            prefetch_related_objects([record], *link_prefetches(access, partly_hidden))
        return record

    def get_list_display_links(self, request: HttpRequest, list_display: Any) -> list[Any]:
        first, *others = list_display
        return [first, *(each for each in others if each.field in self.entity_class.name_fields)]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        return search(queryset, self.entity_class, access_of(request), search_term, by_name=True), False

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Shows the computed defaults that need no other attribute. The rest are worked out on saving."""
        fields = (each for each in self.entity_class.fields.values() if each.attribute.default_formula)
        known = {
            each.name: self.entity_class.computed_default(each, self.model(), givens=access_of(request).givens)
            for each in fields
            if not each.formula.uses
        }
        texts = {
            each.name
            for each in self.entity_class.fields.values()
            if each.attribute.definition.is_text or each.attribute.type in ("reference", "enum")
        }
        given = {name: text for name, text in request.GET.items() if name in texts}
        return known | given | self.dates_in_address(request) | self.initial_links(request)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **{**kwargs, "form": self.form_class(request)})

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        form.store()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        self._leave_if_hidden(request, obj)
        return super().response_add(request, obj, post_url_continue)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        self._leave_if_hidden(request, obj)
        return super().response_change(request, obj)

    def _leave_if_hidden(self, request: HttpRequest, record: Any) -> None:
        """Makes "Save and continue editing" a plain Save, if the user may not view what they have saved."""
        if "_continue" not in request.POST:
            return
        if not (self.may(request, "view") and access_of(request).rows(self.entity_class).filter(pk=record.pk).exists()):
            sent = request.POST.copy()
            del sent["_continue"]
            request.POST = sent  # type: ignore[assignment]
            self.message_user(request, _("It is saved, but you may not view it, so its form has closed."))

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        context: dict[str, Any] = {
            "model_version": access_of(request).state.version_id,
            "entity_uid": self.entity_class.entity.uid,
        }
        if lock := self._lock_of(request, object_id):
            context |= {"lock_note": lock.refusal(access_of(request)).message, "show_delete": False}
            # A form that comes back from before the lock is drawn with its inputs, so that nothing typed is lost.
            vars(request)["dynmodel_shows_locked"] = request.method == "GET" and RESUME_PARAMETER not in request.GET
        return super().changeform_view(request, object_id, form_url, {**context, **(extra_context or {})})

    def _lock_of(self, request: HttpRequest, object_id: str | None) -> Lock | None:
        is_stored = object_id is not None and is_record_id(object_id)
        return lock_of(access_of(request), self.entity_class, int(str(object_id))) if is_stored else None

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not all(map(is_record_id, request.POST.getlist(ACTION_CHECKBOX_NAME))):
            return HttpResponseBadRequest(_("The selection holds something that is not a record's id."))
        return super().changelist_view(request, extra_context)
