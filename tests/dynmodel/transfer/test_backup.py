import io
import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zipfile import ZipFile

import pytest
from django.contrib.auth.models import Group, User
from django.core.files.base import ContentFile
from django.core.management import CommandError, call_command
from django.db import connection

from agent.graph.models import Run
from agent.graph.privacy import hidden_runs
from agent.graph.worker import Worker
from agent.records.inbox import Inbox
from dynmodel.host import writing
from dynmodel.http.credentials import Credential
from dynmodel.models import ActiveModel, Change, Firing, IdempotencyKey, ShapeSet, Version
from dynmodel.publishing import purge
from dynmodel.storage.files import uploads_folder
from dynmodel.storage.models import Counter, FilledRecord
from dynmodel.storage.personal_views import PersonalView
from dynmodel.storage.preferences import UserPreferences
from dynmodel.storage.state import current_state
from dynmodel.tokens.scopes import TokenScope, scope_of
from dynmodel.tokens.store import create_token
from dynmodel.transfer.backup import snapshot
from tests.dynmodel.every_type import EVERY_TYPE, RECORD
from tests.support.agents import WAIT, waited
from tests.support.depot.models import Shelf
from tests.support.model import (
    add,
    change,
    drop_entity_tables,
    dump_tables,
    entity_tables,
    go_back,
    publish_yaml,
    records,
    remove,
    update,
    values,
)
from tests.support.server import DATABASE_URL

DEPOT = (
    "entities: [{name: Box, attributes: [{name: shelf, type: reference, to: depot.Shelf}, {name: scan, type: file}]}]"
)


def run(command, file):
    output = io.StringIO()
    call_command(f"dynmodel_{command}", str(file), stdout=output, stderr=output)
    return output.getvalue()


