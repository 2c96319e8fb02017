"""Each wait at the start of a process says so, and ends."""

import threading
from contextlib import closing

import pytest
from dbos import DBOS
from django.core.management import CommandError, call_command
from django.db import connection
from filelock import FileLock

from agent.graph.worker import Worker
from dynmodel.conf import get_settings
from dynmodel.management.installation import SETUP_LOCK_KEY
from dynmodel.startup import StartupError, call_in_time
from tests.support.server import DATABASE_URL, eventually

on_postgresql = pytest.mark.skipif(not DATABASE_URL, reason="needs PostgreSQL")


@pytest.fixture
def impatient(settings, database):
    settings.DYNMODEL = {"STARTUP_TIMEOUT_SECONDS": 0.5}


@pytest.fixture
def outsider(database):
    with closing(connection.Database.connect(**connection.get_connection_params())) as other:
        yield other


def test_a_command_gives_up_on_the_lock_of_the_data_folder(impatient):
    with FileLock(get_settings().home / "setup.lock"), pytest.raises(CommandError, match=r"0.5 seconds.*setup\.lock"):
        call_command("dynmodel_token", "admin")


@on_postgresql
def test_a_command_names_the_session_that_keeps_the_setup_lock(impatient, outsider):
    outsider.execute("SELECT pg_advisory_lock(%s)", [SETUP_LOCK_KEY])
    with pytest.raises(CommandError, match=rf"pg_terminate_backend\({outsider.info.backend_pid}\)"):
        call_command("dynmodel_token", "admin")


@on_postgresql
@pytest.mark.parametrize("table", ["django_migrations", "auth_user"])
def test_a_command_gives_up_on_a_locked_table(impatient, outsider, table):
    outsider.execute(f"LOCK TABLE {table}")
    with pytest.raises(CommandError, match="waiting for a table that another transaction has locked"):
        call_command("dynmodel_token", "admin")


def test_work_without_a_limit_of_its_own_is_announced_and_given_up(impatient, monkeypatch, capsys):
    monkeypatch.setattr("dynmodel.startup.QUIET_SECONDS", 0)
    never = threading.Event()
    with pytest.raises(StartupError, match=r"waiting for the queue\. DYNMODEL_STARTUP_TIMEOUT_SECONDS"):
        call_in_time("the queue", never.wait)
    never.set()
    eventually(lambda: "Waiting for the queue." in capsys.readouterr().err)


def test_a_worker_refuses_a_process_whose_dbos_is_the_hosts(database, tmp_path):
    DBOS(config={"name": "host", "system_database_url": f"sqlite:///{tmp_path}/host.db", "executor_id": "theirs"})
    try:
        with pytest.raises(StartupError, match="already set up DBOS"), Worker():
            pass
        assert DBOS.executor_id == "theirs"
    finally:
        DBOS.destroy()
