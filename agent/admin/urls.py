"""The builder's addresses. They join those of the admin site, and like an entity's resolve in its requests only."""

from django.contrib import admin
from django.urls import path
from django.views.i18n import JavaScriptCatalog

from agent.admin.answers import AnswerViewSet
from agent.admin.builder import PageViewSet, builder_page
from agent.admin.language_model import language_model_page

urlpatterns = [
    path("builder/", admin.site.admin_view(builder_page), name="dynmodel_builder"),
    path("builder/language-model/", admin.site.admin_view(language_model_page), name="dynmodel_language_model"),
    path("builder/texts.js", JavaScriptCatalog.as_view(packages=["dynmodel"]), name="dynmodel_builder_texts"),
    path("builder/names/", PageViewSet.as_view({"post": "names"})),
    path("builder/markdown/", PageViewSet.as_view({"post": "markdown"})),
    path("builder/report/", PageViewSet.as_view({"post": "report"})),
    path("builder/answers/<uuid:run_id>/", AnswerViewSet.as_view({"get": "card"})),
    path("builder/answers/<uuid:run_id>/keep/", AnswerViewSet.as_view({"post": "keep"})),
    path("builder/screens/", PageViewSet.as_view({"get": "screens"})),
]
