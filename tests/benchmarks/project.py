"""The installed product with its default settings, in a scratch folder, with or without a hand-written app in it."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.server import COMMAND, Installation

SETTINGS = """
from dynmodel.project.settings import *

INSTALLED_APPS = [*INSTALLED_APPS, "handmade"]
ROOT_URLCONF = "handmade.urls"
"""

ADMIN = """
from django.apps import apps
from django.contrib import admin

admin.site.register(list(apps.get_app_config("handmade").get_models()))
"""

# It signs in as the entities' routes do, so that only the work on records differs.
URLS = """
from django.apps import apps
from django.urls import include, path
from rest_framework import pagination, permissions, renderers, routers, serializers, viewsets

from dynmodel.http.gate import TokenAuthentication
from dynmodel.project.urls import urlpatterns as own


class Pages(pagination.PageNumberPagination):
    page_size, max_page_size, page_size_query_param = 50, 200, "size"


def view_set(model_class):
    class Serializer(serializers.ModelSerializer):
        class Meta:
            model, fields = model_class, "__all__"

    class ViewSet(viewsets.ModelViewSet):
        queryset = model_class.objects.order_by("id")
        serializer_class = Serializer
        pagination_class = Pages
        authentication_classes = [TokenAuthentication]
        permission_classes = [permissions.IsAuthenticated]
        renderer_classes = [renderers.JSONRenderer]

    return ViewSet


router = routers.SimpleRouter()
for each in apps.get_app_config("handmade").get_models():
    router.register(each.__name__, view_set(each))
urlpatterns = [path("api/v1/handmade/", include(router.urls)), *own]
"""

#: Twelve attributes: each as a document has it, and as a Django field.
ATTRIBUTES = {
    "name": ("string, required: true", "CharField(max_length=255)"),
    "email": ("email", "EmailField(null=True)"),
    "city": ("string", "CharField(max_length=255, null=True)"),
    "notes": ("text", "TextField(null=True)"),
    "quantity": ("integer", "BigIntegerField(null=True)"),
    "price": ("decimal", "DecimalField(max_digits=15, decimal_places=2, null=True)"),
    "weight": ("float", "FloatField(null=True)"),
    "active": ("boolean", "BooleanField(null=True)"),
    "due": ("date", "DateField(null=True)"),
    "seen": ("datetime", "DateTimeField(null=True)"),
    "status": (
        "enum, enumeration: Status",
        "CharField(max_length=9, null=True, choices=[('new', 'N'), ('paid', 'P')])",
    ),
    "parent": ("reference, to: {parent}", "ForeignKey('{parent}', models.PROTECT, null=True, related_name='+')"),
}


def _entities(count):
    """Each links to the one before it, so that no entity stands alone."""
    return [(f"Thing{number}", f"Thing{max(number - 1, 0)}") for number in range(count)]


def document(count):
    lines = ["format: 1", "enumerations: [{name: Status, values: [new, paid]}]", "entities:"]
    for entity, parent in _entities(count):
        lines += [f"- name: {entity}", "  attributes:"]
        lines += [f"  - {{name: {name}, type: {kind.format(parent=parent)}}}" for name, (kind, _) in ATTRIBUTES.items()]
    return "\n".join(lines) + "\n"


def models_file(count):
    lines = ["from django.db import models"]
    for entity, parent in _entities(count):
        lines.append(f"class {entity}(models.Model):")
        lines += [f"    {name} = models.{field.format(parent=parent)}" for name, (_, field) in ATTRIBUTES.items()]
    return "\n".join(lines) + "\n"


class Project(Installation):
    def __init__(self, folder):
        super().__init__(folder)
        self.use_default_settings()
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def add_handmade_app(self, count):
        app = self.folder / "handmade"
        app.mkdir()
        files = {"__init__": "", "settings": SETTINGS, "admin": ADMIN, "urls": URLS, "models": models_file(count)}
        for name, text in files.items():
            (app / f"{name}.py").write_text(text)
        self.env["DJANGO_SETTINGS_MODULE"] = "handmade.settings"
        self.command("makemigrations", "handmade")
        self.command("migrate")

    def command(self, *arguments):
        """With no limit on its time."""
        options = {"env": self.env, "cwd": self.folder, "stdout": subprocess.PIPE, "text": True}
        return subprocess.run([COMMAND, *arguments], check=True, **options).stdout

    def call(self, function, *arguments):
        """Runs a function in a process of this project, and returns what it prints."""
        code = f"import {function.__module__} as module; module.{function.__name__}(*{arguments!r})"
        return self.command("shell", "--no-imports", "-c", code)


@contextmanager
def new_project():
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        try:
            yield project
        finally:
            project.close()


def publish(client, text, baseline=None):
    body = {"baseline_version_id": baseline, "candidate_yaml": text, "confirm": True}
    return client.call("POST", "model/publish/", body, expect=201)["version_id"]
