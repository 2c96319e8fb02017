"""Both real generators, run as docs/generated-clients.md says, and programs that use their clients against a server."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.dynmodel.every_type import EVERY_TYPE
from tests.support.server import Installation

pytestmark = [pytest.mark.production, pytest.mark.timeout(400)]

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs/generated-clients.md").read_text()
# `Review`, `OrderForm` and `OrderStatus` are also what a generator would call some of the document's other schemas.
MODEL = (
    EVERY_TYPE.replace("enumerations:\n", "enumerations:\n  - {name: Status, values: [open, paid]}\n")
    + """\
  - name: Customer
    permissions: {view: [Sales]}
    attributes:
      - {name: code, type: string, unique: true, required: true}
      - {name: name, type: string, required: true}
  - name: Order
    permissions: {add: [Sales], change: [{group: Sales, where: "status = 'open'"}], delete: [Sales]}
    automations: [{name: hurry, trigger: button, groups: [Sales], do: [{set: {is_urgent: "true"}}]}]
    attributes:
      - {name: number, type: string, unique: true, required: true}
      - {name: customer, type: reference, to: Customer, required: true}
      - {name: total, type: decimal, required: true}
      - {name: status, type: enum, enumeration: Status, required: true, default: open}
      - {name: due, type: date}
      - {name: is_urgent, type: boolean}
      - {name: scan, type: file}
      - {name: margin, type: integer, permissions: {view: [Audit]}}
      - {name: seller, type: reference, to: auth.User}
  - {name: Review}
  - {name: OrderForm, permissions: {view: [Sales]}}
  - {name: OrderStatus, permissions: {view: [Sales]}}
"""
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("site"))
    try:
        server = installation.serve()
        client = installation.client(server)
        client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
        installation.add_member("seller", "Sales")
        customers = [{"code": "A", "name": "Smith, Ann"}, {"code": "B", "name": "Bo"}, {"code": "C", "name": "Cy"}]
        client.call("POST", "data/Customer/", customers, expect=201)
        yield installation, server, client
        assert installation.errors() == ""
    finally:
        installation.close()


@pytest.fixture(params=["admin", "seller"])
def run(request, site, tmp_path):
    """Runs a command in a folder that has the user's own document. Each program starts with no orders."""
    installation, server, admin = site
    orders = admin.call("GET", "data/Order/")["results"]
    admin.call("POST", "data/Order/delete/", {"ids": [each["id"] for each in orders]}, expect=204)
    client = installation.client(server, installation.token(request.param))
    (tmp_path / "openapi.json").write_bytes(client.http.get("schema/").raise_for_status().content)
    folders = [Path(sys.executable).parent, HERE / "typescript/node_modules/.bin", os.environ["PATH"]]
    env = {
        "PATH": os.pathsep.join(map(str, folders)),
        "NO_PROXY": "127.0.0.1",
    }
    env |= {"PYTHONPATH": f"{tmp_path}{os.pathsep}{HERE.parents[1]}"}
    env |= {"DYNMODEL_URL": server.url, "DYNMODEL_TOKEN": client.token}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr + installation.errors()
        return done.stdout

    run.user = request.param
    return run


def documented(command):
    return shlex.split(re.search(rf"(?m)^(?:npx )?({command} .*)", PAGE)[1])


def example(language):
    return re.search(rf"(?s)```{language}\n(.*?)```", PAGE)[1]


def test_a_python_client_works(run):
    run(*documented("openapi-python-client"), "--fail-on-warning")
    assert run(sys.executable, HERE / "python_program.py").split() == [run.user]
    assert run(sys.executable, "-c", example("python")).split() == ["A-1", "120.00"]


def test_a_typescript_client_compiles_and_works(run, tmp_path):
    packages = HERE / "typescript/node_modules"
    assert packages.is_dir(), "`make test-production` installs the generator."
    (tmp_path / "node_modules").symlink_to(packages)
    for name in ("package.json", "program.ts"):
        shutil.copy(HERE / "typescript" / name, tmp_path)
    (tmp_path / "main.ts").write_text(example("ts"))
    run(*documented("openapi-typescript"))
    run(*documented("tsc"), "program.ts")
    assert run("node", "program.js").split() == [run.user]
    assert run("node", "main.js").split() == ["A-1", "120.00"]
