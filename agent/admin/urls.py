"""Include these under the admin's prefix, ahead of the admin's own."""

from django.contrib import admin
from django.urls import path

from agent.admin.builder import builder_page

__all__ = ["urlpatterns"]

urlpatterns = [path("builder/", admin.site.admin_view(builder_page), name="dynmodel-builder")]
