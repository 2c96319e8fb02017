"""Each system check, on the ready-made project with one thing changed. `tests/installing` has them in a real host."""

from types import ModuleType

import pytest
from django.apps import apps
from django.conf import settings as configured
from django.contrib import admin
from django.core import checks
from django.db import connection, connections
from django.http import HttpResponse
from django.urls import include, path, re_path

from dynmodel.checks import MIDDLEWARE

API, ADMIN = path("x/", include("dynmodel.urls")), path("office/", admin.site.urls)
OTHERS = [name for name in configured.MIDDLEWARE if name != MIDDLEWARE]


class ToReplica:
    def db_for_read(self, model, **hints):
        return "replica"


def urlconf(*patterns):
    module = ModuleType("urls")
    module.urlpatterns = list(patterns)
    return module


def found():
    messages = checks.run_checks(tags=["dynmodel", "dynmodel_agent"], include_deployment_checks=True)
    assert all(message.hint for message in messages)
    return [message.id for message in messages]


@pytest.mark.parametrize(
    ("setting", "value", "expected"),
    [
        ("ROOT_URLCONF", urlconf(API, ADMIN, path("own/", admin.AdminSite("own").urls)), []),
        ("MIDDLEWARE", OTHERS, ["dynmodel.E003"]),
        ("MIDDLEWARE", [MIDDLEWARE, *OTHERS], ["dynmodel.E003"]),
        ("ROOT_URLCONF", urlconf(ADMIN), ["dynmodel.E004"]),
        ("ROOT_URLCONF", urlconf(ADMIN, re_path("", HttpResponse), API), ["dynmodel.E004"]),
        ("ROOT_URLCONF", urlconf(API), ["dynmodel.E005"]),
        ("ROOT_URLCONF", urlconf(API, path("admin/", admin.AdminSite().urls)), ["dynmodel.E005"]),
        ("USE_TZ", False, ["dynmodel.E006"]),
        ("TEMPLATES", [{"BACKEND": configured.TEMPLATES[0]["BACKEND"]}], ["dynmodel.E007"]),
        ("DYNMODEL", {"LMM": "misspelt"}, ["dynmodel.E008"]),
        ("DATABASE_ROUTERS", [ToReplica()], ["dynmodel.E013"]),
        ("CHANNEL_LAYERS", {}, ["dynmodel_agent.W002"]),
    ],
)
def test_a_wrong_setting_is_named(settings, setting, value, expected):
    setattr(settings, setting, value)
    assert found() == expected


@pytest.mark.parametrize(
    ("vendor", "config", "expected"),
    [
        ("mysql", {}, "dynmodel.E009"),
        ("sqlite", {"OPTIONS": {}}, "dynmodel.E010"),
        ("sqlite", {"OPTIONS": {"transaction_mode": "immediate"}, "TIME_ZONE": "Asia/Tokyo"}, "dynmodel.E011"),
        ("postgresql", {"OPTIONS": {"isolation_level": 4}}, "dynmodel.E012"),
        ("postgresql", {"AUTOCOMMIT": False}, "dynmodel.E012"),
    ],
)
def test_a_database_that_would_not_do_is_named(monkeypatch, vendor, config, expected):
    monkeypatch.setattr(connections["default"], "vendor", vendor)
    monkeypatch.setattr(connections["default"], "settings_dict", connection.settings_dict | config)
    assert found() == [expected]


@pytest.mark.parametrize(
    ("label", "expected"), [("drf_spectacular_sidecar", "dynmodel.E001"), ("django_ace", "dynmodel_agent.E001")]
)
def test_a_missing_app_is_named(monkeypatch, label, expected):
    monkeypatch.setattr(apps, "app_configs", {key: each for key, each in apps.app_configs.items() if key != label})
    assert found() == [expected]


def test_a_host_is_told_of_a_data_folder_that_moves_and_of_missing_websockets(settings):
    settings.DYNMODEL_STANDALONE, settings.DYNMODEL, settings.ASGI_APPLICATION = False, {"HOME": "data"}, None
    assert sorted(found()) == ["dynmodel.W002", "dynmodel_agent.W001"]
