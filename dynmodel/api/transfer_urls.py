"""Must come before the other routes, where `export` or `import` would be taken for a record's id."""

from django.urls import path

from dynmodel.api.imports import ImportViewSet
from dynmodel.api.records import RecordViewSet
from dynmodel.api.uploads import ImportParser
from dynmodel.http.bodies import JsonParser

urlpatterns = [
    path("imports/", ImportViewSet.as_view({"post": "create"})),
    path("imports/<uuid:import_id>/", ImportViewSet.as_view({"get": "retrieve", "delete": "destroy"})),
    path("imports/<uuid:import_id>/propose/", ImportViewSet.as_view({"post": "propose"})),
    path("imports/<uuid:import_id>/apply/", ImportViewSet.as_view({"post": "apply"})),
    path("imports/<uuid:import_id>/progress/", ImportViewSet.as_view({"get": "progress"})),
    path("model/working-copy/imports/", ImportViewSet.as_view({"get": "waiting"})),
    path("data/<str:entity>/export/", RecordViewSet.as_view({"get": "export"})),
    path(
        "data/<str:entity>/import/",
        RecordViewSet.as_view({"post": "import_file"}, parser_classes=(JsonParser, ImportParser)),
    ),
]
