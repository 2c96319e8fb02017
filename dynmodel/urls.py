"""The REST API and MCP, of those of our apps that are installed. Include it under any prefix, with no namespace."""

from django.urls import include, path

from dynmodel.api import transfer_urls, urls
from dynmodel.http.routes import API_PATH, modules_of_apps, own_routes

__all__ = ["urlpatterns"]

urlpatterns = own_routes(path(API_PATH, include(module)) for module in (transfer_urls, urls, *modules_of_apps("api")))
urlpatterns += own_routes(path("", include(module)) for module in modules_of_apps("root"))
