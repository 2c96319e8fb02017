from uuid import uuid4

from agent.graph import AgentClient
from tests.support.agents import WAIT, waited


def test_a_run_is_started_answered_traced_and_found_by_its_metadata(lab, api, worker):
    def greet(node, factor: float, names: list[str]):
        node.record_nested_op("OTHER", 1, 2, {"note": "x"})
        node.result([factor * 2, node.get_human_input(f"{names[0]}?"), node.get_metadata()])

    client, runs = lab.agent(greet), "agents/greet/runs/"
    metadata = {"team": "a'b\"", "7": 0.5}
    run_id = api.json("POST", runs, {"args": [1.5, ["<b>"]], "metadata": metadata}, 202)["run_id"]
    other = api.json("POST", runs, {"args": [1, ["x"]], "metadata": {"team": "c"}}, 202)["run_id"]
    waited(client, run_id)
    state = api.json("GET", f"{runs}{run_id}/")
    [request] = state["pending_inputs"]
    assert (state["status"], request["prompt"], state["result"], state["error"]) == ("WAITING", "<b>?", None, None)
    inputs = f"inputs/{request['request_id']}/"
    api("POST", f"{runs}{other}/{inputs}", {"answer": "wrong run"}, 409)
    api("POST", f"{runs}{run_id}/{inputs}", {"answer": 5}, 400)
    api("POST", f"{runs}{run_id}/{inputs}", {"answer": "Hi"}, 202)
    assert api.json("POST", f"{runs}{run_id}/{inputs}", {"answer": "Hi"}, 409)["code"] == "HUMAN_INPUT_UNAVAILABLE"
    assert client.result(run_id, max_wait=WAIT) == [3.0, "Hi", metadata]
    assert [api.json("POST", f"{runs}{other}/cancel/")["cancelled"] for _ in range(2)] == [True, False]

    [step] = api.json("GET", f"{runs}{run_id}/trace/")["results"]
    assert (step["args"], step["result"][1], step["nested_ops"][1]["info"]["answered_by"]) == (
        [1.5, ["<b>"]],
        "Hi",
        "root",
    )
    assert api.json("GET", f"{runs}{run_id}/operations/?type=OTHER&step_id={step['id']}")["count"] == 1
    for query, found in {
        "metadata.team=a'b%22&metadata.7=0.5": [run_id],
        "status=CANCELLED": [other],
        "metadata.x=1": [],
    }.items():
        assert [each["run_id"] for each in api.json("GET", f"{runs}?{query}")["results"]] == found
    assert "greet" in [each["name"] for each in api.json("GET", "agents/")["results"]]


def test_bad_requests_are_refused_with_their_cause(lab, api, api_for, make_user):
    def double(node, number: int):
        node.result(number * 2)

    lab.agent(double)
    runs = "agents/double/runs/"
    for body, status, words in [
        ({"args": []}, 400, "takes (number)"),
        ({"args": ["x"]}, 400, "`number`"),
        ({"args": 1}, 400, "args"),
        ({"args": [1], "metadata": []}, 400, "metadata"),
        ({"args": ["x" * 2_000_001]}, 413, "2,000,000 bytes"),
    ]:
        assert words in api.json("POST", runs, body, status)["message"]
    for query in ("size=201", "status=DONE", "team=a", f"metadata.team={'x' * 251}"):
        api("GET", f"{runs}?{query}", expect=400)
    for path in ("agents/nobody/runs/", f"{runs}{uuid4()}/", f"evaluations/{uuid4()}/"):
        api("GET", path, expect=404)
    assert AgentClient("double").runs().count == 0
    for path in (runs, "agents/", "evaluations/"):
        api_for()("GET", path, expect=401)
        api_for(make_user(path))("GET", path, expect=403)


def test_the_builder_is_read_only_there(api, chat):
    run = chat.propose("create entity Note with text")
    path = f"agents/dynamic-model/runs/{run['run_id']}/"
    [request] = api.json("GET", path)["pending_inputs"]
    api("POST", "agents/dynamic-model/runs/", {"args": []}, 403)
    api("POST", f"{path}inputs/{request['request_id']}/", {"answer": "yes"}, 403)
    api("POST", f"{path}cancel/", expect=403)
    assert api.json("GET", f"{path}trace/")["results"][-1]["status"] == "WAITING"
