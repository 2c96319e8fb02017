"""Real processes with the settings of `docs/deploy.md`, and the guards of a server that strangers can reach."""

import json
import re
import secrets
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from dynmodel.http.limits import MAX_BODY_BYTES, MAX_SIGN_IN_FAILURES
from dynmodel.transfer.limits import MAX_IMPORT_BYTES
from tests.support import shop
from tests.support.server import DATABASE_URL, PATIENCE, read_events, run_path

pytestmark = pytest.mark.production

JSON, MULTIPART = "application/json", "multipart/form-data; boundary=b"


def documented_settings():
    page = (Path(__file__).parents[2] / "docs/deploy.md").read_text(encoding="utf-8")
    found = dict(re.findall(r"^(DYNMODEL_\w+)=(\S+)", page, re.MULTILINE))
    return found | {"DYNMODEL_HOME": ".dynmodel", "DYNMODEL_SECRET_KEY": secrets.token_urlsafe(50)}


def sign_in(server, password, username="admin", **headers):
    csrf = "x" * 32
    form = {"username": username, "password": password, "csrfmiddlewaretoken": csrf}
    headers = {"Cookie": f"csrftoken={csrf}", **headers}
    return httpx.post(f"{server.url}/admin/login/", data=form, headers=headers, trust_env=False, timeout=PATIENCE)


def shell(installation, code):
    result = installation.run("shell", "-c", code)
    assert result.returncode == 0, result.stderr


def test_behind_a_proxy_the_deployment_check_is_clean_and_sign_in_is_throttled_across_processes(installation):
    assert installation.run("check", "--deploy", "--fail-level", "WARNING").returncode == 1
    installation.env |= documented_settings()
    checked = installation.run(
        "check", "--deploy", "--fail-level", "WARNING", DJANGO_SETTINGS_MODULE="dynmodel.project.settings"
    )
    assert checked.returncode == 0, checked.stderr
    host = installation.env["DYNMODEL_ALLOWED_HOSTS"]
    first, second = installation.serve("--no-worker"), installation.serve("--no-worker")
    assert httpx.get(f"{first.url}/healthz", trust_env=False).json() == {"status": "ok"}
    plain = httpx.get(f"{first.url}/admin/", headers={"Host": host}, trust_env=False)
    assert plain.headers["Location"] == f"https://{host}/admin/"

    def attempt(server, password, forwarded_for):
        proxied = {"Host": host, "Origin": f"https://{host}", "X-Forwarded-Proto": "https"}
        return sign_in(server, password, **proxied, **{"X-Forwarded-For": forwarded_for})

    guesses = [
        attempt((first, second)[number % 2], "a guess", f"198.51.100.{number}, 192.0.2.1").status_code
        for number in range(MAX_SIGN_IN_FAILURES)
    ]
    assert guesses == [200] * (MAX_SIGN_IN_FAILURES - 1) + [429]
    assert [attempt(each, first.password, "192.0.2.1").status_code for each in (first, second)] == [429, 429]
    elsewhere = attempt(first, first.password, "192.0.2.2")
    assert elsewhere.status_code == 302
    assert all("Secure" in cookie for cookie in elsewhere.headers.get_list("Set-Cookie"))
    assert "max-age" in elsewhere.headers["Strict-Transport-Security"]
    installation.run("axes_reset_username", "admin").check_returncode()
    assert attempt(second, first.password, "192.0.2.1").status_code == 302
    assert "192.0.2.1" in installation.errors()
    assert "a guess" not in installation.errors()


@pytest.mark.skipif(not DATABASE_URL, reason="needs PostgreSQL")
def test_processes_that_share_only_an_empty_database_set_it_up_once(installation):
    commands = [("serve", "--port", "0")] * 3 + [("worker",)]
    started = [installation.start(*command, DYNMODEL_HOME=f"home{at}") for at, command in enumerate(commands)]
    outputs = [each.read_until("Planner:").output for each in started[:-1]]
    started[-1].read_until("running")
    assert "".join(outputs).count("Password:") == 1
    assert installation.errors() == ""


