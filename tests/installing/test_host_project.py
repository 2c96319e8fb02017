"""dynmodel inside somebody else's project, added with the lines of `docs/add-to-a-project.md`."""

import json
import re
import socket
import subprocess
import sys
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.support import shop
from tests.support.builder_page import BuilderPage
from tests.support.server import PATIENCE, run_path
from tests.test_main_job import chat_and_publish

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]

LINKS = "link Order to people.Branch; extend people.Member with phone"
VISITS = """\
entities:
  - name: Visit
    attributes:
      - {name: branch, type: reference, to: people.Branch}
      - {name: town, type: string, formula: branch.town}
      - {name: at, type: datetime}
      - {name: day, type: date, formula: "date(at)"}
"""


def serve(host, *arguments):
    return host.installation.start("dynmodel_serve", "--port", "0", *arguments).read_until("Planner:")


def add_branch(host):
    return host.manage("shell", "-v0", "-c", "print(Branch.objects.create(town='Napier').pk)")


def test_the_main_job_works_and_the_host_stays_its_own(host, chromium):
    made = host.manage("makemigrations", "people")
    assert "Run `manage.py migrate` first" in host.refusal("dynmodel_token", host.EMAIL)
    assert "[X]" not in host.manage("showmigrations")
    host.set_up()
    assert "no issues" in host.manage("check", "--fail-level", "WARNING")
    branch = add_branch(host)
    server = serve(host, "--no-worker")
    host.installation.start("dynmodel_worker").read_until("running")
    client = host.client(server.url)
    assert "Username" not in server.output

    run, _, _ = chat_and_publish(client, shop.FIRST_COMMANDS)
    first = client.call("GET", "model/")["version_id"]
    chat_and_publish(client, LINKS, run["conversation_id"])
    assert client.call("POST", "data/Order/", {"branch": branch}, expect=201)["branch"] == branch
    assert "RunCompleted" in client.http.get(run_path(run) + "events/").text
    assert client.call("GET", "data/Customer/?name=%00", expect=400)["code"] == "INVALID_ARGUMENT"
    assert httpx.get(f"{client.url}/api/v1/model/", trust_env=False).status_code == 401

    assert httpx.get(f"{server.url}/api/v1/branches/", trust_env=False).text == branch
    with connect(f"{client.url.replace('http', 'ws')}/echo/", proxy=None) as own:
        own.send("hello")
        assert own.recv(PATIENCE) == "hello"
    assert "dyn" not in made
    assert host.manage("makemigrations", "--check") == "No changes detected"

    with closing(chromium.new_context()) as context:
        builder = BuilderPage(context.new_page())
        builder.page.goto(f"{server.url}{host.ADMIN}builder/")
        builder.fill(Email=host.EMAIL, Password=host.PASSWORD).press("Log in")
        builder.shows("#site-name", "Back office")
        builder.send("add due date (date) to Order")
        builder.press("Approve")
        builder.shows("#changes", "due_date")
        builder.view("YAML")
        assert "people.Branch" in builder.yaml
        builder.publish()
        builder.follow("Orders", "#messages .SYSTEM:last-of-type")
        builder.follow("Add Order")
        builder["select[name=branch] + .select2"].click()
        builder.page.get_by_role("option", name="Napier").click()
        builder.press("Save")
        builder.shows(".messagelist", "was added")

        builder.page.goto(f"{server.url}{host.ADMIN}people/member/")
        expect(builder["#result_list tbody tr"]).to_have_count(1)
        builder.follow(host.EMAIL)
        builder.fill(Phone="555 0100").press("Save")
        builder.shows(".messagelist", "was changed")
        assert [each["phone"] for each in client.call("GET", "data/MemberProfile/")["results"]] == ["555 0100"]
        builder.page.goto(f"{server.url}{host.ADMIN}people/branch/{branch}/delete/")
        builder.shows("#content", "protected related objects")

        builder.page.goto(f"{server.url}{host.ADMIN}dynmodel/version/{first}/restore/")
        for box in builder["input[name=confirm]"].all():
            box.check()
        builder.page.get_by_role("button", name=re.compile("^Restore")).click()
        builder.shows(".messagelist", "Version 1 is restored")
        assert builder.errors == []
    assert "branch" not in client.call("GET", "data/Order/1/")
    assert host.installation.errors() == ""


