"""An online publish beside writes that fall between two of its reads, older snapshots, and other people's tables."""

from contextlib import contextmanager

import pytest
from django.db import connection

from dynmodel.storage.migration.online.mirrors import Mirror
from dynmodel.storage.migration.online.preparation import Preparation
from dynmodel.storage.migration.sql import execute
from dynmodel.transfer.applying import apply_proposal
from dynmodel.transfer.backup import saving
from dynmodel.transfer.options import Options
from dynmodel.transfer.proposing import propose
from dynmodel.transfer.sources import SourceFile
from tests.dynmodel.publishing.test_online import (
    MODEL,
    TO_NUMBER,
    elsewhere,
    leftovers,
    meanwhile,
    sql,
    start,
)
from tests.support.model import add, change, edited, go_back, publish_yaml, records, remove, update, values

pytestmark = [
    pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL takes this path."),
    pytest.mark.usefixtures("database", "online"),
    pytest.mark.slow,
]


@pytest.mark.parametrize("moment", ["__init__", "look"])
def test_a_link_to_a_record_that_is_added_between_two_mirrors_is_kept(moment, monkeypatch):
    start()
    execute("DELETE FROM dyn_order_tags WHERE source_id = 1")
    waiting = [
        sql(
            "INSERT INTO dyn_shop (id, name) VALUES (3, 'C')",
            "INSERT INTO dyn_tag (id, name) VALUES (3, 'green')",
            "UPDATE dyn_order SET shop_id = 3 WHERE id = 1",
            "INSERT INTO dyn_order_tags (source_id, target_id) VALUES (2, 3)",
        )
    ]
    read = getattr(Mirror, moment)

    def read_then_write(mirror, *arguments):
        found = read(mirror, *arguments)
        if waiting and "dyn_tag" in mirror.name:
            elsewhere(waiting.pop())
        return found

    monkeypatch.setattr(Mirror, moment, read_then_write)
    change(
        update("Shop", "name", index=True),
        update("Tag", "name", index=True),
        update("Order", "shop", type="many"),
        update("Order", "tags", type="reference"),
        confirm=True,
    )
    assert waiting == []
    assert list(records("Order").filter(id__lt=3).order_by("id").values_list("shop", "tags")) == [(3, None), (1, 3)]


def test_a_fill_does_not_link_to_a_filled_record_that_is_deleted_meanwhile(monkeypatch):
    start()
    box = "- {name: Box, attributes: [{name: code, type: string}], fill: {from: Order, with: {code: code}}}"
    publish_yaml(MODEL + box, confirm=True)
    build = Preparation.build

    def build_then_delete(*arguments):
        build(*arguments)
        elsewhere(sql("DELETE FROM dyn_box WHERE id = 2"))

    monkeypatch.setattr(Preparation, "build", build_then_delete)
    change(add("Order", "box", "reference", to="Box", fill="this"), confirm=True)
    assert set(values("Order", "box")) - {None} == set(values("Box", "id"))


def test_a_backup_that_meets_a_replaced_table_starts_over(tmp_path, monkeypatch):
    start()
    waiting, release = [lambda: change(update("Order", "label", index=True))], saving.release_tables

    def release_then_publish():
        release()
        if waiting:
            elsewhere(waiting.pop())

    monkeypatch.setattr(saving, "release_tables", release_then_publish)
    assert saving.save_backup(tmp_path / "backup.zip").manifest.tables["dyn_order"].rows == 12


def test_the_new_table_gets_no_default_grant_that_the_old_one_had_lost():
    start()
    execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC")
    try:
        with meanwhile(sql("SELECT 1")):
            change(update("Order", "label", index=True))
    finally:
        execute("ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM PUBLIC")
    assert execute("SELECT has_table_privilege('public', 'dyn_order', 'SELECT')") == [(False,)]


