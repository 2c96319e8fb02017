import pytest

from agent.experiments import ExperimentClient
from tests.support.agents import WAIT


def scale(node, number: float):
    node.result(number * node.get_metadata().get("by", 2))


@pytest.mark.slow
def test_from_a_dataset_to_a_comparison(lab, worker, api, exact):
    client = lab.agent(scale)
    api("POST", "datasets/", {"name": "sums", "agent": "scale"}, 201)
    api("POST", "datasets/sums/examples/", {"args": [0], "expected": 0}, 201)
    client.result(run_id := client.start(1.25), max_wait=WAIT)
    kept = api.json("POST", "datasets/sums/examples/", {"run_id": str(run_id), "name": "kept"}, 201)
    assert (kept["args"], kept["expected"]) == ([1.25], 2.5)
    variants = [{"name": "now"}, {"name": "next", "metadata": {"by": 0.5}}]
    started = api.json("POST", "experiments/", {"dataset": "sums", "evaluators": [exact], "variants": variants}, 202)
    ExperimentClient().wait(started["id"], max_wait=WAIT)
    experiment = api.json("GET", path := f"experiments/{started['id']}/")
    assert experiment["status"] == "FINISHED"
    assert [(each["name"], each["runs"], each["passed"]) for each in experiment["variants"]] == [
        ("now", 2, 2),
        ("next", 2, 1),
    ]
    assert [each["output"] for each in api.json("GET", f"{path}results/?passed=false")["results"]] == [0.625]
    worst = api.json("GET", f"{path}comparison/")["examples"]["results"][0]
    assert (worst["example"], worst["change"]) == ("kept", "REGRESSED")
    for query in (
        "results/?passed=perhaps",
        "results/?pased=true",
        "comparison/?baseline=nwo",
        "comparison/?against=1",
    ):
        api("GET", path + query, expect=400)
    assert api.json("POST", f"{path}cancel/") == {"cancelled": False}
    api("DELETE", path, expect=204)
    assert api.json("GET", "experiments/?dataset=sums")["count"] == 0


def test_examples_are_edited_and_bad_ones_are_refused(lab, api):
    active, other = lab.agent(scale).start(1), lab.agent(scale, "other").start(1)
    api("POST", "datasets/", {"name": "sums", "agent": "scale"}, 201)
    first = api.json("POST", examples := "datasets/sums/examples/", {"args": [1], "expected": 2}, 201)
    second = api.json("POST", examples, {"args": [1]}, 201)
    for method, path, body, status in [
        ("POST", "datasets/", {"name": "sums", "agent": "scale"}, 409),
        ("POST", "datasets/", {"name": "a/b", "agent": "scale"}, 400),
        ("POST", "datasets/", {"name": "other", "agent": "scael"}, 400),
        ("POST", "datasets/", {"name": "other", "agent": "dynmodel-evaluation"}, 400),
        ("POST", examples, {"expected": 1}, 400),
        ("POST", examples, {"args": ["one"]}, 400),
        ("POST", examples, {"args": [1], "answers": [1]}, 400),
        ("POST", examples, {"args": [1], "name": first["name"]}, 409),
        ("POST", examples, {"run_id": str(active)}, 409),
        ("POST", examples, {"run_id": str(other)}, 400),
        ("POST", "datasets/none/examples/", {"args": [1]}, 404),
        ("PATCH", f"{examples}{second['id']}/", {"name": first["name"]}, 409),
        ("PATCH", f"{examples}{second['id']}/", {"args": []}, 400),
        ("GET", f"{examples}{10**30}/", None, 400),
    ]:
        api(method, path, body, status)
    assert api.json("PATCH", f"{examples}{first['id']}/", {"answers": ["yes"]}) == first | {"answers": ["yes"]}
    assert api.json("PATCH", f"{examples}{first['id']}/", {"expected": None})["expected"] is None
    api("DELETE", f"{examples}{second['id']}/", expect=204)
    assert api.json("PATCH", "datasets/sums/", {"description": "Small ones"})["examples"] == 1
    api("DELETE", "datasets/sums/", expect=204)
    assert api.json("GET", "datasets/")["count"] == 0
