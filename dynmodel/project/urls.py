from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import include, path, re_path

from dynmodel.http.errors import no_such_route
from dynmodel.http.gate import can_manage_model
from dynmodel.storage.state import current_state

admin.site.site_header = admin.site.site_title = "dynmodel"
admin.site.site_url = None


def home(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        return redirect_to_login(request.path, "admin:login")
    return redirect("dynmodel-builder" if can_manage_model(request.user) else "admin:index")


def health(request: HttpRequest) -> HttpResponse:
    try:
        current_state()
    except DatabaseError:
        return JsonResponse({"status": "database unavailable"}, status=503)
    return JsonResponse({"status": "ok"})


urlpatterns = [
    path("", home, name="home"),
    path("healthz", health),
    path("favicon.ico", lambda request: HttpResponse(status=204)),
    path("admin/", include("agent.admin.urls")),
    path("admin/", admin.site.urls),
    path("api/v1/", include("dynmodel.api.transfer_urls")),
    path("api/v1/", include("dynmodel.api.urls")),
    path("api/v1/", include("agent.api.urls")),
    re_path("^api/", no_such_route),
]
