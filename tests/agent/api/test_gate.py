"""Who reaches the agent and the model. The routes are read from the URLconf, so a new one is covered by itself."""

import json
import re
from uuid import uuid4

import httpx
import pytest
from django.test import Client
from knox.models import AuthToken
from websockets.exceptions import ConnectionClosed, InvalidStatus

import agent.api.urls
import dynmodel.api.urls
from tests.support.server import read_events

ROUTES = [
    (method.upper(), re.sub("<[^>]+>", str(uuid4()), str(pattern.pattern)))
    for pattern in (*dynmodel.api.urls.urlpatterns, *agent.api.urls.urlpatterns)
    for method in pattern.callback.actions
    # These follow each entity's own permissions.
    if not str(pattern.pattern).startswith(
        ("me/", "inbox/", "jobs/", "data/", "changes/", "change-sets/", "schema/", "docs/")
    )
]
PAGES = ["builder/", "dynmodel/version/", "dynmodel_agent/draft/"]
PAGES += [f"dynmodel_history/{name}/" for name in ("conversation", "message", "historyrecord")]


def test_only_a_user_with_the_permission_passes_any_route(api_for, make_user):
    anonymous, staff = api_for(), api_for(make_user("staff"))
    manager = api_for(make_user("manager", manager=True))
    assert len(ROUTES) > 20
    for method, path in ROUTES:
        assert anonymous.json(method, path, {}, 401)["code"] == "NOT_AUTHENTICATED"
        assert staff.json(method, path, {}, 403)["code"] == "PERMISSION_DENIED"
        assert manager(method, path, {}).status_code in (200, 204, 400, 404, 410), path
    for page in PAGES:
        assert [each.client.get(f"/admin/{page}").status_code for each in (anonymous, staff, manager)] == [
            302,
            403,
            200,
        ]


def test_a_cookie_needs_the_csrf_token_and_a_token_needs_an_active_user(root):
    client = Client(enforce_csrf_checks=True)
    body = {"data": {"candidate_yaml": ""}, "content_type": "application/json"}

    def status(token=None):
        headers = {"Authorization": f"Token {token}"} if token else {}
        return client.post("/api/v1/model/review/", **body, headers=headers).status_code

    token = AuthToken.objects.create(root, expiry=None)[1]
    assert [status(each) for each in (token, token[:-1] + "x", "é", "a b")] == [200, 401, 401, 401]
    client.force_login(root)
    assert status() == 403
    root.is_active = False
    root.save()
    assert status(token) == 401


@pytest.mark.slow
def test_websockets_have_the_same_gate_and_check_the_origin_of_a_cookie(installation):
    server = installation.serve()
    client = installation.client(server)
    installation.run("shell", "-c", "User.objects.create_user('staff', is_staff=True)").check_returncode()
    with httpx.Client(base_url=server.url, trust_env=False) as http:
        http.get("/admin/login/")
        form = {"username": "admin", "password": server.password, "csrfmiddlewaretoken": http.cookies["csrftoken"]}
        http.post("/admin/login/", data=form)
        cookie = {"Cookie": f"sessionid={http.cookies['sessionid']}"}
    run, foreign = client.submit("help"), {"Origin": "http://elsewhere.example"}

    for headers in ({**cookie, "Origin": server.url}, {**client.headers, **foreign}):
        with client.socket(run, headers=headers) as socket:
            read_events(socket, until="RunCompleted")
    refused = [{}, {"Origin": server.url}, {"Authorization": "Token wrong"}, cookie]
    refused += [{**cookie, "Origin": origin} for origin in (foreign["Origin"], "http://127.0.0.1:1", "null")]
    for headers in refused:
        with pytest.raises(InvalidStatus, match="403"), client.socket(run, headers=headers):
            pass

    staff = {"Authorization": f"Token {installation.token('staff')}"}
    for options, code, closed_with in (
        ({"run": run, "headers": staff}, "PERMISSION_DENIED", 4403),
        ({"run": {**run, "run_id": uuid4()}}, "RUN_UNAVAILABLE", 4410),
        ({"run": run, "after": "x"}, "INVALID_ARGUMENT", 4400),
        ({"run": run, "after": 10**30}, "INVALID_ARGUMENT", 4400),
    ):
        with client.socket(**options) as socket:
            assert json.loads(socket.recv(60))["code"] == code
            with pytest.raises(ConnectionClosed) as closed:
                socket.recv(60)
        assert closed.value.rcvd.code == closed_with
    assert installation.errors() == ""
