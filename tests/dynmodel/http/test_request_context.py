import pytest

#: In a process of its own, since importing Daphne installs Twisted's reactor.
SCRIPT = """
import asyncio
from django.utils import timezone
from agent.management.server import DrainingServer

async def application(scope, receive, send):
    print(timezone.get_current_timezone_name())

async def answer_and_start_the_next():
    timezone.activate("Asia/Tokyo")
    server = DrainingServer(application, endpoints=["unused"])
    server.connections = {"next": {}}
    server.create_application("next", {})
    await server.connections["next"]["application_instance"]

asyncio.run(answer_and_start_the_next())
"""


@pytest.mark.production
def test_a_pipelined_request_inherits_nothing_from_the_one_before(installation):
    done = installation.run("shell", "--no-imports", "-c", SCRIPT)
    assert (done.stdout, done.stderr) == ("UTC\n", "")
