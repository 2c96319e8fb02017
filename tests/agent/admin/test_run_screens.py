from agent.evaluation import DurableEvaluator, Evaluation, EvaluationClient
from agent.evaluation.models import ReviewRow
from agent.graph import AgentClient
from agent.graph.models import StoreEntry
from tests.agent.evaluation.test_evaluators import outcome
from tests.support.agents import WAIT, ended, waited

ADMIN = "/admin/dynmodel_agent/"
MARKUP = "<script>alert(1)</script>"
LISTS = ("run", "runstatistics", "humaninput", "reviewrow", "evaluationrow", "storeentry")


def test_a_run_is_started_answered_judged_and_counted_in_the_admin(lab, api, worker, api_for, make_user):
    lab.declare_key_value_store("$$notes", str, str)
    tries = []

    def talk(node, text: str):
        tries.append(None)
        if len(tries) == 1:
            raise OSError(text)
        node.get_store("$$notes").put(text, text)
        node.stream_chunk(text)
        node.record_nested_op("MODEL_CALL", 0, 1500, {"model": text, "inputTokenCount": 1200, "outputTokenCount": 34})
        node.record_nested_op("MODEL_CALL", 0, 500, {"model": text, "failure": text, "total_token_count": "many"})
        node.result(node.get_human_input(text))

    class Asking(DurableEvaluator):
        component_id = "asking"

        def on_evaluation(self, context):
            return self.effects().await_review(MARKUP, then=self.finish, options=[MARKUP, "no"])

        def finish(self, answer, author):
            return self.effects().complete(Evaluation(passed=True, explanation=f"{answer} by {author}", label=answer))

    def page(path, data=None):
        response = api.client.post(ADMIN + path, data, follow=True) if data else api.client.get(ADMIN + path)
        assert (response.status_code, MARKUP in response.text) == (200, False)
        return response.text

    client = lab.agent(talk, retries=1)
    assert "takes (text)" in page("run/add/", {"agent": "talk", "args": "[]"})
    page("run/add/", {"agent": "talk", "args": f'["{MARKUP}"]', "metadata": '{"team": "north"}'})
    run_id = client.runs().results[0].run_id
    [request] = waited(client, run_id).pending_inputs
    question, trace = f"humaninput/{request.request_id}/change/", f"run/{run_id}/change/"
    assert all(question in page(path) for path in ("humaninput/", "humaninput/?task__run__agent=talk", trace))
    assert "was recorded" in page(question, {"answer": MARKUP})
    again = page(question, {"answer": "My long second answer"})
    assert ("has been answered" in again, "My long second answer" in again) == (True, True)
    ended(client, run_id)

    shown = page(trace, {"evaluator": "asking"})
    assert all(words in shown for words in ("Try 1 failed", "STORE_WRITE", 'class="node DONE"', "answered_by"))
    evaluation = EvaluationClient().wait(EvaluationClient().list().results[0].id, max_wait=WAIT)
    page(f"reviewrow/{ReviewRow.objects.get().id}/change/", {"answer": MARKUP})
    assert outcome(evaluation).explanation.endswith("by root")
    assert "Passed" in page(trace)
    assert "root" in page(f"evaluationrow/{evaluation.id}/change/")
    page(f"storeentry/{StoreEntry.objects.get().id}/change/")

    cancelled = waited(client, client.start("again")).run_id
    page(f"run/{cancelled}/change/", {"cancel": ""})
    assert client.state(cancelled).error == "Cancelled by root."
    for query, is_found in {
        "q=team%3Dnorth": True,
        "q=team%3Dsouth": False,
        f"q={str(run_id)[:13]}": True,
        "status__exact=FAILED": False,
    }.items():
        assert (trace in page(f"run/?{query}")) is is_found
    figures = api.client.get(f"{ADMIN}runstatistics/?agent=talk&days=30").context
    [agent], [evaluator] = figures["by_agent"], figures["by_evaluator"]
    model = next(row for row in figures["by_model"] if row["model_name"] == MARKUP)
    assert (agent["runs"], agent["rate"], agent["tokens"], evaluator["rate"]) == (2, "100%", 2468, "100%")
    assert [model[key] for key in ("calls", "failures", "total", "mean_millis")] == [2, 1, 1234, 1000]
    assert all(chart["bars"] for chart in (*figures["charts"], *figures["verdict_charts"]))

    outsider = api_for(make_user("staff")).client
    for path in (*(f"{name}/" for name in LISTS), trace, question, "run/add/"):
        page(path)
        assert outsider.get(ADMIN + path).status_code == 403
    for path in (
        "run/nonsense/change/",
        "humaninput/nonsense/change/",
        "reviewrow/x/change/",
        "run/?started_at__gte=x",
    ):
        assert api.client.get(ADMIN + path).status_code == 302


def test_a_managed_run_can_be_neither_answered_nor_cancelled_there(api, chat):
    run_id = chat.propose("create entity Note with text")["run_id"]
    [request] = AgentClient("dynamic-model").state(run_id).pending_inputs
    api.client.post(f"{ADMIN}humaninput/{request.request_id}/change/", {"answer": "yes"})
    api.client.post(f"{ADMIN}run/{run_id}/change/")
    api.client.post(f"{ADMIN}run/", {"action": "cancel", "_selected_action": run_id})
    assert chat.state().status == "WAITING"
