import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.browser.conftest import chromium  # noqa: F401
from tests.support import server

ROOT = Path(__file__).parents[2]


class Host:
    """A copy of `tests/support/host_project` with the manual's own lines added, run through its `manage.py`."""

    EMAIL, PASSWORD, ADMIN = "ada@example.com", "a password", "/staff/office/"

    def __init__(self, installation):
        self.installation, self.folder = installation, installation.folder
        installation.use_default_settings()
        installation.env["DJANGO_SUPERUSER_PASSWORD"] = self.PASSWORD
        shutil.copytree(ROOT / "tests/support/host_project", self.folder, dirs_exist_ok=True)
        self.replace("manage.py", "import os", f"#!{sys.executable}\nimport os")
        (self.folder / "manage.py").chmod(0o755)
        page = (ROOT / "docs/add-to-a-project.md").read_text(encoding="utf-8")
        settings, on_sqlite, self.url_lines, self.asgi_lines = re.findall("```python\n(.*?)```", page, re.DOTALL)
        self.append("mysite/settings.py", settings if installation.database else settings + on_sqlite)
        self.append("mysite/urls.py", self.url_lines)
        self.append("mysite/asgi.py", self.asgi_lines)

    def append(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write(f"\n{text}")

    def replace(self, name, old, new=""):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def manage(self, *arguments):
        result = self.installation.run_forked(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def refusal(self, *arguments):
        result = self.installation.run(*arguments)
        assert result.returncode == 1, result.stdout
        return result.stderr

    def set_up(self):
        self.manage("migrate")
        self.manage("createsuperuser", "--no-input", "--email", self.EMAIL)
        self.manage("collectstatic", "--no-input")

    def client(self, url):
        self.installation.clients.append(
            server.RestClient(f"{url}/dynmodel", self.manage("dynmodel_token", self.EMAIL))
        )
        return self.installation.clients[-1]


@pytest.fixture
def host(installation, monkeypatch):
    monkeypatch.setattr(server, "COMMAND", installation.folder / "manage.py")
    return Host(installation)
