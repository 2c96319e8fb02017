"""Users' own agents and evaluators, across the death of their process."""

import json
import time

from tests.support.server import PATIENCE

APP = {"DYNMODEL_APPS": "tests.support.workshop"}


def start(client, agent, *args):
    return client.call("POST", f"agents/{agent}/runs/", {"args": args}, expect=202)["run_id"]


def chunks(client, agent, run_id, limit=None, after=0):
    with client.connect(f"agents/{agent}/runs/{run_id}/chunks/?after={after}") as socket:
        texts = [socket.recv(PATIENCE) for _ in range(limit)] if limit else list(socket)
    return list(map(json.loads, texts))


def result(client, agent, run_id):
    chunks(client, agent, run_id)
    state = client.call("GET", f"agents/{agent}/runs/{run_id}/")
    assert (state["status"], state["error"]) == ("SUCCEEDED", None)
    return state["result"]


def evaluation_of(client, run_id):
    deadline = time.monotonic() + PATIENCE
    while not (found := client.call("GET", f"evaluations/?run_id={run_id}")["results"]):
        assert time.monotonic() < deadline
    [evaluation] = found
    return evaluation


def test_kill_9_in_a_node_a_fan_out_a_wait_an_evaluation_and_a_review_repeats_nothing(installation):
    server = installation.serve(**APP, WORKSHOP_HANGS="1")
    client = installation.client(server)
    plain, fan, asker = start(client, "plain"), start(client, "fan", 6), start(client, "asker")
    judged = {text: start(client, "echo", text) for text in ("steps", "review")}
    evaluations = {text: evaluation_of(client, run_id)["id"] for text, run_id in judged.items()}
    for agent, run_id, limit in [("plain", plain, 1), ("fan", fan, 6), ("asker", asker, 1)]:
        chunks(client, agent, run_id, limit)
    for evaluation in evaluations.values():
        chunks(client, "dynmodel-evaluation", evaluation, 1)
    server.kill()

    client = installation.client(installation.serve(**APP), client.token)
    [request] = client.call("GET", f"agents/asker/runs/{asker}/")["pending_inputs"]
    client.call("POST", f"agents/asker/runs/{asker}/inputs/{request['request_id']}/", {"answer": "red"}, expect=202)
    client.call("POST", f"evaluations/{evaluations['review']}/review/", {"answer": "fine"}, expect=202)
    assert [result(client, *each) for each in [("plain", plain), ("fan", fan), ("asker", asker)]] == [1, 55, [1, "red"]]
    assert sorted(chunk["value"] for chunk in chunks(client, "fan", fan)) == list(range(6))
    assert [chunk["sequence"] for chunk in chunks(client, "fan", fan, after=4)] == [5, 6]
    for text, explanation in {"steps": "saved unasked None", "review": "saved fine admin"}.items():
        result(client, "dynmodel-evaluation", evaluations[text])
        assert evaluation_of(client, judged[text])["explanation"] == explanation
    keys = ["plain", "asker", *(f"fan {number}" for number in range(6)), *(f"first step of {text}" for text in judged)]
    assert result(client, "counts", start(client, "counts", keys)) == dict.fromkeys(keys, 1)
    assert installation.errors() == ""
