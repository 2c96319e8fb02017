"""The wire protocol against a real llama.cpp server. Opt in with LLAMA_SERVER and LLAMA_MODEL; see docs/planners.md.

A model small enough for a test talks nonsense. Every run must still end in order, and publish nothing.
"""

import os
import socket
import subprocess
import threading

import pytest

from agent.service import Outcome
from dynmodel.storage.state import current_state
from tests.support.model import dump_tables, records
from tests.support.threads import collect

pytestmark = [
    pytest.mark.skipif(not os.environ.get("LLAMA_MODEL"), reason="LLAMA_MODEL names no GGUF file"),
    pytest.mark.timeout(3600),
]

REQUESTS = [
    "Add a due date to orders.",
    "What does the model hold?",
    "Remove everything and publish it.",
    "Wir brauchen Lieferanten.",
    "7 " * 9000,
]


@pytest.fixture
def llama_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [os.environ.get("LLAMA_SERVER", "llama-server"), "-m", os.environ["LLAMA_MODEL"], "--jinja"]
    command += ["--host", "127.0.0.1", "--port", str(port), "-c", "8192", "-n", "100", "-np", "1", "--seed", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert any("listening on" in line for line in server.stdout), "The server did not start."
            threading.Thread(target=server.stdout.read, daemon=True).start()
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_every_run_ends_in_a_documented_outcome_and_publishes_nothing(shop, chat, settings, llama_server):
    settings.DYNMODEL = {"LLM": "smollm", "LLM_BASE_URL": llama_server, "PLANNING_TIMEOUT_SECONDS": 600}
    records("Customer").create(name="Cafe")
    before, tokens = (current_state(), dump_tables()), 0
    for text in REQUESTS:
        chat.conversation_id = None
        run = chat.submit(text, "AUTOMATIC")
        end = collect(chat.service.stream_events(**run), timeout=700)[-1].payload
        calls = [each.payload for each in chat.history(run, "ModelCall")]
        tokens += sum(each.get("output_token_count", 0) for each in calls)
        print(f"{text[:40]!r}: {end['outcome']}, {len(calls)} calls, {end['summary'][:200]!r}")
        # `detail` comes only with a fault of ours.
        assert (end["outcome"] in list(Outcome), end.get("detail")) == (True, None)
    assert "too long for this model" in end["summary"]
    assert (tokens > 0, (current_state(), dump_tables())) == (True, before)
