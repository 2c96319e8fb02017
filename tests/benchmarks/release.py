"""Release 0.1.0 beside the present code, for a benchmark that compares the two. It needs the repository's history."""

import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from tests.benchmarks.figures import SkippedError
from tests.benchmarks.project import new_project

VERSION, COMMIT = "0.1.0", "4adedf5"
REPOSITORY = Path(__file__).parents[2]


@contextmanager
def released_project():
    """As `new_project`, but its commands and servers run the release's code, on the libraries that are installed."""
    archive = subprocess.run(["git", "archive", COMMIT, ":!tests"], cwd=REPOSITORY, capture_output=True, check=False)
    if archive.returncode:
        raise SkippedError(f"it needs the commit {COMMIT}, which is release {VERSION}.")
    with tempfile.TemporaryDirectory() as code, new_project() as project:
        with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
            files.extraction_filter = lambda member, path: member
            files.extractall(code)
        project.env["PYTHONPATH"] = code
        found = project.command("shell", "--no-imports", "-c", "import dynmodel; print(dynmodel.__file__)")
        assert Path(found.strip()).is_relative_to(code), f"The present code ran in place of the release: {found}"
        yield project
