"""What an entity's own screens and its inline forms share: who may do what, and which fields they get."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.options import BaseModelAdmin
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import conditional_escape
from django.utils.translation import get_language

from dynmodel.admin.inputs import (
    IdsInput,
    IntegerInput,
    JsonInput,
    LinkField,
    LinkSelect,
    LinksField,
    LinksSelect,
    UploadInput,
)
from dynmodel.admin.links import stand_in
from dynmodel.admin.moments import MOMENT_INPUT
from dynmodel.admin.record_form import RecordForm
from dynmodel.admin.units import UnitInput
from dynmodel.admin.values import records_showing
from dynmodel.admin.values.columns import ValueColumn
from dynmodel.records.access import Access
from dynmodel.records.users import is_user_model, user_name
from dynmodel.schema.document import Action, translated
from dynmodel.schema.hosts import host_models
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

MAX_FIELDS_IN_ONE_COLUMN = 6


def access_of(request: HttpRequest) -> Access:
    access: Access = vars(request)["dynmodel_access"]
    return access


class RecordScreens(BaseModelAdmin):  # type: ignore[type-arg]
    formfield_overrides = {
        models.DateTimeField: MOMENT_INPUT,
        models.URLField: {"assume_scheme": "https"},
        models.JSONField: {"form_class": JsonInput},
        models.FileField: {"allow_empty_file": True, "max_length": None, "widget": UploadInput},
        models.BigIntegerField: {"form_class": IntegerInput},
    }
    entity_class: EntityClass

    def may(self, request: HttpRequest, action: Action) -> bool:
        entity = self.entity_class.entity
        if action == "change" and getattr(request, "dynmodel_shows_locked", False):
            return False
        return (action == "view" or not entity.views.read_only) and access_of(request).may(action, entity)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return any(self.may(request, action) for action in ("view", "add", "delete"))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may(request, "view")

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may(request, "add")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may(request, "change")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may(request, "delete")

    def records_showing(self, request: HttpRequest, fields: list[AttributeField]) -> QuerySet[Any]:
        """The records, with a fixed number of queries for those attributes."""
        return records_showing(access_of(request), self.entity_class, fields)

    def form_fields(self, request: HttpRequest, obj: Any) -> list[AttributeField]:
        """A record that is not saved yet has no formula results, and nothing to show where it takes no input."""
        visible = access_of(request).visible(self.entity_class).values()
        return [each for each in visible if obj is not None or self._takes_input(request, each)]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [self._form_name(request, each, obj) for each in self.form_fields(request, obj)]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [each for each in self.get_fields(request, obj) if isinstance(each, ValueColumn)]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        names = {each.attribute.name: self._form_name(request, each, obj) for each in self.form_fields(request, obj)}
        sections = [
            (
                section.label and conditional_escape(translated(section.label, get_language() or "en")),
                {"fields": [names.pop(name) for name in section.attributes if name in names]},
            )
            for section in self.entity_class.entity.views.form.sections
        ]
        # What no section lists comes first, where Django has the fields without a heading.
        filled = [each for each in [(None, {"fields": list(names.values())}), *sections] if each[1]["fields"]]
        is_long = sum(len(options["fields"]) for _label, options in filled) > MAX_FIELDS_IN_ONE_COLUMN
        return [(label, {**options, "classes": ["record-grid"] if is_long else []}) for label, options in filled]

    def form_class(self, request: HttpRequest) -> type[RecordForm]:
        members = {"entity_class": self.entity_class, "request": request, "access": access_of(request)}
        rights = {"may_add": self.may(request, "add"), "may_change": self.may(request, "change")}
        return type("RecordForm", (RecordForm,), members | rights)

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        units = (each.attribute.unit for each in self.entity_class.fields.values() if each.field is db_field)
        if unit := next(units, None):
            kwargs["widget"] = UnitInput(unit)
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return self._link_field(db_field, request, LinkField, LinkSelect, forms.TextInput)

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return self._link_field(db_field, request, LinksField, LinksSelect, IdsInput)

    def _link_field(self, db_field: Any, request: HttpRequest, field_class: Any, search: Any, by_id: Any) -> Any:
        each = next(each for each in self.entity_class.fields.values() if each.field is db_field)
        target, access = str(each.attribute.to), access_of(request)
        target_class = access.state.classes.get(target)
        offered = access.named_rows(target_class) if target_class else db_field.related_model._default_manager.all()
        options: dict[str, Any] = {"queryset": offered}
        by_name_only = is_user_model(target) and not access.may_browse(target)
        if not (by_name_only or access.may_browse(target)):
            # A drop-down would list records that this user may not see.
            options["widget"] = by_id
        elif by_name_only or searchable_admin(self.admin_site, access, target, request):
            options["widget"] = search(db_field, self.admin_site)
            options["widget"].rules = each.rules
            if access.hides_links(each) and not each.is_many:
                options["widget"].stand_in = partial(stand_in, each)
        field = db_field.formfield(form_class=field_class, **options)
        if by_name_only:
            field.label_from_instance = user_name
        field.rules = each.rules
        return field

    def _may_write(self, request: HttpRequest, obj: Any) -> bool:
        return self.may(request, "add") if obj is None else self.has_change_permission(request, obj)

    def _form_name(self, request: HttpRequest, field: AttributeField, obj: Any) -> str | ValueColumn:
        is_input = self._takes_input(request, field) and self._may_write(request, obj)
        # Django would print a value in its own way, and give a host record's name to anyone.
        return field.name if is_input else ValueColumn(self.entity_class, field, cut=False)

    def _takes_input(self, request: HttpRequest, field: AttributeField) -> bool:
        is_shown_only = field.attribute.name in self.entity_class.entity.views.form.read_only
        return access_of(request).may_edit(field) and not is_shown_only


def searchable_admin(site: admin.AdminSite, access: Access, target: str, request: HttpRequest) -> Any:
    """The admin that can answer an autocomplete for an entity or a host model, if there is one."""
    model = access.state.classes[target].model if target in access.state.classes else host_models()[target]
    model_admin = site._registry.get(model)
    return model_admin if model_admin and model_admin.get_search_fields(request) else None
