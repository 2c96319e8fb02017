"""The builder's addresses. They join those of the admin site, and like an entity's resolve in its requests only."""

from django.contrib import admin
from django.urls import path
from django.views.i18n import JavaScriptCatalog

from agent.admin.builder import PageViewSet, builder_page

urlpatterns = [
    path("builder/", admin.site.admin_view(builder_page), name="dynmodel_builder"),
    path("builder/texts.js", JavaScriptCatalog.as_view(packages=["dynmodel"]), name="dynmodel_builder_texts"),
    path("builder/names/", PageViewSet.as_view({"post": "names"})),
    path("builder/markdown/", PageViewSet.as_view({"post": "markdown"})),
    path("builder/screens/", PageViewSet.as_view({"get": "screens"})),
]
