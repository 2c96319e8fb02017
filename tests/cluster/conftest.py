from contextlib import closing

import pytest

from tests.support.cluster import Cluster
from tests.support.services import PostgreSQL, Redis


@pytest.fixture(scope="session")
def postgresql():
    with closing(PostgreSQL()) as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with closing(Redis()) as server:
        yield server


@pytest.fixture
def cluster(tmp_path, postgresql, redis):
    """On servers that the test may stop. No process has started yet."""
    with closing(Cluster(tmp_path, postgresql.start().url, redis.start().url)) as cluster:
        yield cluster
        postgresql.start()


@pytest.fixture
def on_sqlite(tmp_path):
    with closing(Cluster(tmp_path)) as installation:
        yield installation


@pytest.fixture(params=["cluster", "on_sqlite"], ids=["postgresql", "sqlite"])
def on_each_database(request):
    return request.getfixturevalue(request.param)
