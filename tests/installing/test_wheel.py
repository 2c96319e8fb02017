"""The package as it is installed, in a virtual environment of its own and far from the checkout."""

import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import httpx
import pytest

from tests.support import server, shop
from tests.test_main_job import chat_and_publish

pytestmark = [pytest.mark.production, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
ASSETS = {
    file.relative_to(ROOT).as_posix()
    for folder in ("static", "templates")
    for file in (ROOT / folder).rglob("*")
    if file.is_file()
}


def call(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder)
    yield folder
    shutil.rmtree(folder)


def from_a_wheel(folder):
    # Given no option, `build` makes the sdist and then the wheel from that, so both must be complete.
    call(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return str(next(folder.glob("*.whl")))


def from_git(folder):
    """A repository of the files as they are now, committed or not."""
    git = ["git", "--git-dir", folder / ".git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    call("git", "init", folder)
    call(*git, "--work-tree", ROOT, "add", "--all", cwd=ROOT)
    call(*git, "commit", "--no-gpg-sign", "--message", "The checkout", cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_an_installed_package_does_the_main_job(source, environment, installation, tmp_path_factory, monkeypatch):
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    call(*pip, "uninstall", "--yes", "dynmodel")
    call(*pip, "install", "--no-compile", source(tmp_path_factory.mktemp("source")))
    package = next(environment.glob("lib/*/site-packages/dynmodel"))
    assert [name for name in ASSETS if not (package / name).is_file()] == []

    monkeypatch.setattr(server, "COMMAND", environment / "bin/dynmodel")
    installation.use_default_settings()
    running = installation.serve()
    client = installation.client(running, installation.run("token", "admin").stdout.strip())
    chat_and_publish(client, shop.FIRST_COMMANDS)
    client.call("POST", "data/Customer/", {"name": "Harbour Cafe"}, expect=201)

    with httpx.Client(base_url=running.url, trust_env=False, follow_redirects=True, timeout=server.PATIENCE) as http:
        http.get("/")
        form = {"username": "admin", "password": running.password, "csrfmiddlewaretoken": http.cookies["csrftoken"]}
        builder = http.post("/admin/login/?next=/", data=form).text
        linked = re.findall(r'(?:src|href)="(/static/[^"]+)"', builder)
        assert "/static/dynmodel/builder/main.js" in linked
        files = {*linked, *(f"/{name}" for name in ASSETS if name.startswith("static/"))}
        assert [path for path in files if http.get(path).status_code != 200] == []
        assert "Harbour Cafe" in http.get("/admin/dyn/customer/").text
    assert running.stop() == 0
    assert installation.errors() == ""
