import math

import pytest
from django.db import connection

from dynmodel.project.postgresql.pool import PromptPool


@pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL")
@pytest.mark.parametrize("recent_seconds", [0, math.inf])
def test_a_connection_that_the_server_has_ended_is_not_handed_out(database, monkeypatch, recent_seconds):
    monkeypatch.setattr("dynmodel.project.postgresql.pool._RECENT_SECONDS", recent_seconds)
    with PromptPool(kwargs={**connection.get_connection_params(), "autocommit": True}, min_size=1) as pool:
        with pool.connection() as first:
            ended = first.info.backend_pid
        with pool.connection() as again:
            assert again is first
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_terminate_backend(%s, 60000)", [ended])
        with pool.connection() as second:
            assert second.execute("SELECT pg_backend_pid()").fetchone() != (ended,)
