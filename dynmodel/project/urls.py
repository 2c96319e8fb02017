from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import include, path, re_path, reverse

from dynmodel.http.errors import no_such_route
from dynmodel.http.gate import can_manage_model

admin.site.site_header = admin.site.site_title = "dynmodel"
admin.site.site_url = None


def home(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        return redirect_to_login(request.path, "admin:login")
    index = reverse("admin:index")
    return redirect(f"{index}builder/" if can_manage_model(request.user) else index)


urlpatterns = [
    path("", include("dynmodel.urls")),
    path("", home, name="home"),
    path("favicon.ico", lambda request: HttpResponse(status=204)),
    path("admin/", admin.site.urls),
    re_path("^api/", no_such_route),
]
