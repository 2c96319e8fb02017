"""The part of an entity's admin that serves the small copies of its images."""

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils.cache import get_conditional_response

from dynmodel.admin.screens import RecordScreens, access_of
from dynmodel.storage.images.thumbnails import MEDIA_TYPE, SIZES, fingerprint, small_copy

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cross-Origin-Resource-Policy": "same-origin",
    # The browser asks each time, so a permission that is taken away holds at once.
    "Cache-Control": "private, no-cache",
}


class ImageScreens(RecordScreens, admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.image_view, cacheable=True)
        name = f"{self.opts.app_label}_{self.opts.model_name}_image"
        return [path("<int:key>/images/<str:attribute>/<str:size>/", view, name=name), *super().get_urls()]

    def image_view(self, request: HttpRequest, key: int, attribute: str, size: str) -> HttpResponse:
        """For those who may download the file. A hidden record or attribute is answered as a missing one."""
        if not self.may(request, "view"):
            raise PermissionDenied
        access = access_of(request)
        field = access.visible(self.entity_class).get(attribute)
        if not (field and field.attribute.accept and size in SIZES):
            raise Http404
        record = access.rows(self.entity_class).filter(pk=key).first()
        file = record and getattr(record, field.name)
        if not (file and (content := small_copy(file, size))):
            raise Http404
        tag = f'"{fingerprint(file)}"'
        response = HttpResponse(content, MEDIA_TYPE, headers={**_HEADERS, "ETag": tag})
        return get_conditional_response(request, etag=tag, response=response) or response
