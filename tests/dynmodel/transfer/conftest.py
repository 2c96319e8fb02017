import io
import shutil

import pytest
from django.core.management import call_command

from dynmodel.conf import get_settings


@pytest.fixture(autouse=True)
def no_uploads_left_over():
    yield
    shutil.rmtree(get_settings().home / "imports", ignore_errors=True)


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def run_import(database):
    def run(*arguments):
        output = io.StringIO()
        call_command("dynmodel_import", *map(str, arguments), stdout=output, stderr=io.StringIO(), skip_checks=True)
        return output.getvalue()

    return run
