"""Records that are edited inside another's form: children with `inline: true`, and the attributes of `extends`."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from dynmodel.admin.form_pages import KeepsInput
from dynmodel.admin.inline_rows import RowsByGrant
from dynmodel.admin.record_formset import RecordFormSet
from dynmodel.admin.screens import RecordScreens, access_of
from dynmodel.admin.stale_forms import inline_prefix
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

MAX_INLINE_RECORDS = 100
MAX_TABULAR_FIELDS = 7


class RecordInline(RecordScreens, admin.options.InlineModelAdmin):  # type: ignore[type-arg]
    template = "dynmodel/record_inline.html"
    extra = 1
    #: Set where the parent's page takes no input.
    is_read_only = False

    def __init__(self, entity_class: EntityClass, link: AttributeField, site: admin.AdminSite) -> None:
        self.entity_class, self.link = entity_class, link
        self.prefix = inline_prefix(entity_class.entity, link.attribute)
        is_single = link.attribute.unique
        is_narrow = len(entity_class.fields) <= MAX_TABULAR_FIELDS + 1 and not entity_class.entity.views.form.sections
        self.layout_template = f"admin/edit_inline/{'tabular' if is_narrow and not is_single else 'stacked'}.html"
        vars(self).update(
            model=entity_class.model, fk_name=link.name, can_delete=link.attribute is not entity_class.entity.host_link
        )
        super().__init__(link.field.related_model, site)

    def form_fields(self, request: HttpRequest, obj: Any) -> list[AttributeField]:
        return [each for each in access_of(request).visible(self.entity_class).values() if each is not self.link]

    def may(self, request: HttpRequest, action: Any) -> bool:
        if self.is_read_only and action != "view":
            return False
        access = access_of(request)
        # Adding a record here sets its link, and seeing it here tells of it.
        return super().may(request, action) and (access.may_edit if action == "add" else access.may_see)(self.link)

    def get_extra(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> int:
        return self.extra if self.may(request, "add") else 0

    def _may_write(self, request: HttpRequest, obj: Any) -> bool:
        """In some row. `obj` is the parent."""
        return self.may(request, "add") or self.may(request, "change")

    def shown_fieldsets(self, request: HttpRequest) -> Any:
        """For a row that takes no input."""
        was_read_only, self.is_read_only = self.is_read_only, True
        fieldsets = self.get_fieldsets(request)
        self.is_read_only = was_read_only
        return fieldsets

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        records = self.records_showing(request, self.form_fields(request, None))
        return records if self.has_view_permission(request) else records.none()

    def get_formset(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        self.form = self.form_class(request)
        self.model_version = access_of(request).state.version_id
        members: dict[str, Any] = {"entity_class": self.entity_class, "request": request, "access": access_of(request)}
        members["get_default_prefix"] = staticmethod(lambda: self.prefix)
        base = type("RecordFormSet", (RecordFormSet,), members)
        formset: Any = super().get_formset(request, obj, formset=base, **kwargs)
        # The door says what stands in the way of a deletion. Django would name records that the user may not see.
        formset.form.hand_clean_DELETE = lambda form: None
        return formset


class SavesRecords(KeepsInput):
    """For the admin of an entity or a host model: adds the inlines."""

    #: The entity's name, or the host model's label.
    target: str

    def get_inline_instances(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        inlines = list(super().get_inline_instances(request, obj))
        for entity_class, link in access_of(request).state.links_to(self.target):
            if link.attribute.inline or link.attribute == entity_class.entity.host_link:
                inline = RecordInline(entity_class, link, self.admin_site)
                inline.is_read_only = obj is not None and not self.has_change_permission(request, obj)
                if inline.has_module_permission(request) and self._has_room(request, inline, obj):
                    inlines.append(inline)
        return inlines

    def get_inline_formsets(self, request: HttpRequest, *args: Any, **kwargs: Any) -> list[Any]:
        inlines: list[Any] = super().get_inline_formsets(request, *args, **kwargs)
        return [
            RowsByGrant.replacing(each, each.opts.shown_fieldsets(request))
            if isinstance(each.opts, RecordInline)
            else each
            for each in inlines
        ]

    def _has_room(self, request: HttpRequest, inline: RecordInline, obj: Any) -> bool:
        if obj is None or f"{inline.prefix}-TOTAL_FORMS" in request.POST:
            return True
        rows = access_of(request).rows(inline.entity_class)
        if not rows.filter(**{inline.link.name: obj})[MAX_INLINE_RECORDS:].exists():
            return True
        if request.method == "GET" and inline.has_view_permission(request):
            text = _("There are more than %(limit)s %(records)s, so they are edited on their own pages.")
            values = {"limit": MAX_INLINE_RECORDS, "records": inline.opts.verbose_name_plural}
            self.message_user(request, text % values, messages.INFO)
        return False

    def get_formset_kwargs(self, request: HttpRequest, obj: Any, inline: Any, prefix: str) -> dict[str, Any]:
        arguments: dict[str, Any] = super().get_formset_kwargs(request, obj, inline, prefix)
        if isinstance(inline, RecordInline) and "data" in arguments:
            # A form from before the inline was published has nothing to say about its records.
            for key in ("TOTAL_FORMS", "INITIAL_FORMS"):
                arguments["data"].setdefault(f"{prefix}-{key}", "0")
        return arguments