def test_the_data_model_works_alone_beside_a_package_that_hides_the_agent(host):
    (host.folder / "agent").mkdir()
    (host.folder / "agent/__init__.py").touch()
    host.replace("mysite/settings.py", '"django_ace", ')
    host.replace("mysite/settings.py", ', "history", "agent"')
    host.replace("mysite/asgi.py", host.asgi_lines)
    assert "agent/__init__.py hides dynmodel's own package" in host.refusal("check", "--fail-level", "WARNING")
    host.append("mysite/settings.py", 'SILENCED_SYSTEM_CHECKS = ["dynmodel.W001"]')
    host.manage("makemigrations", "people")
    host.set_up()
    (host.folder / "model.yaml").write_text(VISITS)
    host.manage("dynmodel_model", "publish", "model.yaml")

    # Under a server that is not ours.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "daphne", "-v0", "--fd", str(listener.fileno()), "mysite.asgi:application"]
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        daphne = subprocess.Popen(command, cwd=host.folder, env=host.installation.env, pass_fds=[listener.fileno()])
    try:
        client = host.client(url)
        visit = client.call("POST", "data/Visit/", {"branch": add_branch(host), "at": "2031-01-30T20:00Z"}, expect=201)
        assert (visit["town"], visit["at"], visit["day"]) == ("Napier", "2031-01-30T20:00:00Z", "2031-01-31")
        emptied = client.call("POST", "model/review/", {"candidate_yaml": "entities: []"})
        assert [each["code"] for each in emptied["findings"]] == ["STALE_BASELINE"]
        chunked = client.http.post("data/Visit/", content=iter([b"{}"]), headers={"Content-Type": "application/json"})
        assert (chunked.status_code, "Content-Length" in chunked.text) == (400, True)
        with httpx.Client(base_url=url + host.ADMIN, trust_env=False, timeout=PATIENCE) as http:
            token = re.search(r'csrfmiddlewaretoken" value="(\w+)', http.get("login/").text)[1]
            http.post("login/", data={"username": host.EMAIL, "password": host.PASSWORD, "csrfmiddlewaretoken": token})
            assert "Jan. 31, 2031, 9 a.m." in http.get("dyn/visit/").text
            pages = ["", "dynmodel/version/", "dynmodel/retired/", "knox/authtoken/add/", "dyn/visit/import/"]
            assert [http.get(page).status_code for page in pages] == [200] * len(pages)
            assert "builder" not in http.get("").text
    finally:
        daphne.kill()
        daphne.wait()


@pytest.mark.parametrize(
    ("left_out", "words"),
    [
        ('"knox", ', "The app 'dynmodel' needs 'knox' in INSTALLED_APPS."),
        ('"history", ', "The app 'agent' needs 'history' in INSTALLED_APPS."),
    ],
)
def test_an_app_that_cannot_be_done_without_is_named(host, left_out, words):
    host.replace("mysite/settings.py", left_out)
    assert host.refusal("check").strip().endswith(words)


def test_a_package_that_hides_the_history_is_named(host):
    (host.folder / "history.py").touch()
    assert "history.py hides dynmodel's own package 'history'" in host.refusal("check")


def test_forgotten_lines_are_named(host):
    host.replace("mysite/urls.py", host.url_lines)
    host.replace("mysite/asgi.py", host.asgi_lines)
    host.replace("mysite/settings.py", "MIDDLEWARE += ", "_ = ")
    host.replace("people/models.py", "(AbstractBaseUser, PermissionsMixin)", "(AbstractBaseUser)")
    found = set(re.findall(r"\((dynmodel\S+)\)", host.refusal("check")))
    assert found == {"dynmodel.E002", "dynmodel.E003", "dynmodel.E004", "dynmodel_agent.W001"}


def test_eval_needs_no_database_of_the_host_and_knows_its_models(host):
    case = {"id": "a", "model": VISITS, "request": "add notes (text) to Visit"}
    (host.folder / "cases.yaml").write_text(json.dumps({"cases": [case]}))
    assert "100.0% (1 of 1)" in host.manage("dynmodel_eval", "cases.yaml")
    assert not (host.folder / "site.sqlite3").exists()
