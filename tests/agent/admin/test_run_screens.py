import re
from datetime import date
from html import unescape
from typing import Literal

import pytest
from django.utils.html import strip_tags
from pydantic import BaseModel

from agent.evaluation import DurableEvaluator, Evaluation, EvaluationClient, Evaluator
from agent.evaluation.models import ReviewRow
from agent.graph import AgentClient, NodeError
from agent.graph.models import Run, StoreEntry
from tests.agent.evaluation.test_evaluators import outcome
from tests.support.agents import WAIT, ended, waited
from tests.support.forms import Form, double_click

ADMIN = "/admin/dynmodel_agent/"
MARKUP = "<script>alert(1)</script>"
LISTS = ("run", "runstatistics", "humaninput", "reviewrow", "evaluationrow", "storeentry")


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_managed_run_can_be_neither_answered_nor_cancelled_there(api, chat):
    run_id = chat.propose("create entity Note with text")["run_id"]
    [request] = AgentClient("dynamic-model").state(run_id).pending_inputs
    api.client.post(f"{ADMIN}humaninput/{request.request_id}/change/", {"answer": "yes"})
    api.client.post(f"{ADMIN}run/{run_id}/change/")
    api.client.post(f"{ADMIN}run/", {"action": "cancel", "_selected_action": run_id})
    assert chat.state().status == "WAITING"


def words(response):
    return " ".join(unescape(strip_tags(response.text.replace("><", "> <"))).split())


@pytest.mark.slow
def test_a_double_click_starts_one_run_and_gives_one_answer(lab, api, worker):
    client = lab.agent(lambda node: node.result(node.get_human_input("Well?")), "ask")
    pages = double_click(Form(api.client, "dynmodel_agent/run/add/"), agent="ask")
    run = Run.objects.get()
    assert all(str(run.id) in page.text for page in pages)
    [request] = waited(client, run.id).pending_inputs
    for page in double_click(Form(api.client, f"dynmodel_agent/humaninput/{request.request_id}/change/"), answer="Yes"):
        assert ("was recorded" in page.text, "errorlist" in page.text) == (True, False)
    assert ended(client, run.id).result == "Yes"


class Part(BaseModel):
    due: date
    parts: list["Part"] = []


def test_the_start_form_names_the_arguments_and_its_example_starts_a_run(lab, api):
    def build(node, parts: list[Part], size: Literal["s", "m"], note: str | None = None, *more: int):
        node.result(None)

    lab.agent(build)
    form = Form(api.client, "dynmodel_agent/run/add/")
    for row in (
        "parts list of {due: date,",
        'size one of "s", "m" Required',
        "note text or null Optional",
        "more whole",
    ):
        assert row in words(form.response)
    [example] = [each.example for each in form.response.context["signatures"] if each.agent == "build"]
    assert form.send(agent="build", args=example).saved


def test_a_run_is_evaluated_again_after_a_failure_but_not_after_a_verdict(lab, api, worker):
    faults = [NodeError("The judge is away.")]

    class Flaky(Evaluator):
        component_id = "flaky"

        def evaluate(self, context):
            if faults:
                raise faults.pop()
            return Evaluation(passed=True, explanation="Fine.")

    client, evaluations = lab.agent(lambda node: node.result(1), "one"), EvaluationClient()
    run_id = ended(client, client.start()).run_id
    for expected in ("has started", "has started", "already given its verdict"):
        assert expected in api.client.post(f"{ADMIN}run/{run_id}/change/", {"evaluator": "flaky"}, follow=True).text
        evaluations.wait(evaluations.list().results[0].id, max_wait=WAIT)
    assert [each.outcome for each in evaluations.list().results] == ["VERDICT", "FAILED"]
    assert evaluations.start("flaky", run_id).outcome == "FAILED"


def test_the_statistics_have_a_true_median_and_every_run_and_say_how_far_back_they_go(api):
    for status, millis in (
        *(("SUCCEEDED", each) for each in (100, 200, 400)),
        ("FAILED", 900),
        ("CANCELLED", 5),
        ("WAITING", None),
    ):
        Run.objects.create(agent="timed", status=status, latency_millis=millis)
    Run.objects.create(agent="untimed", status="CANCELLED")
    month, quarter = (words(api.client.get(f"{ADMIN}runstatistics/?days={days}")) for days in (30, 90))
    assert "timed 6 1 1 75% 300 ms 900 ms 0 0 untimed 1 0 1 - - - 0 0" in month
    assert ["kept for 30 days" in each for each in (month, quarter)] == [False, True]


def test_an_agents_tokens_include_those_of_its_subagents_once(lab, api, worker):
    def spend(node, tokens: int, agents: list[str]):
        node.record_nested_op("MODEL_CALL", 0, 1, {"model": "m", "input_token_count": tokens})
        node.result(agents and node.get_agent_client(agents[0]).invoke(tokens * 10, agents[1:]))

    top, _middle, leaf = (lab.agent(spend, name) for name in ("top", "middle", "leaf"))
    top.invoke(1, ["middle", "middle", "leaf"])
    leaf.invoke(5, [])

    def figures(agent):
        page = api.client.get(f"{ADMIN}runstatistics/?agent={agent}").context
        by_agent = {row["agent"]: (row["tokens"], row["subagent_tokens"]) for row in page["by_agent"]}
        return by_agent, sum(row["total"] for row in page["by_model"])

    assert figures("") == ({"top": (1111, 1110), "middle": (1110, 1000), "leaf": (1005, 0)}, 1116)
    assert figures("middle") == ({"middle": (1110, 1000)}, 1110)


@pytest.mark.slow
def test_a_conversations_page_shows_its_plans_and_outcomes_in_words(api, chat):
    chat.finish("create entity Note with text")
    chat.propose("create entity Tag with name")
    chat.propose("create entity Topic with name")
    page = words(api.client.get(f"/admin/dynmodel_history/conversation/{chat.conversation_id}/change/"))
    assert re.search(
        "Plan · Approved .*Note.* Made a draft .* Not approved .*Tag.* Cancelled .* Waiting for approval .*Topic", page
    )
    listed = words(api.client.get("/admin/dynmodel_history/message/"))
    assert ("DRAFT_READY" in page + listed, "Made a draft" in listed) == (False, True)
