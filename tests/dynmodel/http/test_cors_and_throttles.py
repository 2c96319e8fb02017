import pytest
from django.core.cache import cache
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from rest_framework.throttling import BaseThrottle, UserRateThrottle

from dynmodel.checks import check_project
from dynmodel.conf import get_settings, read_settings

APP, PARTNER = "https://app.example", "https://partner.example"
OURS, THEIRS = "dynmodel.http.cors.CorsMiddleware", "corsheaders.middleware.CorsMiddleware"


class Twice(UserRateThrottle):
    rate = "2/hour"


class Never(BaseThrottle):
    def allow_request(self, request, view):
        return False


@pytest.fixture
def configure(settings):
    def set_(**values):
        settings.DYNMODEL = {"HOME": get_settings().home, **values}

    return set_


def preflight(path, origin):
    return Client().options(path, headers={"Origin": origin, "Access-Control-Request-Method": "PATCH"}).headers


def test_only_a_listed_origin_is_let_in_and_only_to_the_api(database, configure):
    assert "Access-Control-Allow-Origin" not in preflight("/api/v1/me/", APP)
    configure(CORS_ORIGINS="HTTPS://App.example:443/")
    for path in ("/api/v1/me/", "/api/v1/nothing", "/mcp"):
        for headers in (preflight(path, APP), Client().get(path, headers={"Origin": APP}).headers):
            assert headers["Access-Control-Allow-Origin"] == APP
            assert "Origin" in headers["Vary"]
            assert "Access-Control-Allow-Credentials" not in headers
    for path, origin in (("/admin/login/", APP), ("/api/v1/me/", f"{APP}.org"), ("/api/v1/me/", "null")):
        assert "Access-Control-Allow-Origin" not in preflight(path, origin)
    for wrong in ("*", "app.example", f"{APP}/path", "https://*.example"):
        with pytest.raises(ImproperlyConfigured, match="DYNMODEL_CORS_ORIGINS"):
            read_settings({"CORS_ORIGINS": wrong})


def test_a_projects_own_cors_goes_on_deciding_the_rest(database, configure, settings):
    configure(CORS_ORIGINS=APP)
    others = settings.MIDDLEWARE[1:]
    settings.CORS_ALLOWED_ORIGINS, settings.CORS_ALLOW_CREDENTIALS = [PARTNER, APP], True
    settings.MIDDLEWARE = [OURS, THEIRS, *others]
    for path, origin in (("/admin/", PARTNER), ("/admin/", APP), ("/api/v1/me/", PARTNER)):
        headers = preflight(path, origin)
        assert headers["Access-Control-Allow-Credentials"] == "true"
        assert "If-Match" not in headers["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Credentials" not in Client().get("/api/v1/me/", headers={"Origin": APP}).headers
    for first, found in (([OURS, THEIRS], False), ([THEIRS, OURS], True), ([], True)):
        settings.MIDDLEWARE = [*first, *others]
        assert ("dynmodel.E014" in [each.id for each in check_project()]) == found


def test_a_throttle_refuses_in_the_error_shape(api, api_for, make_user, configure):
    cache.clear()
    configure(THROTTLES=f"{__name__}.Twice")
    answers = [api("GET", path) for path in ("me/", "model/", "changes/")]
    assert [each.status_code for each in answers] == [200, 200, 429]
    assert (answers[2].json()["code"], int(answers[2]["Retry-After"]) > 3000) == ("THROTTLED", True)
    api_for(make_user("other"))("GET", "me/", expect=200)
    configure(THROTTLES=f"{__name__}.Never")
    assert api("GET", "me/", expect=429)["Retry-After"] == "1"
    for wrong in ("no.such.Throttle", "rest_framework.throttling.SimpleRateThrottle"):
        configure(THROTTLES=wrong)
        assert "dynmodel.E015" in [each.id for each in check_project()]