def members(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(file, changes=None, **manifest):
    content = members(file) | (changes or {})
    content["manifest.json"] = json.dumps(json.loads(content["manifest.json"]) | manifest)
    stream = io.BytesIO()
    with ZipFile(stream, "w") as archive:
        for name, data in content.items():
            if data is not None:
                archive.writestr(name, data)
    return stream.getvalue()


def start_afresh():
    drop_entity_tables()
    shutil.rmtree(uploads_folder(), ignore_errors=True)
    for model in (
        ActiveModel,
        Version,
        Change,
        ShapeSet,
        Counter,
        FilledRecord,
        Firing,
        IdempotencyKey,
        Shelf,
        Group,
        User,
    ):
        model.objects.all().delete()
    User.objects.create_superuser("admin")


def structure():
    """Without the names of constraints, which tell how a column came to be."""
    return {
        name: (
            sorted(table["columns"]),
            sorted(
                repr([each[key] for key in ("columns", "unique", "foreign_key", "index")])
                for each in table["constraints"].values()
            ),
        )
        for name, table in dump_tables().items()
    }


@pytest.fixture
def depot_backup(database, tmp_path):
    publish_yaml(DEPOT)
    records("Box").create(shelf=Shelf.objects.create(title="Top"), scan=ContentFile(b"scan", "scan.txt"))
    run("backup", tmp_path / "backup")
    return tmp_path / "backup"


def test_a_counter_goes_on_after_a_load(database, tmp_path):
    publish_yaml("entities: [{name: Ticket, attributes: [{name: nth, type: integer, default_formula: next_number()}]}]")
    records("Ticket").create().delete()
    run("backup", tmp_path / "backup")
    start_afresh()
    run("load_backup", tmp_path / "backup")
    assert records("Ticket").create().nth == 2


def test_a_reshape_that_was_taken_back_doubles_nothing_after_a_load(database, tmp_path):
    publish_yaml("entities: [{name: Shop, attributes: [{name: street, type: string}]}]")
    records("Shop").create(street="High St")
    fill = {"from": "Shop", "with": {"line": "street"}}
    address = {"entity": "Address", "attributes": [{"name": "line", "type": "string"}], "fill": fill}
    change({"action": "create_entity", **address}, remove("Shop", "street"), confirm=True)
    go_back(1)
    run("backup", tmp_path / "backup")
    start_afresh()
    run("load_backup", tmp_path / "backup")
    records("Shop").update(street="Low St")
    go_back(2)
    assert list(records("Address").values_list("id", "line")) == [(1, "Low St")]


def test_firings_survive_a_load_and_are_held_back(database, tmp_path):
    automations = "[{name: tell, trigger: create, do: [{webhook: erp}]}]"
    publish_yaml(f"entities: [{{name: Ticket, automations: {automations}}}]", confirm=True)
    records("Ticket").create()
    kept = Firing.objects.values("uuid", "steps", "sequences", "copied_values")
    before = kept.get()
    run("backup", tmp_path / "backup")
    Run.objects.all().delete()
    start_afresh()
    run("load_backup", tmp_path / "backup")
    assert kept.get() == before
    records("Ticket").create()
    assert list(kept.order_by("id").values_list("deliveries__status", flat=True)) == ["HELD", "SENDING"]


def test_a_question_for_a_group_and_a_personal_view_survive_a_load(database, lab, make_user, tmp_path):
    def approve(node):
        seen = node.records("Ticket").get(1)
        node.result([seen, node.get_human_input("Approve?", groups=["Managers"], about=("Ticket", 1))])

    publish_yaml("entities: [{name: Ticket, permissions: {view: [Managers]}}]")
    records("Ticket").create()
    user, client, state = make_user("mia", groups=["Managers"]), lab.agent(approve), current_state()
    uid = state.entity_class("Ticket").entity.uid
    PersonalView.objects.create(user=user, entity=uid, label="Mine", version_id=state.version_id, choices={"a": 1})
    views = list(PersonalView.objects.values())
    with Worker():
        run_id = waited(client, client.start(user=user)).run_id
    run("backup", tmp_path / "backup")
    Run.objects.all().delete()
    start_afresh()
    run("load_backup", tmp_path / "backup")
    inbox = Inbox(User.objects.get(username="mia"))
    [question] = inbox.load(inbox.waiting())
    assert (inbox.about(question).key, list(PersonalView.objects.values())) == (1, views)
    assert hidden_runs(make_user("other", manager=True)).count() == 1
    inbox.answer(question, "yes")
    with Worker():
        assert client.result(run_id, max_wait=WAIT) == [{"id": 1}, "yes"]


def test_a_token_keeps_its_scope_after_a_load(root, tmp_path):
    scope = TokenScope(read_only=True, entities=frozenset({"some-uid"}))
    token = create_token(root, scope=scope)
    run("backup", tmp_path / "backup")
    start_afresh()
    interim = create_token(User.objects.get())
    run("load_backup", tmp_path / "backup")
    kept, dropped = (Credential.from_headers({"authorization": each}).user() for each in (token, interim))
    assert (scope_of(kept), dropped) == (scope, None)


def test_an_idempotency_key_holds_after_a_load(api, tmp_path):
    def create():
        return api.client.post("/api/v1/data/Note/", {}, "application/json", headers={"Idempotency-Key": "k"})

    publish_yaml("entities: [{name: Note}]")
    first = create()
    run("backup", tmp_path / "backup")
    start_afresh()
    run("load_backup", tmp_path / "backup")
    api.client.force_login(User.objects.get())
    second = create()
    assert (second.json(), second["Change-Set"]) == (first.json(), first["Change-Set"])


def test_a_loaded_backup_has_the_same_tables_and_rows(api, api_for, tmp_path):
    publish_yaml(EVERY_TYPE)
    api.json("POST", "data/Page/", {"name": "First", "format": "a"}, expect=201)
    api.json("POST", "data/Error/", [RECORD, {"cause": 1}, {}], expect=201)
    api.json("PATCH", "data/Error/1/", {"cause": 2})
    api("DELETE", "data/Error/3/", expect=204)
    change(remove("Page", "format"), update("Error", "integer", type="text"), confirm=True)
    UserPreferences.objects.create(user=User.objects.get(), time_zone="Asia/Tokyo")
    before = structure(), api.json("GET", "data/Error/")
    assert "2 versions" in run("backup", tmp_path / "first")
    assert stat.S_IMODE((tmp_path / "first").stat().st_mode) == 0o600
    assert "tables/django_session.jsonl" not in members(tmp_path / "first")

    start_afresh()
    run("load_backup", tmp_path / "first")
    run("backup", tmp_path / "second")
    first, second = members(tmp_path / "first"), members(tmp_path / "second")
    assert json.loads(first.pop("manifest.json"))["tables"] == json.loads(second.pop("manifest.json"))["tables"]
    assert first == second
    assert UserPreferences.objects.get().time_zone == "Asia/Tokyo"
    api("GET", "model/", expect=401)
    api = api_for(User.objects.get())
    assert (structure(), api.json("GET", "data/Error/")) == before
    assert api.json("POST", "data/Error/", {}, expect=201)["id"] == 4


def back_up_around(work, file, before='FROM "dyn_box" ORDER BY'):
    """Another connection does the work once, just before the backup runs that query."""
    done = []

    def in_a_thread():
        with closing(connection):
            work()

    def intrude(execute, sql, *arguments):
        if before in sql and not done:
            done.append(sql)
            with ThreadPoolExecutor() as executor:
                executor.submit(in_a_thread).result()
        return execute(sql, *arguments)

    with connection.execute_wrapper(intrude):
        run("backup", file)


def test_a_backup_is_of_one_moment_and_holds_up_no_writer(depot_backup):
    def add_a_box():
        with writing():
            records("Box").create(shelf=Shelf.objects.create(title="Later"))

    back_up_around(add_a_box, depot_backup)
    assert (records("Box").count(), members(depot_backup)["tables/dyn_box.jsonl"].count(b"\n")) == (2, 1)


@pytest.mark.slow
def test_a_purge_cannot_take_files_from_under_a_backup(depot_backup):
    change(remove("Box", "scan"), confirm=True)
    back_up_around(lambda: purge(confirm=True), depot_backup)
    manifest = json.loads(members(depot_backup)["manifest.json"])
    assert (sorted(manifest["tables"]["dyn_box"]["columns"]), manifest["files"]) == (["id", "shelf_id"], 0)


@pytest.mark.slow
@pytest.mark.parametrize("rewrites", [False, True])
def test_a_publish_goes_through_in_the_middle_of_a_table_that_is_being_backed_up(
    database, tmp_path, monkeypatch, rewrites
):
    monkeypatch.setattr(snapshot, "BATCH_ROWS", 7)
    publish_yaml("entities: [{name: Box, attributes: [{name: size, type: string}]}]")
    records("Box").bulk_create(records("Box").model(size=str(size)) for size in range(15))
    operation = update("Box", "size", type="integer") if rewrites else add("Box", "note", "text")
    back_up_around(lambda: change(operation), tmp_path / "backup", before='FROM "dyn_box" WHERE')
    assert current_state().number == 2
    start_afresh()
    run("load_backup", tmp_path / "backup")
    # Only PostgreSQL's snapshot cannot outlast a rewrite, so only there the backup starts over.
    number, kind = (2, int) if rewrites and DATABASE_URL else (1, str)
    assert (current_state().number, values("Box", "size")) == (number, list(map(kind, range(15))))


def test_a_backup_replaces_only_a_backup_and_tells_of_missing_files(depot_backup, tmp_path):
    (tmp_path / "notes").write_text("Precious")
    for target, cause in (
        (tmp_path / "notes", "is not a backup"),
        (tmp_path, "is not a backup"),
        (tmp_path / "no" / "folder", "No such file"),
        (uploads_folder() / "backup", "among the uploads"),
        ("-", "pipe"),
    ):
        with pytest.raises(CommandError, match=cause):
            run("backup", target)
    shutil.rmtree(uploads_folder())
    assert "lacks 1 file" in run("backup", depot_backup)

    whole = depot_backup.read_bytes()
    drop_entity_tables()
    with pytest.raises(CommandError, match="dyn_box cannot be read"):
        run("backup", depot_backup)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"notes": b"Precious", "backup": whole}


