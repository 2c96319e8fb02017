"""The order in which the threads of one process write to SQLite."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import IntegrityError, OperationalError
from django.db.utils import ConnectionHandler

from dynmodel.project.sqlite import base
from tests.support.server import PATIENCE, eventually


@pytest.fixture
def connect(tmp_path, django_db_blocker):
    def connect(timeout=PATIENCE):
        config = {"ENGINE": "dynmodel.project.sqlite", "NAME": tmp_path / "file", "OPTIONS": {"timeout": timeout}}
        return closing(ConnectionHandler({"default": config})["default"])

    with django_db_blocker.unblock():
        with connect() as database:
            database.cursor().execute("CREATE TABLE entry (number integer UNIQUE)")
        yield connect


def test_writers_go_in_the_order_in_which_they_asked(connect, tmp_path):
    def write(number):
        with connect() as database:
            database.cursor().execute("INSERT INTO entry VALUES (%s)", [number])

    with ThreadPoolExecutor(6) as threads, connect() as first:
        first.cursor().execute("BEGIN IMMEDIATE")
        line, writes = base._turns_by_file[str(tmp_path / "file")]._line, []
        for number in range(6):
            writes.append(threads.submit(write, number))
            eventually(lambda: len(line) == len(writes) + 1)
        first.commit()
        assert [each.result() for each in writes] == [None] * 6
        assert first.cursor().execute("SELECT number FROM entry ORDER BY rowid").fetchall() == [(n,) for n in range(6)]


@pytest.mark.parametrize("ending", ["commit", "rollback", "close"])
def test_a_turn_ends_with_its_transaction_and_neither_a_timeout_nor_a_refusal_keeps_one(connect, ending):
    with connect() as first, connect(timeout=0.01) as second, connect(timeout=0.01) as reviewing:
        first.cursor().execute("BEGIN IMMEDIATE")
        with pytest.raises(OperationalError, match="database is locked"):
            second.cursor().execute("INSERT INTO entry VALUES (1)")
        reviewing.cursor().execute("CREATE TEMPORARY TABLE scratch (number)")
        reviewing.cursor().execute("INSERT INTO scratch VALUES (1)")
        getattr(first, ending)()
        with pytest.raises(IntegrityError):
            second.cursor().execute("INSERT INTO entry VALUES (1), (1)")
        second.cursor().execute("INSERT INTO entry VALUES (1)")
        first.cursor().execute("INSERT INTO entry VALUES (2)")
