"""Records that are edited inside another's form: children with `inline: true`, and the attributes of `extends`."""

from hashlib import sha256
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.forms import BaseInlineFormSet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from dynmodel.admin.record_form import RecordRefusedError
from dynmodel.admin.screens import RecordScreens, access_of
from dynmodel.records.transactions import write_transaction
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

MAX_INLINE_RECORDS = 100
MAX_TABULAR_FIELDS = 7


class RecordInline(RecordScreens, admin.options.InlineModelAdmin):  # type: ignore[type-arg]
    template = "dynmodel/record_inline.html"
    extra = 1

    def __init__(self, entity_class: EntityClass, link: AttributeField, site: admin.AdminSite) -> None:
        self.entity_class, self.link = entity_class, link
        # The same in every version, so that a form from before a rename still finds its records.
        self.prefix = f"dyn{sha256(f'{entity_class.entity.uid}/{link.attribute.uid}'.encode()).hexdigest()[:8]}"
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
        access = access_of(request)
        # Adding a record here sets its link, and seeing it here tells of it.
        return super().may(request, action) and (access.may_edit if action == "add" else access.may_see)(self.link)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        records = self.records_showing(request, self.form_fields(request, None))
        return records if self.has_view_permission(request) else records.none()

    def get_formset(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        self.form = self.form_class(request)
        self.model_version = access_of(request).state.version_id
        formset = type("RecordFormSet", (BaseInlineFormSet,), {"get_default_prefix": staticmethod(lambda: self.prefix)})
        return super().get_formset(request, obj, formset=formset, **kwargs)


class SavesRecords(admin.ModelAdmin):  # type: ignore[type-arg]
    """For the admin of an entity or a host model: adds the inlines, and shows what only the saved records can tell."""

    #: The entity's name, or the host model's label.
    target: str

    def get_inline_instances(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        inlines = list(super().get_inline_instances(request, obj))
        for entity_class, link in access_of(request).state.links_to(self.target):
            if link.attribute.inline or link.attribute == entity_class.entity.host_link:
                inline = RecordInline(entity_class, link, self.admin_site)
                if inline.has_module_permission(request) and self._has_room(request, inline, obj):
                    inlines.append(inline)
        return inlines

    def _has_room(self, request: HttpRequest, inline: RecordInline, obj: Any) -> bool:
        if obj is None or f"{inline.prefix}-TOTAL_FORMS" in request.POST:
            return True
        if not inline.model.objects.filter(**{inline.link.name: obj})[MAX_INLINE_RECORDS:].exists():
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

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        for saved in vars(request).pop("dynmodel_saved_forms", ()):
            saved.check_stored()

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method == "POST":
            try:
                with write_transaction():
                    return super().changeform_view(request, *args, **kwargs)
            except RecordRefusedError as refusal:
                vars(request)["dynmodel_refusal"] = refusal
        return super().changeform_view(request, *args, **kwargs)
