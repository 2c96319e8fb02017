import os
import shutil
from contextlib import ExitStack

import pytest
from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction
from django.test import Client, TransactionTestCase

from agent.evaluation import evaluators
from agent.graph import registry
from dynmodel.conf import get_settings
from dynmodel.storage.files import thumbnails_folder, uploads_folder
from tests.support import nursery
from tests.support.agents import Lab
from tests.support.chromium import stop_chromium
from tests.support.language_model import ScriptedModel
from tests.support.model import drop_entity_tables, publish_yaml
from tests.support.server import DATABASE_URL, REDIS_URL, Installation
from tests.support.shop import SHOP

#: Files that take minutes. They start first, so that no worker is left alone with one at the end.
LONG = ("tests/dynmodel/api/test_fuzzing.py", "tests/cluster/", "tests/installing/", "tests/clients/")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        stack = ExitStack()
        stack.enter_context(nursery.running())
        config.add_cleanup(stack.close)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONG))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if "chromium" not in item.fixturenames:
        stop_chromium()


def pytest_report_header():
    return f"database: {'PostgreSQL' if DATABASE_URL else 'SQLite'}, channels: {'Redis' if REDIS_URL else 'in-process'}"


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    yield
    stop_chromium()
    if connection.vendor == "postgresql":
        # A job that outlived its worker may have reconnected, and that would block dropping the test database.
        with django_db_blocker.unblock(), connection.cursor() as cursor:
            cursor.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = %s AND datname LIKE 'test%%' AND pid <> pg_backend_pid()",
                [connection.settings_dict["NAME"]],
            )


@pytest.fixture(scope="session", autouse=True)
def quick_flush():
    """Django's own flush also drops the permissions and makes them again, which takes longer than most tests."""

    def flush(test_case):
        lasting = (ContentType._meta.db_table, Permission._meta.db_table)
        tables = [
            name for name in connection.introspection.django_table_names(only_existing=True) if name not in lasting
        ]
        with transaction.atomic(), connection.cursor() as cursor:
            for table in tables:
                cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", flush)
        yield


@pytest.fixture
def online(monkeypatch):
    """On PostgreSQL, even an empty table is changed as a large one is."""
    monkeypatch.setattr("dynmodel.storage.migration.online.scope.MIN_TABLE_BYTES", 0)


@pytest.fixture(autouse=bool(os.environ.get("ONLINE")))
def online_on_request(online):
    """ONLINE=1 sends the publishes of every test that way."""


@pytest.fixture
def database(transactional_db):
    """Real commits, since publishing runs DDL and the worker has connections of its own."""
    yield
    drop_entity_tables()
    shutil.rmtree(uploads_folder(), ignore_errors=True)
    shutil.rmtree(thumbnails_folder(), ignore_errors=True)
    shutil.rmtree(get_settings().home / "imports", ignore_errors=True)
    ContentType.objects.clear_cache()


@pytest.fixture
def shop(database):
    publish_yaml(SHOP)


@pytest.fixture
def make_user(database, django_user_model):
    def make(name, *, groups=(), manager=False, **flags):
        user = django_user_model.objects.create_user(name, **{"is_staff": True, **flags})
        user.groups.set([Group.objects.get_or_create(name=group)[0] for group in groups])
        if manager:
            user.user_permissions.add(Permission.objects.get(codename="manage_model"))
        return user

    return make


@pytest.fixture
def root(make_user):
    return make_user("root", is_superuser=True)


class Api:
    """The REST API through Django's test client."""

    def __init__(self, user=None):
        self.client = Client()
        if user:
            self.client.force_login(user)

    def __call__(self, method, path, body=None, expect=None):
        send = getattr(self.client, method.lower())
        options = (
            {} if method == "GET" else {"data": body if body is not None else "", "content_type": "application/json"}
        )
        response = send(f"/api/v1/{path}", **options)
        assert expect is None or response.status_code == expect, response.content
        return response

    def json(self, method, path, body=None, expect=200):
        return self(method, path, body, expect).json()


@pytest.fixture
def api_for():
    return Api


@pytest.fixture
def api(root):
    return Api(root)


@pytest.fixture
def worker(database):
    from agent.graph.worker import Worker

    with Worker() as running:
        yield running


@pytest.fixture
def scripted_model():
    model = ScriptedModel()
    yield model
    model.close()


@pytest.fixture(scope="session", autouse=True)
def shared_between_tests():
    yield
    stop_chromium()
    Installation.drop_templates()


@pytest.fixture
def installation(tmp_path):
    installation = Installation(tmp_path)
    yield installation
    installation.close()


@pytest.fixture
def lab():
    """A topology whose declarations, and the evaluators that the test defines, are forgotten afterwards."""
    declared = [registry.agents, registry.stores, registry.objects, registry.observers, evaluators.by_id]
    copies, classes = [dict(each) for each in declared], list(evaluators._classes)
    yield Lab()
    evaluators._classes[:] = classes
    for each, copy in zip(declared, copies, strict=True):
        for name in each.keys() - copy.keys():
            del each[name]
