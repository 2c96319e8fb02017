from collections.abc import Callable
from typing import Any

from django.contrib.admin.utils import get_fields_from_path, unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import DateTimeField, Q, UUIDField
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from dynmodel.admin.inputs import OwnFiltersAdmin
from dynmodel.admin.moments import MomentColumn
from dynmodel.http.gate import can_manage_model
from dynmodel.http.routes import own_routes
from dynmodel.storage.text.matching import any_holds, search_terms


class ReadOnlyAdmin(OwnFiltersAdmin):
    """Shown to whoever passes the gate, and changed by nobody."""

    #: A method that takes the request and the object, and answers in place of Django's form.
    object_page: Any = None

    class Media:
        css = {"all": ["dynmodel/pages.css"]}
        js = ["dynmodel/search-label.js"]

    @property
    def urls(self) -> list[Any]:
        return own_routes(self.get_urls())

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        moments = {each.name: MomentColumn(each) for each in self.opts.fields if isinstance(each, DateTimeField)}
        return [moments.get(str(each), each) for each in super().get_list_display(request)]

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        """Searches as the lists of records do. Only Django knows how each database spells a UUID."""
        names = self.get_search_fields(request)
        stored = (name for name in names if name not in queryset.query.annotations)
        ids = [name for name in stored if isinstance(get_fields_from_path(self.model, name)[-1], UUIDField)]
        for term in search_terms(search_term) if names else ():
            in_ids = Q(*((f"{name}__icontains", term) for name in ids), _connector=Q.OR)
            queryset = queryset.filter(any_holds((name for name in names if name not in ids), term) | in_ids)
        return queryset, False

    def has_module_permission(self, request: HttpRequest) -> bool:
        return can_manage_model(request.user)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return can_manage_model(request.user)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def change_view(self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None) -> Any:
        if self.object_page is None:
            return super().change_view(request, object_id, form_url, extra_context)
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            found = self.find_object(request, unquote(object_id))
        except ValidationError:
            found = None
        if found is None:
            return self._get_obj_does_not_exist_redirect(request, self.opts, object_id)  # type: ignore[attr-defined]
        return self.object_page(request, found)

    def gated(self, view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
        """A further view of this screen, for those who may see the screen."""

        def call(request: HttpRequest, **route: Any) -> HttpResponse:
            if not self.has_view_permission(request):
                raise PermissionDenied
            return view(request, **route)

        return self.admin_site.admin_view(call)

    def find_object(self, request: HttpRequest, object_id: str) -> Any:
        return self.get_object(request, object_id)

    def page(self, request: HttpRequest, template: str, title: Any, **context: Any) -> HttpResponse:
        """A page of our own in the admin's frame. The template extends `dynmodel/page.html`."""
        vars(request)["current_app"] = self.admin_site.name
        frame = {**self.admin_site.each_context(request), "opts": self.opts, "title": title}
        return TemplateResponse(request, template, {**frame, **context})