def test_idle_streams_end_when_another_process_takes_the_right_away(installation):
    server = installation.serve()
    client = installation.client(server)
    shell(
        installation,
        "for name in 'revoked', 'inactive', 'demoted', 'leaving', 'changed':"
        " User.objects.create_user(name, password='p', is_staff=True)"
        ".user_permissions.add(Permission.objects.get(codename='manage_model'))",
    )

    def cookie(*credentials):
        return {"Cookie": f"sessionid={sign_in(server, *credentials).cookies['sessionid']}", "Origin": server.url}

    callers = {name: {"Authorization": f"Token {installation.token(name)}"} for name in ("revoked", "inactive")}
    callers |= {name: cookie("p", name) for name in ("demoted", "leaving", "changed")}
    run = client.submit(shop.FIRST_COMMANDS)
    with ExitStack() as stack:
        http = stack.enter_context(httpx.Client(base_url=client.http.base_url, trust_env=False, timeout=PATIENCE))
        staying = [stack.enter_context(client.socket(run, headers=each)) for each in (None, cookie(server.password))]
        last = max(read_events(each, until="PlanProposed")[-1]["sequence"] for each in staying)
        sockets, streams = {}, {}
        for name, headers in callers.items():
            sockets[name] = stack.enter_context(client.socket(run, headers=headers))
            read_events(sockets[name], until="PlanProposed")
            streams[name] = stack.enter_context(
                http.stream("GET", f"{run_path(run)}events/?after={last}", headers=headers)
            )
            assert streams[name].status_code == 200

        shell(
            installation,
            "AuthToken.objects.filter(user__username='revoked').delete();"
            "User.objects.filter(username='inactive').update(is_active=False);"
            "User.objects.get(username='demoted').user_permissions.clear();"
            "User.objects.filter(username='changed').update(password='another')",
        )
        csrf, leaving = "x" * 32, callers["leaving"]["Cookie"]
        http.post(
            f"{server.url}/admin/logout/", headers={"Cookie": f"{leaving}; csrftoken={csrf}", "X-CSRFToken": csrf}
        )

        for name in callers:
            code, status = ("PERMISSION_DENIED", 4403) if name == "demoted" else ("NOT_AUTHENTICATED", 4401)
            assert json.loads(sockets[name].recv(PATIENCE))["code"] == code
            with pytest.raises(ConnectionClosed) as closed:
                sockets[name].recv(PATIENCE)
            assert closed.value.rcvd.code == status
            assert json.loads(streams[name].read().rpartition(b"data: ")[2])["code"] == code
        client.call("POST", run_path(run) + "approve/", expect=202)
        for each in staying:
            read_events(each, until="RunCompleted")
    assert server.stop() == 0
    assert installation.errors() == ""


def test_the_server_takes_in_no_more_than_a_view_would_accept(installation):
    server = installation.serve()
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": shop.SHOP}, expect=201)

    def chunked(path, pieces, content_type, **headers):
        return client.http.post(path, content=iter(pieces), headers={"Content-Type": content_type, **headers})

    assert chunked("data/Customer/", [b'{"name": ', b'"Harbour Cafe"}'], JSON).json()["name"] == "Harbour Cafe"
    megabyte, stranger = b" " * 10**6, {"Authorization": "Token wrong"}
    past_a_body = [megabyte] * (MAX_BODY_BYTES // 10**6 + 2)
    assert chunked("data/Customer/", past_a_body, JSON, **stranger).json()["code"] == "TOO_LARGE"
    assert "Sign in to upload" in chunked("imports/", past_a_body, MULTIPART, **stranger).text
    past_an_upload = past_a_body + [megabyte] * (MAX_IMPORT_BYTES // 10**6)
    assert "An upload may have" in chunked("imports/", past_an_upload, MULTIPART).text

    # These send no body at all, so an answer shows that none was waited for.
    for content_type, status in (("application/x-www-form-urlencoded", 413), (MULTIPART, 401)):
        with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=PATIENCE)) as connection:
            headers = {"Content-Length": str(MAX_BODY_BYTES + 1), "Content-Type": content_type}
            connection.request("POST", "/admin/login/", headers=headers)
            assert connection.getresponse().status == status

    def refusal(path, **headers):
        with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=PATIENCE)) as connection:
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            connection.request("POST", path, headers={**client.headers, **headers})
            response = connection.getresponse()
            return f"{response.status} {response.read().decode()}"

    huge = {"Content-Length": "400000000", "Content-Type": MULTIPART}
    for path, headers, expected in (
        ("/api/v1/data/Customer/", huge, "413 {.*TOO_LARGE.* 50 MB"),
        ("/api/v1/data/Customer/", {**huge, "Content-Type": JSON}, "413 .* 12,000,000 bytes"),
        ("/admin/dyn/customer/add/", huge, "413 A file may have 50 MB"),
        ("/admin/dyn/customer/import/", huge, "413 An upload may have 200 MB"),
        (f"/api/v1/data/Customer/?q={'x' * 17_000}", {}, "414 {.*TOO_LARGE.* 16,384 bytes"),
        (f"/admin/dyn/customer/?q={'x' * 200_000}", {}, "414 A request's address .* 16,384 bytes"),
        (f"/api/v1/model/?q={'x' * 9_000}", {"Cookie": "x" * 9_000}, "431 .* 16,384 bytes"),
        ("/api/v1/model/", {f"X-{number}": "1" for number in range(500)}, "431 .* 500 headers"),
    ):
        assert re.match(expected, refusal(path, **headers))
    for _on_one_connection in range(3):
        client.call("GET", f"data/Customer/?name={'x' * 15_000}")

    large = {"files": ("notes.csv", b"note\n" + (b"x" * 10**6 + b"\n") * len(past_a_body))}
    assert client.http.post("imports/", files=large).status_code == 201

    with client.socket(client.submit("create entity Note with text")) as socket:
        read_events(socket, until="PlanProposed")
        with pytest.raises(ConnectionClosed):  # noqa: PT012
            socket.send("x" * (2**20 + 1))
            socket.recv(PATIENCE)
    assert installation.errors() == ""
