"""A backup from one installation is loaded into another: on the other database, or with newer code."""

import json
from zipfile import ZipFile

import pytest

from tests.dynmodel.every_type import EVERY_TYPE, RECORD
from tests.releases.make_fixture import publish, wait_for
from tests.support.server import DATABASE_URL

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]

HOST_MODELS = """\
from django.db import models

class Reversed(models.TextField):
    def get_prep_value(self, value): return value[::-1]
    def from_db_value(self, value, *args): return value[::-1]

class Thing(models.Model):
    name = Reversed()
    blob = models.BinaryField(default=bytes(range(256)))
    span = models.DurationField(null=True)
    address = models.GenericIPAddressField(default="::1")
    nothing = models.JSONField(null=True)
    huge = models.FloatField(default=float("inf"))
    price = models.DecimalField(max_digits=30, decimal_places=2, default=0)
    twice = models.GeneratedField(expression=models.F("huge") * 2, output_field=models.FloatField(), db_persist=True)
    changed = models.DateTimeField(auto_now=True)
    favourite = models.ForeignKey("Part", null=True, on_delete=models.SET_NULL, related_name="+")
    users = models.ManyToManyField("auth.User")
    class Meta: db_table = "Host Thing"

class Part(Thing):
    pass
"""
HOST_ROWS = """\
import datetime
from django.db.models import JSONField, Value
span = -datetime.timedelta(days=4000, microseconds=1)
part = Part.objects.create(name="stored backwards", span=span, nothing=Value(None, JSONField()))
Thing.objects.update(favourite=part)
part.users.add(User.objects.get())
"""
HOST_VALUES = """\
print([{**row, "blob": bytes(row["blob"])} for row in Part.objects.filter(nothing__isnull=False).values()])
"""
LATER_MIGRATION = """\
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("things", "0001_initial")]
    operations = [
        migrations.RenameField("thing", "name", "title"),
        migrations.RunSQL('UPDATE "Host Thing" SET price = price + 1', migrations.RunSQL.noop),
    ]
"""


