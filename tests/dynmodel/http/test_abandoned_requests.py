"""Requests through the ASGI application, by clients that hang up and a server that cancels."""

import asyncio
import io
import threading

import pytest
from asgiref.sync import sync_to_async
from django.db import connection, connections, transaction
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import include, path
from rest_framework.response import Response

from dynmodel.asgi import with_websockets
from dynmodel.http.downloads import download
from dynmodel.http.handler import OneThreadHandler
from dynmodel.http.views import GatedViewSet
from tests.support.server import eventually

ENDLESS = {
    "postgresql": "SELECT pg_sleep(3600)",
    "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n",
}
#: Outlasts several ticks of the watchdog.
SLOW = {
    "postgresql": "SELECT 1 FROM pg_sleep(0.3)",
    "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500000) SELECT min(i) FROM n",
}


def query(statements):
    with connection.cursor() as cursor:
        cursor.execute(statements[connection.vendor])
        return cursor.fetchone()[0]


class Visit:
    """One request, and what its view has seen."""

    def __init__(self, method, path):
        self.scope = {"type": "http", "method": method, "path": path, "headers": [(b"host", b"localhost")]}
        self.entered, self.may_go_on = threading.Event(), threading.Event()
        self.sent, self.database, self.result = [], None, None

    async def start(self):
        self.messages = asyncio.Queue()
        self.messages.put_nowait({"type": "http.request"})
        application = with_websockets(OneThreadHandler())
        self.task = asyncio.create_task(application({**self.scope, "visit": self}, self.messages.get, self._send))
        assert await asyncio.to_thread(self.entered.wait, 60)

    async def _send(self, message):
        self.sent.append(message)

    def run(self, *, hanging_up=False):
        async def run():
            await self.start()
            if hanging_up:
                self.hang_up()
            await self.task

        asyncio.run(run())

    def hang_up(self):
        self.messages.put_nowait({"type": "http.disconnect"})

    @staticmethod
    def enter(request):
        visit = request.scope["visit"]
        visit.database = connections["default"]
        visit.database.ensure_connection()
        visit.entered.set()
        return visit


class Reads(GatedViewSet):
    authentication_classes = permission_classes = ()

    def endless(self, request):
        Visit.enter(request)
        return Response(query(ENDLESS))

    def slow(self, request):
        visit = Visit.enter(request)
        visit.result = query(SLOW)
        return Response()


def stuck(request):
    Visit.enter(request).may_go_on.wait(60)
    return HttpResponse()


def broken_stream(request):
    async def pieces():
        yield b"first"
        raise OSError("The disk has gone.")

    Visit.enter(request)
    return StreamingHttpResponse(pieces())


async def waiting(request):
    await sync_to_async(Visit.enter)(request)
    await asyncio.Event().wait()


def careless(request):
    Visit.enter(request)
    transaction.atomic().__enter__()
    return HttpResponse()


def export(request):
    return download(request, (b"%d" % query(SLOW) for _ in range(1)), "a.csv", "text/csv")


urlpatterns = [
    path("endless", Reads.as_view({"get": "endless"})),
    path("slow", Reads.as_view({"post": "slow"})),
    path("stuck", stuck),
    path("broken", broken_stream),
    path("waiting", waiting),
    path("careless", careless),
    path("export", export),
    path("", include("dynmodel.project.urls")),
]


@pytest.fixture(autouse=True)
def _routes(settings, database, monkeypatch):
    # Django leaves the body's file of a request that is cut short to the collector, which would warn in a later test.
    monkeypatch.setattr("tempfile.SpooledTemporaryFile", lambda **options: io.BytesIO())
    settings.ROOT_URLCONF = __name__


def test_the_query_of_a_read_is_cancelled_when_its_client_hangs_up(settings, caplog):
    settings.DYNMODEL = {"READ_TIMEOUT_SECONDS": 3600}
    visit = Visit("GET", "/endless")
    visit.run(hanging_up=True)
    assert visit.database.connection is None
    assert caplog.records == []


def test_a_write_finishes_although_its_client_hangs_up_and_has_no_time_limit(settings):
    settings.DYNMODEL = {"READ_TIMEOUT_SECONDS": 0.001}
    visit = Visit("POST", "/slow")
    visit.run(hanging_up=True)
    assert (visit.result, visit.database.connection) == (1, None)


def test_a_request_that_the_server_keeps_cancelling_gives_back_its_connection():
    async def kill():
        await visit.start()
        visit.hang_up()
        while not visit.task.done():
            await asyncio.sleep(0.01)
            visit.task.cancel()

    visit = Visit("GET", "/stuck")
    asyncio.run(kill())
    assert visit.database.connection is not None
    visit.may_go_on.set()
    eventually(lambda: visit.database.connection is None)


def test_an_async_view_whose_client_hangs_up_gives_back_its_connection():
    visit = Visit("GET", "/waiting")
    visit.run(hanging_up=True)
    assert visit.database.connection is None


def test_a_transaction_that_a_view_left_open_does_not_reach_the_threads_next_request():
    Visit("GET", "/careless").run()
    visit = Visit("POST", "/slow")
    visit.run()
    assert (visit.result, visit.database.in_atomic_block) == (1, False)


def test_a_stream_that_fails_halfway_gives_back_its_connection():
    visit = Visit("GET", "/broken")
    with pytest.raises(OSError, match="disk"):
        visit.run()
    assert visit.database.connection is None


def test_a_read_that_takes_too_long_is_refused_with_its_limit(settings):
    settings.DYNMODEL = {"READ_TIMEOUT_SECONDS": 0.2}

    visit = Visit("GET", "/endless")
    visit.run()
    assert visit.sent[0]["status"] == 503
    assert b"The limit for a read is 0.2 seconds." in visit.sent[1]["body"]


def test_a_download_has_no_time_limit(settings, client):
    settings.DYNMODEL = {"READ_TIMEOUT_SECONDS": 0.05}
    assert client.get("/export").getvalue() == b"1"
