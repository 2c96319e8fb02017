import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection

from dynmodel.errors import BusyError
from dynmodel.storage.migration.progress import listening
from tests.support.model import change, publish_yaml, records, update, values
from tests.support.server import DATABASE_URL, eventually

pytestmark = pytest.mark.skipif(bool(DATABASE_URL), reason="It is about SQLite's one writer.")


def test_a_write_waits_for_a_conversion_however_long_but_not_for_a_transaction_that_hangs(database, monkeypatch):
    publish_yaml("entities: [{name: Part, attributes: [{name: size, type: string}]}, {name: Note}]")
    records("Part").create(size="7")
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0.01)
    timeouts, writes = [], []

    def write():
        with closing(connection), listening(timeouts.append):
            records("Note").create()

    def outlast_the_timeout(progress):
        if progress.stage == "writing" and not writes:
            writes.append(threads.submit(write))
            eventually(lambda: len(timeouts) >= 3 or writes[0].done())

    with ThreadPoolExecutor() as threads:
        with listening(outlast_the_timeout):
            change(update("Part", "size", type="integer"))
        writes[0].result()
        assert (values("Part", "size"), records("Note").count()) == ([7], 1)
        with closing(sqlite3.connect(connection.settings_dict["NAME"])) as outsider:
            outsider.execute("BEGIN IMMEDIATE")
            with pytest.raises(BusyError):
                threads.submit(write).result()
