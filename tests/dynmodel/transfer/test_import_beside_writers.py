"""Other connections write while an import is in the middle of its rows."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from django.db import connection

from dynmodel.errors import BusyError, ConflictError
from dynmodel.publishing import ConfirmationRequiredError, loading_ahead
from dynmodel.storage import locks
from dynmodel.storage.migration.progress import listening
from dynmodel.storage.migration.sql import execute
from dynmodel.storage.state import current_state
from dynmodel.transfer.applying import apply_proposal
from dynmodel.transfer.importing_into import import_into
from dynmodel.transfer.options import Options
from dynmodel.transfer.proposing import propose
from dynmodel.transfer.sources import SourceFile
from tests.support.model import add, change, dump_tables, edited, publish_yaml, records, remove, update, values
from tests.support.server import DATABASE_URL, eventually

pytestmark = pytest.mark.skipif(not DATABASE_URL, reason="SQLite has one writer at a time.")

MODEL = """
entities:
  - {name: Customer, attributes: [{name: code, type: string, unique: true}, {name: city, type: string}]}
  - {name: Note, attributes: [{name: text, type: string}]}
"""
ORDERS = "item,customer\nbolt,C-1\nnut,C-2\nscrew,C-1\n"


def elsewhere(work):
    with closing(connection):
        return work()


@contextmanager
def meanwhile(work, stage="writing"):
    done = []

    def intrude(progress):
        if progress.stage == stage and not done:
            with ThreadPoolExecutor() as threads:
                done.append(threads.submit(elsewhere, work).result())

    with listening(intrude):
        yield
    assert done


@pytest.fixture(autouse=True)
def customers(database, monkeypatch):
    publish_yaml(MODEL)
    for code in ("C-1", "C-2", "C-3"):
        records("Customer").create(code=code, city="Bern")
    # A write that has to wait at all is refused.
    monkeypatch.setattr(locks, "LOCK_TIMEOUT_SECONDS", 0.01)


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "orders.csv").write_text(text)
        return SourceFile("orders.csv", tmp_path / "orders.csv")

    return write


def import_orders(file, *operations, confirm=False):
    files = [file(ORDERS)]
    proposal = propose(files, Options(), start=edited(*operations) if operations else None)
    return apply_proposal(proposal, files, Options(), confirm=confirm)


def test_new_entities_are_loaded_while_what_they_link_to_is_written(file):
    def write():
        assert "Orders" not in current_state().classes
        records("Note").create(text="new")
        records("Customer").filter(code="C-1").update(city="Thun")
        records("Customer").filter(code="C-3").delete()

    with meanwhile(write):
        import_orders(file, add("Note", "done", "boolean"))
    assert list(records("Orders").order_by("pk").values_list("customer__city", flat=True)) == ["Thun", "Bern", "Thun"]
    assert values("Note", "done") == [None]
    assert execute("SELECT convalidated FROM pg_constraint WHERE confrelid = 'dyn_customer'::regclass") == [(True,)]


def test_a_linked_record_that_is_deleted_meanwhile_refuses_the_import(file):
    tables = dump_tables().keys()
    with meanwhile(lambda: records("Customer").filter(code="C-2").delete()), pytest.raises(ConflictError):
        import_orders(file)
    assert (dump_tables().keys(), current_state().number) == (tables, 1)


def test_consent_covers_only_what_was_there_before_the_load(file):
    with meanwhile(lambda: records("Note").create(text="new")), pytest.raises(ConfirmationRequiredError):
        import_orders(file, update("Note", "text", type="integer"))
    assert values("Note", "text") == ["new"]


def test_the_switch_gives_way_to_a_writer_and_tries_again(file, monkeypatch):
    with closing(connection.copy()) as writer:
        writer.cursor().execute("SELECT pg_advisory_lock_shared(%s)", [locks.LOCK_KEY])
        monkeypatch.setattr(loading_ahead, "sleep", lambda _: writer.close())
        import_orders(file)
        assert writer.connection is None
    assert len(values("Orders", "item")) == 3


def test_rows_that_link_to_a_table_that_changes_are_loaded_under_the_lock(file):
    def write():
        with pytest.raises(BusyError):
            records("Note").create()

    with meanwhile(write):
        import_orders(file, remove("Customer", "city"), confirm=True)
    assert len(values("Orders", "item")) == 3


def test_nobody_queues_behind_a_publish_that_waits_for_an_import(file, root):
    publishes = []

    def write_while_a_publish_waits():
        publishes.append(threads.submit(elsewhere, lambda: change(add("Note", "done", "boolean"))))
        eventually(
            lambda: execute("SELECT 1 FROM pg_locks WHERE NOT granted AND objid = %s", [locks.IMPORT_KEY % 2**32])
        )
        records("Note").create(text="new")
        records("Customer").create(code="C-5")
        records("Customer").filter(code__in=["C-2", "C-3"]).update(city="Chur")

    with ThreadPoolExecutor() as threads, meanwhile(write_while_a_publish_waits):
        import_into(root, "Customer", file("code,city\nC-1,Thun\nC-2,Bern\nC-4,Sion\n"), Options(), key="code")
    assert publishes[0].result().changed
    assert values("Customer", "city") == ["Thun", "Chur", "Chur", "Sion", None]


def test_an_update_starts_from_what_was_written_just_before_its_lock(file, root):
    def write():
        records("Customer").filter(code="C-1").update(city="Chur")
        records("Customer").filter(code="C-2").delete()
        records("Customer").filter(code="C-3").update(code="C-9")

    def intrude(run, sql, *more):
        if "FOR NO KEY UPDATE" in sql and not done:
            with ThreadPoolExecutor() as threads:
                done.append(threads.submit(elsewhere, write).result())
        return run(sql, *more)

    done, rows = [], file("code,city\nC-1,Thun\nC-2,Thun\nC-3,Thun\n")
    with connection.execute_wrapper(intrude):
        result, _ = import_into(root, "Customer", rows, Options(), key="code", skip_bad_rows=True)
    assert ([each.before for each in result.updates], result.skipped) == ([{"city": "Chur"}], 2)
    assert values("Customer", "city") == ["Thun", "Bern"]
