import asyncio

from asgiref.sync import sync_to_async
from django.db import connections

from tests.support import shop
from tests.support.server import run_path


def test_a_silent_stream_gets_comments_and_a_reconnect_after_the_end_gets_204(chat, api, monkeypatch):
    monkeypatch.setattr("agent.api.server_sent.KEEP_ALIVE_SECONDS", 0.01)
    run = chat.propose(shop.FIRST_COMMANDS)

    def connect(after):
        return api.client.get(f"/api/v1/{run_path(run)}events/", headers={"Last-Event-ID": str(after)})

    def approve():
        chat.service.approve_plan(**run)
        connections.close_all()

    async def read(response):
        pieces = aiter(response)
        silence = [await anext(pieces) for _ in range(3)]
        await sync_to_async(approve)()
        return silence, [piece async for piece in pieces if not piece.startswith(b":")]

    before = chat.state().last_sequence
    silence, events = asyncio.run(read(connect(before)))
    last = chat.state().last_sequence
    assert silence == [b": open\n\n", b": keep-alive\n\n", b": keep-alive\n\n"]
    assert [int(each.split()[1]) for each in events] == list(range(before + 1, last + 1))
    assert [connect(after).status_code for after in (last - 1, last, last + 1, "x")] == [200, 204, 400, 400]
