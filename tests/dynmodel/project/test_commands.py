import io
import socket

import httpx
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from knox.models import AuthToken

from dynmodel.conf import get_settings, read_settings


def signs_in(server, password):
    with httpx.Client(base_url=server.url, trust_env=False) as http:
        http.get("/admin/login/")
        form = {"username": "admin", "password": password, "csrfmiddlewaretoken": http.cookies["csrftoken"]}
        return http.post("/admin/login/", data=form).status_code == 302


@pytest.mark.slow
def test_the_first_password_is_printed_once_even_after_a_token_and_a_failed_start(installation):
    token = installation.run("token", "admin")
    assert (token.returncode, token.stderr, len(token.stdout.split())) == (0, "", 1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = installation.run("serve", "--port", str(taken.getsockname()[1]))
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "Try another --port" in failed.stderr

    first = installation.serve("--no-worker")
    assert signs_in(first, first.password)
    assert first.stop() == 0
    second = installation.serve("--no-worker", DYNMODEL_ADMIN_PASSWORD="comes too late")
    assert "Password" not in second.output
    assert signs_in(second, first.password)
    installation.client(second, token.stdout.strip()).call("GET", "model/")
    for path in ("/healthz", "/static/admin/css/base.css", "/static/dynmodel/builder/main.js"):
        assert httpx.get(second.url + path, trust_env=False).status_code == 200
    assert (installation.folder / ".dynmodel" / "secret_key").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_a_configured_password_is_used_and_not_printed(installation):
    server = installation.serve("--no-worker", DYNMODEL_ADMIN_PASSWORD="chosen-by-us")
    assert "chosen-by-us" not in server.output
    assert signs_in(server, "chosen-by-us")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        (["token", "nobody"], {}, "no user named 'nobody'"),
        (["token", "admin"], {"DATABASE_URL": "postgresql://user:secret@%2Fno%2Ffolder/x"}, "/no/folder"),
        (["check"], {"DYNMODEL_RETAINED_EVENTS": "lots"}, "DYNMODEL_RETAINED_EVENTS"),
        (["check"], {"DATABASE_URL": "mysql://user:secret@localhost/x"}, "must look like postgresql://"),
    ],
)
def test_a_command_that_cannot_work_says_why_without_a_traceback(installation, arguments, env, words):
    result = installation.run(*arguments, **env)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr
    assert "Traceback" not in result.stderr
    assert "secret" not in result.stderr


def test_a_token_is_stored_hashed_and_does_not_expire(root):
    token = call_command("dynmodel_token", "root", stdout=io.StringIO())
    stored = AuthToken.objects.values().get()
    assert token not in str(stored)
    assert stored["expiry"] is None


def test_the_django_setting_wins_over_the_environment(settings, monkeypatch):
    monkeypatch.setenv("DYNMODEL_LLM", "from:environment")
    monkeypatch.setenv("DYNMODEL_APPS", "one, two")
    settings.DYNMODEL = {"LLM": "from:settings"}
    assert (get_settings().llm, get_settings().apps) == ("from:settings", ["one", "two"])
    with pytest.raises(ImproperlyConfigured, match="DYNMODEL_LMM"):
        read_settings({"LMM": "misspelt"})
