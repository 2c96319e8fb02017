"""The list and form screens of one entity."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.widgets import AdminTextareaWidget
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.html import escape
from django.utils.translation import gettext as _

from dynmodel.admin.edits import saving_only_edits, shown_values
from dynmodel.admin.inputs import JsonInput, OwnFiltersAdmin, ReferenceSelect
from dynmodel.admin.stale_forms import carry_over
from dynmodel.errors import ProtectedRecordError
from dynmodel.storage.classes import EntityClass
from dynmodel.storage.records import is_allowed, is_record_id, refusing_deep_cascades, search
from dynmodel.storage.state import ModelState

MAX_COLUMNS = 8


class EntityAdmin(OwnFiltersAdmin):
    change_form_template = "dynmodel/record_form.html"
    formfield_overrides = {models.URLField: {"assume_scheme": "https"}, models.JSONField: {"form_class": JsonInput}}
    ordering = ("-id",)
    # Only turns the search box on; `get_search_results` does the searching.
    search_fields = ("id",)

    def __init__(self, entity_class: EntityClass, state: ModelState, site: admin.AdminSite) -> None:
        self.entity_class = entity_class
        self.state = state
        fields = list(entity_class.fields.values())
        columns = [
            each for each in fields if each.attribute.type not in ("text", "json") and each is not entity_class.display
        ]
        columns = columns[: MAX_COLUMNS - 1]
        # A record whose display attribute is empty still needs something to click on.
        vars(self).update(
            list_display=["id", *(each.name for each in (entity_class.display, *columns) if each)],
            list_display_links=["id", *([entity_class.display.name] if entity_class.display else [])],
            list_select_related=[each.name for each in columns if each.attribute.to],
            list_filter=[each.name for each in fields if each.attribute.type in ("enum", "boolean")],
        )
        super().__init__(entity_class.model, site)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return any(self.get_model_perms(request).values())

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_allowed(request.user, self.entity_class.entity, "view")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_allowed(request.user, self.entity_class.entity, "add")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_allowed(request.user, self.entity_class.entity, "change")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_allowed(request.user, self.entity_class.entity, "delete")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        return search(queryset, self.entity_class, search_term), False

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> forms.Field | None:
        each = next((each for each in self.entity_class.fields.values() if each.field is db_field), None)
        if each and each.attribute.description:
            # The admin prints help texts as markup.
            kwargs["help_text"] = escape(each.attribute.description)
        if each and each.attribute.type == "reference" and not self._may_view_target(request, each.attribute.to):
            # A drop-down would list records that this user may not see.
            return forms.ModelChoiceField(
                db_field.related_model.objects.all(),
                widget=forms.NumberInput,
                required=each.attribute.required,
                label=db_field.verbose_name,
                **kwargs,
            )
        if each and each.attribute.type == "reference":
            kwargs["widget"] = ReferenceSelect(db_field, self.admin_site)
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        # A browser drops the line breaks from a one-line input.
        strings = [each.name for each in self.entity_class.fields.values() if each.attribute.type == "string"]
        widgets = {name: AdminTextareaWidget for name in strings if {"\r", "\n"} & set(getattr(obj, name, None) or "")}
        form = super().get_form(request, obj, change, widgets=widgets, **kwargs)
        if obj is not None:
            form = saving_only_edits(form, self.entity_class, shown_values(request, self.entity_class, obj))
        return carry_over(form, request, self.entity_class, self.state)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.save(update_fields=form.changed_data if change else None)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        context = {"model_version": self.state.version_id, "entity_uid": self.entity_class.entity.uid}
        return super().changeform_view(request, object_id, form_url, {**context, **(extra_context or {})})

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not all(map(is_record_id, request.POST.getlist(ACTION_CHECKBOX_NAME))):
            return HttpResponseBadRequest(_("The selection holds something that is not a record's id."))
        return self._deleting(request, partial(super().changelist_view, request, extra_context))

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return self._deleting(request, partial(super().delete_view, request, object_id, extra_context))

    def _deleting(self, request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
        try:
            with refusing_deep_cascades():
                response = view()
                # The page that lists what would be deleted is drawn by recursion too.
                return response.render() if isinstance(response, TemplateResponse) else response
        except ProtectedRecordError as error:
            self.message_user(request, error.message, messages.ERROR)
            return redirect(f"{self.admin_site.name}:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def _may_view_target(self, request: HttpRequest, target: str | None) -> bool:
        return is_allowed(request.user, self.state.entity_class(str(target)).entity, "view")