def succeed(installation, *arguments, **env):
    done = installation.run(*arguments, **env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def shell(installation, code, **env):
    return succeed(installation, "shell", "-v", "0", "-c", code, **env)


def on_sqlite(home):
    return {"DATABASE_URL": "", "DYNMODEL_HOME": home}


@pytest.fixture
def host(installation):
    (installation.folder / "things").mkdir()
    (installation.folder / "things" / "__init__.py").touch()
    (installation.folder / "things" / "models.py").write_text(HOST_MODELS)
    installation.env["DYNMODEL_APPS"] = "things"
    succeed(installation, "makemigrations", "things", **on_sqlite("first"))
    succeed(installation, "token", "admin", **on_sqlite("first"))
    shell(installation, HOST_ROWS, **on_sqlite("first"))
    return installation


def last_ids(file):
    with ZipFile(file) as archive:
        return {name: table["last_id"] for name, table in json.loads(archive.read("manifest.json"))["tables"].items()}


@pytest.mark.skipif(not DATABASE_URL, reason="needs PostgreSQL")
def test_an_installation_moves_to_postgresql_and_back(host):
    token = succeed(host, "token", "admin", **on_sqlite("first")).strip()
    client = host.client(host.serve(**on_sqlite("first")), token)
    # Each value comes from a text that it does not spell again, so only an intact mark brings that text back.
    texts = {name: f" {RECORD[name]} " for name in ("integer", "decimal", "float", "boolean", "date", "time", "uuid")}
    texts |= {"datetime": "2031-01-30 16:30:00.000001+02:00", "json": json.dumps(RECORD["json"], indent=1)}
    attributes = ", ".join(f"{{name: {name}, type: text}}" for name in texts)
    first = publish(client, text=f"{EVERY_TYPE}  - {{name: Raw, attributes: [{attributes}]}}\n")
    client.call("POST", "data/Page/", {"name": "First"}, expect=201)
    client.call("POST", "data/Error/", [RECORD, {}], expect=201)
    client.call("DELETE", "data/Error/2/", expect=204)
    twin = client.call("POST", "data/Page/", {"name": "Second"}, expect=201)
    deletion = client.http.delete("data/Page/2/").headers["Change-Set"]
    client.http.patch("data/Error/1/", files={"file": ("scan.txt", b"scan")}).raise_for_status()
    raw = client.call("POST", "data/Raw/", texts, expect=201)
    converting = {"action": "update_attribute", "entity": "Raw"}
    live = publish(client, *({**converting, "attribute": name, "changes": {"type": name}} for name in texts))
    before = client.call("GET", "data/Error/"), client.call("GET", "data/Raw/")
    assert None not in before[1]["results"][0].values()
    feed = client.call("GET", "changes/")["results"]
    host_values = shell(host, HOST_VALUES, **on_sqlite("first"))
    assert "stored backwards" in host_values

    succeed(host, "backup", "from-sqlite", **on_sqlite("first"))
    # With the same data folder, which has the uploads already.
    succeed(host, "load-backup", "from-sqlite", DYNMODEL_HOME="first")
    succeed(host, "backup", "from-postgresql", DYNMODEL_HOME="first")
    succeed(host, "load-backup", "from-postgresql", **on_sqlite("last"))
    assert last_ids(host.folder / "from-postgresql") == last_ids(host.folder / "from-sqlite")
    for env in ({"DYNMODEL_HOME": "first"}, on_sqlite("last")):
        assert shell(host, HOST_VALUES, **env) == host_values
        client = host.client(host.serve(**env), token)
        assert (client.call("GET", "data/Error/"), client.call("GET", "data/Raw/")) == before
        assert client.http.get("data/Error/1/file/scan.txt").content == b"scan"
        assert client.call("GET", "changes/")["results"] == feed
        client.call("POST", f"change-sets/{deletion}/undo/", {})
        (restored,) = client.call("GET", f"changes/?after={feed[-1]['sequence']}")["results"]
        assert (restored["action"], client.call("GET", "data/Page/2/")) == ("restore", twin)
        assert client.call("POST", "data/Error/", {}, expect=201)["id"] == 3
        client.call("POST", f"model/versions/{first}/restore/", {"baseline_version_id": live, "confirm": True}, 201)
        assert client.call("GET", "data/Raw/1/") == raw
    assert host.errors() == ""

    shell(host, "Thing.objects.update(price='1234567890123456.78')")
    succeed(host, "backup", "too-exact")
    refused = host.run("load-backup", "too-exact", **on_sqlite("other"))
    assert "Host Thing.price holds 1234567890123456.78. SQLite keeps only 15" in refused.stderr
    assert "Correct the record 1, or purge" in refused.stderr


@pytest.mark.parametrize("has_tables", [False, True])
def test_an_older_backup_is_migrated_forward(host, has_tables):
    (host.folder / "things" / "models.py").write_text(HOST_MODELS.replace("name = Reversed", "title = Reversed"))
    (host.folder / "things" / "migrations" / "0002_later.py").write_text(LATER_MIGRATION)
    # Made after the new code has arrived, as before an upgrade, and so from a database that is behind it.
    succeed(host, "backup", "older", **on_sqlite("first"))
    assert "[ ] 0002_later" in succeed(host, "showmigrations", "things", **on_sqlite("first"))
    if has_tables:
        succeed(host, "token", "admin")
    succeed(host, "load-backup", "older")
    assert shell(host, "print(*Part.objects.values_list('title', 'price').get())") == "stored backwards 1.00\n"


def test_a_node_that_was_running_is_taken_over_after_the_load(installation):
    installation.env["DYNMODEL_APPS"] = "tests.support.workshop"
    token = succeed(installation, "token", "admin", **on_sqlite("first")).strip()
    client = installation.client(installation.serve(**on_sqlite("first"), WORKSHOP_HANGS="1"), token)
    run = "agents/plain/runs/{run_id}/".format(**client.call("POST", "agents/plain/runs/", {}, expect=202))
    wait_for(client, run, lambda state: state["last_sequence"])
    succeed(installation, "backup", "running", **on_sqlite("first"))
    succeed(installation, "load-backup", "running")
    client = installation.client(installation.serve(), token)
    assert wait_for(client, run, lambda state: state["finished_at"])["result"] == 1