@pytest.mark.slow
def test_a_load_that_is_refused_or_fails_changes_nothing(depot_backup, tmp_path):
    with pytest.raises(CommandError, match=r"not empty: it has 1 row in \w+, .* Nothing was loaded"):
        run("load_backup", depot_backup)
    start_afresh()
    whole, manifest = depot_backup.read_bytes(), json.loads(members(depot_backup)["manifest.json"])
    (upload,) = (name for name in members(depot_backup) if name.startswith("uploads/"))
    tables, boxes = manifest["tables"], "tables/dyn_box.jsonl"

    def with_a_box_on(shelf):
        row = [{"id": 1, "shelf_id": shelf}.get(column) for column in tables["dyn_box"]["columns"]]
        return rewritten(depot_backup, {boxes: json.dumps(row)})

    for content, cause in (
        (b"", "is not a backup"),
        (b"entities: []", "is not a backup"),
        (rewritten(depot_backup, kind="other"), "is not a backup"),
        (whole[:-100], "cut off"),
        (rewritten(depot_backup).replace(b'"Top"', b'"Tip"'), "depot_shelf.jsonl does not match its checksum"),
        (rewritten(depot_backup, {boxes: None}), "dyn_box.jsonl is missing"),
        (rewritten(depot_backup, {upload: None}), "0 of its 1 uploaded files"),
        (rewritten(depot_backup, {"uploads/../secret_key": b""}, files=2), "not a path within the uploads"),
        (rewritten(depot_backup, format=2, tables=None), "newer release"),
        (rewritten(depot_backup, release="1000.0"), "newer release, dynmodel 1000.0"),
        (rewritten(depot_backup, migrations={"dynmodel": ["9999_later"]}), "dynmodel.9999_later"),
        (rewritten(depot_backup, tables=tables | {"dyn_box": tables["dyn_box"] | {"app": "shop"}}), "here: shop"),
        # These come to light only once other tables and the files are in.
        (with_a_box_on("x"), "Row 1 of dyn_box, shelf_id"),
        (with_a_box_on("0" * 32), "(?i)foreign key"),
    ):
        (tmp_path / "flawed").write_bytes(content)
        with pytest.raises(CommandError, match=cause):
            run("load_backup", tmp_path / "flawed")
        assert (entity_tables(), Shelf.objects.count(), User.objects.get().username) == ([], 0, "admin")
        assert list(uploads_folder().glob("*")) == []
    run("load_backup", depot_backup)
    with records("Box").get(shelf__title="Top").scan.open() as scan:
        assert scan.read() == b"scan"
