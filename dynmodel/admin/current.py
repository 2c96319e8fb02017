from django.contrib import admin
from django.http import HttpRequest


def current_site(request: HttpRequest) -> admin.AdminSite:
    """The site that lists the live entities, for pages that draw the admin's menu."""
    return getattr(request, "dynmodel_site", admin.site)