@pytest.mark.parametrize("kind", ["", "PARTITION BY RANGE (order_id)"])
def test_the_foreign_key_of_a_host_table_holds_afterwards(kind):
    start()
    execute(f"CREATE TABLE own_notes (order_id bigint REFERENCES dyn_order ON DELETE CASCADE) {kind}")
    try:
        if kind:
            execute("CREATE TABLE own_notes_all PARTITION OF own_notes DEFAULT")
        execute("INSERT INTO own_notes VALUES (2), (3)")
        change(TO_NUMBER, confirm=True)
        execute("DELETE FROM dyn_order WHERE id = 2")
        assert execute("SELECT * FROM own_notes") == [(3,)]
        assert execute("SELECT conname FROM pg_constraint WHERE NOT convalidated") == []
    finally:
        execute("DROP TABLE own_notes")


NO_TEMP = "REVOKE TEMP ON DATABASE {database} FROM PUBLIC"


@contextmanager
def as_plain_role(*statements):
    """It owns the entities' tables, and may write to all others."""
    [(database,)] = execute("SELECT current_database()")
    role = f"{database}_plain"
    execute(f'CREATE ROLE "{role}"')
    try:
        for what in ("SCHEMA", "ALL TABLES IN SCHEMA", "ALL SEQUENCES IN SCHEMA"):
            execute(f'GRANT ALL ON {what} public TO "{role}"')
        for (table,) in execute("SELECT tablename FROM pg_tables WHERE tablename ~ '^dyn_'"):
            execute(f'ALTER TABLE {table} OWNER TO "{role}"')
        for statement in statements:
            execute(statement.format(role=f'"{role}"', database=f'"{database}"'))
        execute(f'SET ROLE "{role}"')
        yield
    finally:
        execute(f'RESET ROLE; REASSIGN OWNED BY "{role}" TO CURRENT_USER; DROP OWNED BY "{role}"; DROP ROLE "{role}"')
        execute(f'GRANT TEMP ON DATABASE "{database}" TO PUBLIC')


@pytest.mark.parametrize("lack", [NO_TEMP, "ALTER TABLE dyn_line OWNER TO CURRENT_USER"])
def test_a_role_that_may_not_replace_a_table_changes_it_in_place(lack):
    start()
    with as_plain_role(lack):
        change(update("Order", "code", required=True))
    assert (records("Order").model._meta.get_field("code").null, leftovers()) == (False, [])


def import_visits(folder, *operations):
    (folder / "visits.csv").write_text("guest,shop\nAnn,A\nBob,B\nCy,A\n")
    files = [SourceFile("visits.csv", folder / "visits.csv")]
    apply_proposal(propose(files, Options(), start=edited(*operations)), files, Options(), confirm=True)
    return list(records("Visits").order_by("id").values_list("shop__name", flat=True))


def test_a_role_without_temporary_tables_imports_under_the_lock(tmp_path):
    start()
    change(update("Shop", "name", unique=True))
    with as_plain_role(NO_TEMP):
        assert import_visits(tmp_path, add("Line", "note", "string")) == ["A", "B", "A"]


def test_an_import_links_to_a_table_that_its_publish_replaces(tmp_path):
    start()
    change(update("Shop", "name", unique=True))
    with meanwhile(sql("UPDATE dyn_shop SET region = '7' WHERE id = 2")):
        assert import_visits(tmp_path, update("Shop", "region", type="integer")) == ["A", "B", "A"]
    assert (values("Shop", "region"), records("Shop").create(name="C").pk) == ([None, 7], 3)
    assert execute("SELECT conname FROM pg_constraint WHERE NOT convalidated") == []


def test_a_link_does_not_return_to_a_host_record_that_is_deleted_in_the_switch(monkeypatch, django_user_model):
    start()
    user = django_user_model.objects.create(username="sam")
    change(add("Order", "owner", "reference", to="auth.User"))
    records("Order").update(owner=user)
    change(remove("Order", "owner"), confirm=True)
    switch = Preparation.switch

    def delete_then_switch(*arguments):
        elsewhere(sql(f"DELETE FROM auth_user WHERE id = {user.pk}"))
        return switch(*arguments)

    monkeypatch.setattr(Preparation, "switch", delete_then_switch)
    go_back(2)
    assert set(values("Order", "owner")) - {None} == set(django_user_model.objects.values_list("id", flat=True))
