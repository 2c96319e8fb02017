"""What the socket of an open page says, and to whom."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.db import connections

from dynmodel.admin.live import polling
from dynmodel.admin.live.polling import poll
from dynmodel.admin.live.watch import Watch
from dynmodel.http.credentials import Credential
from dynmodel.project.asgi import application
from dynmodel.records import Records
from dynmodel.records.transactions import write_transaction
from dynmodel.storage.state import current_state
from tests.support.model import add, change, publish_yaml
from tests.support.server import DATABASE_URL
from tests.support.sockets import Socket

MODEL = """
entities:
  - name: Deal
    attributes:
      - {name: name, type: string}
      - {name: region, type: string}
      - {name: margin, type: integer, permissions: {view: [Managers]}}
      - {name: hours, type: integer, formula: sum(calls.hours)}
    permissions: {view: [{group: Sales, where: "region = 'north'"}]}
  - name: Call
    attributes: [{name: deal, type: reference, to: Deal}, {name: hours, type: integer}]
    permissions: {view: [Sales]}
  - name: Memo
    attributes: [{name: name, type: string}]
    permissions: {view: [Sales]}
"""
deals = Records("Deal")


@pytest.fixture
def seller(make_user, client):
    publish_yaml(MODEL)
    deals.create([{"name": "Mine", "region": "north"}, {"name": "Theirs", "region": "south"}])
    user = make_user("seller", groups=["Sales"])
    client.force_login(user)
    return user


def watching(client, since):
    state = current_state()
    uid = state.entity_class("Deal").entity.uid
    return Watch(Credential(session_key=client.session.session_key), uid, since, state.number, frozenset([1]))


def test_a_page_hears_of_what_its_user_may_see_and_of_nothing_else(seller, client, django_assert_max_num_queries):
    opened = datetime.now(UTC)
    watch = watching(client, opened)

    def is_told(**options):
        return poll([watch], **options).get(watch, False)

    assert not is_told()
    with django_assert_max_num_queries(3):
        assert not is_told()
    deals.update(2, {"name": "Hidden row"})
    deals.update(1, {"margin": 5})
    deals.delete(deals.create({"region": "south"})["id"])
    Records("Memo").create({"name": "Another entity"})
    assert not is_told()

    for write in (
        lambda: deals.update(1, {"name": "New name"}),
        lambda: Records("Call").create({"deal": 1, "hours": 2}),
        lambda: deals.create({"region": "north"}),
        lambda: deals.delete(4),
        lambda: deals.update(1, {"region": "south"}),
        lambda: change(add("Deal", "note", "string")),
    ):
        write()
        assert (is_told(recheck=True), is_told(recheck=True)) == (True, False)
    deals.update(2, {"region": "north"})
    late, reconnected = watching(client, opened), watching(client, None)
    assert poll([watch, late, reconnected]) == {watch: True, late: True, reconnected: True}

    seller.groups.clear()
    assert is_told(recheck=True).code == "PERMISSION_DENIED"
    client.logout()
    assert is_told(recheck=True).code == "NOT_AUTHENTICATED"


def test_the_socket_says_only_that_something_has_changed_and_closes_after_signing_out(seller, client, monkeypatch):
    monkeypatch.setattr(polling, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(polling, "RECHECK_SECONDS", 0)
    address = f"/ws/v1/admin/records/?entity={current_state().entity_class('Deal').entity.uid}&version=1&since=x"
    cookie = f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}".encode()

    def socket(origin):
        return Socket(application, address, [(b"host", b"localhost"), (b"origin", origin), (b"cookie", cookie)])

    async def listen():
        assert not (await socket(b"http://localhost:81").connect(30))[0]
        page = socket(b"http://localhost")
        assert (await page.connect(30))[0]
        for nonsense in ("{", "{}", '[1, null, "x", [2]]'):
            await page.send_to(nonsense)
        assert await page.receive_json_from(30) == {"type": "changed"}
        await sync_to_async(deals.update)(1, {"name": "New name"})
        assert await page.receive_json_from(30) == {"type": "changed"}
        await sync_to_async(client.logout)()
        assert json.loads(await page.receive_from(30))["code"] == "NOT_AUTHENTICATED"
        assert (await page.receive_output(30))["code"] == 4401
        await page.disconnect()

    async_to_sync(listen)()


@pytest.mark.skipif(not DATABASE_URL, reason="SQLite has one writer at a time")
def test_a_write_that_commits_late_neither_holds_up_the_others_nor_is_missed(seller, client):
    watch = watching(client, datetime.now(UTC))
    assert poll([watch]) == {watch: False}

    def write_and_look():
        deals.create({"region": "north"})
        return [poll([watch])[watch] for _ in range(2)]

    with write_transaction():
        deals.update(1, {"name": "Slow"})
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(write_and_look).result() == [True, False]
            pool.submit(connections.close_all).result()
    assert poll([watch]) == {watch: True}
