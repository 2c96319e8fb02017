"""Users' own agents and evaluators, across the death of their process."""

from tests.support.cluster import chunks, result, start
from tests.support.server import eventually

APP = {"DYNMODEL_APPS": "tests.support.workshop"}


def evaluation_of(client, run_id):
    [evaluation] = eventually(lambda: client.call("GET", f"evaluations/?run_id={run_id}")["results"])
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
