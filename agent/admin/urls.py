"""Include these under the admin's prefix, ahead of the admin's own."""

from django.contrib import admin
from django.urls import path
from django.views.i18n import JavaScriptCatalog

from agent.admin.builder import PageViewSet, builder_page

__all__ = ["urlpatterns"]

urlpatterns = [
    path("builder/", admin.site.admin_view(builder_page), name="dynmodel-builder"),
    path("builder/texts.js", JavaScriptCatalog.as_view(packages=["dynmodel"]), name="dynmodel-builder-texts"),
    path("builder/markdown/", PageViewSet.as_view({"post": "markdown"})),
    path("builder/screens/", PageViewSet.as_view({"get": "screens"})),
]
