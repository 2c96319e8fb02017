from django.urls import path

from dynmodel.api.changes import ChangeViewSet
from dynmodel.api.editing import EditingViewSet
from dynmodel.api.jobs import JobViewSet
from dynmodel.api.me import MeViewSet
from dynmodel.api.model import ModelViewSet, VersionViewSet
from dynmodel.api.openapi.views import OpenApiViewSet
from dynmodel.api.records import RecordViewSet
from dynmodel.api.working_copy import WorkingCopyViewSet

app_name = "dynmodel-api"

urlpatterns = [
    # Patterns are tried in turn, and most requests are for these.
    path("data/<str:entity>/summary/", RecordViewSet.as_view({"get": "summary"})),
    path("data/<str:entity>/<str:key>/history/", RecordViewSet.as_view({"get": "history"})),
    path("data/<str:entity>/<str:key>/automations/<str:name>/", RecordViewSet.as_view({"post": "press"})),
    path("data/<str:entity>/<str:key>/erase/", RecordViewSet.as_view({"post": "erase"})),
    path("data/<str:entity>/<str:key>/<str:attribute>/<str:name>", RecordViewSet.as_view({"get": "download"})),
    path("data/<str:entity>/create/", RecordViewSet.as_view({"post": "create_many"})),
    path("data/<str:entity>/delete/", RecordViewSet.as_view({"post": "delete_many"})),
    path(
        "data/<str:entity>/",
        RecordViewSet.as_view({"get": "list", "post": "create", "patch": "update_many", "put": "upsert"}),
    ),
    path(
        "data/<str:entity>/<str:key>/",
        RecordViewSet.as_view({"get": "retrieve", "put": "update", "patch": "partial_update", "delete": "destroy"}),
    ),
    path("schema/", OpenApiViewSet.as_view({"get": "document"}), name="schema"),
    path("docs/", OpenApiViewSet.as_view({"get": "page"}), name="docs"),
    path("me/", MeViewSet.as_view({"get": "retrieve"})),
    path("model/", ModelViewSet.as_view({"get": "retrieve"}), name="model"),
    path("model/review/", ModelViewSet.as_view({"post": "review"})),
    path("model/publish/", ModelViewSet.as_view({"post": "publish"})),
    path("model/publish/outcome/", ModelViewSet.as_view({"post": "outcome"})),
    *(path(f"model/{name}/", EditingViewSet.as_view({"post": name})) for name in ("operations", "outline", "rebase")),
    path(
        "model/working-copy/",
        WorkingCopyViewSet.as_view({"get": "retrieve", "put": "update", "delete": "destroy"}),
    ),
    path("model/versions/", VersionViewSet.as_view({"get": "list"})),
    path("model/versions/<uuid:version_id>/", VersionViewSet.as_view({"get": "retrieve"})),
    path("model/versions/<uuid:version_id>/restore/", VersionViewSet.as_view({"post": "restore"})),
    path("model/progress/", ModelViewSet.as_view({"get": "progress"}), name="progress"),
    path("model/retired/", ModelViewSet.as_view({"get": "retired"})),
    path("model/purge/", ModelViewSet.as_view({"post": "purge"})),
    path("jobs/", JobViewSet.as_view({"get": "list"}), name="jobs"),
    path("jobs/<uuid:job_id>/cancel/", JobViewSet.as_view({"post": "cancel"})),
    path("changes/", ChangeViewSet.as_view({"get": "list"})),
    path("change-sets/<uuid:change_set>/undo/", ChangeViewSet.as_view({"post": "undo"})),
]
