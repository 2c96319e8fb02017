"""Follows docs/add-a-type.md in a copy of the product, so that no other test meets the new type."""

import os
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from tests.support.server import DATABASE_URL
from tests.test_docs import ROOT, block, page

NEW_FILE = "dynmodel/schema/types/duration.py"


@pytest.mark.production
def test_the_one_file_of_the_how_to_adds_a_working_type(tmp_path):
    assert f"`{NEW_FILE}`" in page("docs/add-a-type.md")
    for package in ("dynmodel", "agent", "history", "tests"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("releases"))
    for name in ("templates", "static", "pyproject.toml"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / NEW_FILE).write_text(block("docs/add-a-type.md", "python"), encoding="utf-8")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    if DATABASE_URL:
        # The test database of this process is in use.
        address = urlsplit(DATABASE_URL)
        environment["DATABASE_URL"] = address._replace(path=f"{address.path}_duration").geturl()
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "tests/support/with_duration.py"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
