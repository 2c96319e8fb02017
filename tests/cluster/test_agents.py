"""Users' own agents and evaluators, across the death of their process."""

import pytest

from tests.support.cluster import chunks, result, start
from tests.support.server import eventually

APP = {"DYNMODEL_APPS": "tests.support.workshop"}


def evaluation_of(client, run_id):
    [evaluation] = eventually(lambda: client.call("GET", f"evaluations/?run_id={run_id}")["results"])
    return evaluation


@pytest.mark.slow
def test_kill_9_in_a_node_a_fan_out_a_wait_an_evaluation_a_review_and_an_experiment_repeats_nothing(installation):
    server = installation.serve(**APP, WORKSHOP_HANGS="1")
    client = installation.client(server)
    plain, fan, asker = start(client, "plain"), start(client, "fan", 6), start(client, "asker")
    judged = {text: start(client, "echo", text) for text in ("steps", "review")}
    evaluations = {text: evaluation_of(client, run_id)["id"] for text, run_id in judged.items()}
    client.call("POST", "datasets/", {"name": "words", "agent": "echo"}, expect=201)
    for word in "abcde":
        client.call("POST", "datasets/words/examples/", {"args": [word]}, expect=201)
    tried = {"dataset": "words", "evaluators": ["patient"], "parallelism": 2}
    experiment = f"experiments/{client.call('POST', 'experiments/', tried, expect=202)['id']}/"

    def trials(key):
        return [each[key] for each in client.call("GET", f"{experiment}results/")["results"]]

    eventually(lambda: trials("status") == ["JUDGING"] * 2 + ["PENDING"] * 3)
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
    eventually(lambda: client.call("GET", experiment)["status"] == "FINISHED")
    assert (trials("output"), trials("passed")) == (list("abcde"), [True] * 5)
    assert installation.query("SELECT count(*) FROM dynmodel_agent_run WHERE experiment_id IS NOT NULL") == [(10,)]
    assert installation.errors() == ""
