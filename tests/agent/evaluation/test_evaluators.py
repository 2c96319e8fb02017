import threading
from collections import Counter
from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel

from agent.evaluation import DurableEvaluator, Evaluation, EvaluationClient, Evaluator, Settings, Subject, evaluators
from agent.evaluation.bindings import binding_of, check_bindings
from agent.evaluation.models import EvaluationRow
from agent.evaluation.testing import EvaluatorTestKit
from agent.graph import AgentClient, NodeError, RunStatus
from agent.graph.engine import queue, recovery, retention
from agent.graph.models import Run
from tests.support.agents import WAIT, answer, ended
from tests.support.threads import race

FINE = Evaluation(passed=True, explanation="Fine.")


@pytest.fixture
def echo(lab, worker):
    return lab.agent(lambda node, text: node.result(text[0] + text[1:]), "echo")


def finished_run(client, text="hello"):
    return ended(client, client.start(text)).run_id


def outcome(evaluation):
    ended(AgentClient("dynmodel-evaluation"), evaluation.id)
    return EvaluationClient().get(evaluation.id)


def triggered(run_id):
    recovery.visit(run_id)
    return [EvaluationClient().wait(each.id, max_wait=WAIT) for each in EvaluationClient().list(run_id=run_id).results]


class Notes(BaseModel):
    words: list[str] = []


def test_state_is_saved_only_by_update_state_and_each_step_reads_the_config_afresh(echo, settings, api):
    class Steps(DurableEvaluator[Notes]):
        component_id = "steps"

        def empty_state(self):
            return Notes()

        def on_evaluation(self, context):
            self.current_state().words.append("in place")
            return self.effects().transition_to(self.note, {"words": [context.config["word"]]})

        def note(self, more: Notes):
            notes = Notes(words=[*self.current_state().words, *more.words, self.evaluation_context().subject.output])
            effect = self.effects().update_state(notes).await_review("Well?", then=self.judge, options=["good", "bad"])
            notes.words.append("after the update")
            return effect

        def judge(self, review):
            words = [
                *self.current_state().words,
                self.evaluation_context().config["word"],
                review.answer,
                review.author,
            ]
            return self.effects().complete(Evaluation(passed=False, explanation=" ".join(words), score=0.5, label="l"))

    for outside in (Steps().current_state, Steps().evaluation_context):
        with pytest.raises(RuntimeError, match="only in"):
            outside()
    settings.DYNMODEL = {"EVALUATORS": {"steps": {"agents": {"echo": {}}, "config": {"word": "old"}}}}
    run_id = finished_run(echo)
    [pending] = triggered(run_id)
    assert pending.reviews[0].expires_at - pending.reviews[0].asked_at > timedelta(days=6, hours=23)
    settings.DYNMODEL = {"EVALUATORS": {"steps": {"config": {"word": "new"}}}, "RUN_RETENTION_DAYS": 0}
    assert retention.prune() == 0
    review = f"evaluations/{pending.id}/review/"
    assert "good, bad" in api.json("POST", review, {"answer": "so-so"}, 400)["message"]
    api("POST", review, {"answer": "good"}, 202)
    api("POST", review, {"answer": "bad"}, 409)
    outcome(pending)
    assert retention.prune() == 2
    [shown] = api.json("GET", f"evaluations/?run_id={run_id}")["results"]
    expected = {"outcome": "VERDICT", "passed": False, "score": 0.5, "label": "l", "reason": None}
    assert shown == shown | expected | {"explanation": "old hello new good root"}
    assert (shown["reviews"][0]["author"], EvaluationRow.objects.get().state) == ("root", [])


@pytest.mark.slow
def test_every_way_of_going_wrong_ends_in_one_outcome_with_its_cause(echo):
    calls, release, soon = Counter(), threading.Event(), timedelta(seconds=0.05)

    def make(name, handler, **options):
        def on_evaluation(self, context):
            calls[name] += 1
            return handler(self, self.effects().update_state(1))

        members = {
            "component_id": name,
            "on_evaluation": on_evaluation,
            "settings": lambda self: Settings(**{"max_step_retries": 0, **options}),
        }
        return type(name, (DurableEvaluator,), members | {"gone": named_gone()})

    def named_gone():
        def gone(self, *args):
            return 1 / 0

        return gone

    def review(self, effects, **more):
        return effects.await_review("Well?", then=self.gone, **more)

    causes = {
        make("first", lambda self, effects: {}["key"]): "KeyError: 'key'",
        make("later", lambda self, effects: effects.transition_to(self.gone)): "ZeroDivisionError",
        make("retried", lambda self, effects: 1 / 0, max_step_retries=1): "ZeroDivisionError",
        make("slow", lambda self, effects: release.wait(60), step_timeout=soon): "step_timeout",
        make("late", lambda self, effects: release.wait(60), evaluation_timeout=soon): "evaluation_timeout",
        make("silent", lambda self, effects: None): "returned no effect",
        make("unfinished", lambda self, effects: effects): "returned no effect",
        make("endless", lambda self, effects: effects.transition_to(self.on_evaluation)): "200 steps",
        make("stray", lambda self, effects: effects.transition_to(lambda: None)): "method of the evaluator",
        make("asking", lambda self, _: self.evaluation_context().node.get_human_input("?")): "await_review",
        make("unsettled", None, max_step_retries=-1): "max_step_retries",
        (stepless := make("stepless", review)): "The step 'gone' of 'stepless' no longer exists",
        make("removed", review): "The evaluator 'removed' no longer exists",
        make("unanswered", lambda self, effects: review(self, effects, timeout=soon)): "Nobody answered",
        make("unsure", lambda self, effects: effects.inconclusive("Who knows.")): "Who knows.",
    }
    client, run_id = EvaluationClient(), finished_run(echo)
    started = {kind.component_id: client.start(kind.component_id, run_id) for kind in causes}
    waiting = [client.wait(started[name].id, max_wait=WAIT) for name in ("stepless", "removed")]
    del stepless.gone, evaluators.by_id["removed"]
    for each in waiting:
        client.review(each.id, "Go on")
    for kind, cause in causes.items():
        found = outcome(started[kind.component_id])
        expected = "INCONCLUSIVE" if found.evaluator in ("unanswered", "unsure") else "FAILED"
        assert (found.evaluator, found.outcome, cause in found.reason) == (found.evaluator, expected, True), (
            found.reason
        )
        assert not any(each.is_open for each in found.reviews)
    release.set()
    assert (calls["retried"], calls["first"], client.list().count) == (2, 1, len(causes))
    assert list(EvaluationRow.objects.values_list("state", "kept").distinct()) == [([], None)]


def test_a_lost_trigger_is_found_once_and_an_evaluators_own_runs_trigger_nothing(lab, echo, settings, monkeypatch):
    class Curious(Evaluator):
        component_id = "curious"

        def evaluate(self, context):
            context.node.get_agent_client("echo").invoke("as a subagent")
            echo.invoke("through a plain client", max_wait=WAIT)
            return FINE

    heard = []

    @lab.after_finish(lambda agent: True)
    def unreliable(run):
        heard.append(run.id)
        assert len(heard) > 2

    settings.DYNMODEL = {"EVALUATORS": {"curious": {"agents": {"*": {}}}}}
    with monkeypatch.context() as crashed:
        crashed.setattr(queue, "enqueue_visit", lambda *args: None)
        run_id = finished_run(echo)
    race(*[lambda: recovery.enqueue_lost_jobs(older_than=timedelta(0))] * 2)
    [evaluation] = EvaluationClient().list().results
    assert outcome(evaluation).passed
    recovery.enqueue_lost_jobs(older_than=timedelta(0))
    assert triggered(finished_run(echo, "")) == []
    assert [each.run_id for each in EvaluationClient().list().results] == [run_id]
    assert not Run.objects.filter(unreported=True).exists()


def test_starting_by_hand_is_idempotent_and_the_subject_has_the_whole_interaction(lab, api, worker):
    subjects = []

    class Reader(Evaluator):
        component_id = "reader"

        def evaluate(self, context):
            subjects.append((context.subject, context.attributes))
            return FINE

    def chatty(node, text):
        node.record_nested_op("MODEL_CALL", 1, 4, {"modelName": "m", "inputTokenCount": 3, "output_token_count": 2})
        node.result({"said": node.get_human_input("Why?")})

    client = lab.agent(chatty)
    run_id = client.start("hello")
    body = {"evaluator": "reader", "run_id": str(run_id), "attributes": {"a": 1, "b": 0.5}}
    api("POST", "evaluations/", body, 409)
    answer(client, run_id, "Because")
    ended(client, run_id)
    first, second = race(*[lambda: EvaluationClient().start("reader", run_id, {"b": 0.5, "a": 1})] * 2)
    assert str(first.id) == str(second.id) == api.json("POST", "evaluations/", body, 202)["id"]
    outcome(first)
    [(subject, attributes)] = subjects
    assert (subject.input, subject.output, attributes) == ("hello", {"said": "Because"}, body["attributes"])
    assert [turn.content for turn in subject.transcript] == ["hello", "Why?", "Because", '{"said": "Because"}']
    assert [(each.model, each.total_tokens, each.duration_millis) for each in subject.model_calls] == [("m", 5, 3)]
    assert EvaluationClient().start("reader", run_id).id != first.id
    assert "'reader'" in api.json("POST", "evaluations/", {**body, "evaluator": "reder"}, 404)["message"]


def test_bindings_are_merged_and_sampled(lab, settings):
    entry = {"sampling_ratio": 0.25, "config": {"a": 1, "b": 1}}
    agents = {
        "*": {},
        "own": {"trigger_on_failure": True, "sampling_ratio": 1, "config": {"b": 2}},
        "off": {"enabled": False},
    }
    settings.DYNMODEL = {"EVALUATORS": {"judge": {**entry, "agents": agents}, "draft-quality": {"sampling_ratio": 0}}}
    own, other = binding_of("judge", "own"), binding_of("judge", "other")
    assert (own.config, other.enabled, binding_of("judge", "off").enabled) == ({"a": 1, "b": 2}, True, False)
    assert [own.triggers("judge", uuid4(), status) for status in RunStatus] == [False, False, True, True, False]
    assert 350 < sum(other.triggers("judge", uuid4(), RunStatus.SUCCEEDED) for _ in range(2000)) < 650
    assert not other.model_copy(update={"sampling_ratio": 1}).triggers("judge", uuid4(), RunStatus.FAILED)
    built_in = binding_of("draft-quality", "dynamic-model")
    assert (built_in.enabled, built_in.sampling_ratio, binding_of("draft-quality", "own").enabled) == (True, 0, False)


@pytest.mark.parametrize(
    ("bindings", "words"),
    [
        ({"draft-qualty": {}}, "Did you mean 'draft-quality'"),
        ({"draft-quality": {"agents": {"dynamic": {}}}}, "no agent 'dynamic'"),
        ({"draft-quality": {"agents": {"*": {"sampling_ratio": 2}}}}, r"agents.\*.sampling_ratio"),
        ({"draft-quality": {"enable": False}}, "enable: Extra"),
        ("{oops", "DYNMODEL_EVALUATORS.*not valid JSON"),
    ],
)
def test_a_bad_binding_stops_the_start(settings, bindings, words):
    settings.DYNMODEL = {"EVALUATORS": bindings}
    with pytest.raises(ImproperlyConfigured, match=words):
        check_bindings()


def test_an_evaluator_needs_a_component_id_of_its_own(lab):
    class Nameless(Evaluator):
        def evaluate(self, context):
            return FINE

    with pytest.raises(ImproperlyConfigured, match="Nameless has no component_id"):
        evaluators.check_evaluators()
    type("Lost", (Nameless,), {"component_id": "lost", "default_agents": ("greter",)})
    with pytest.raises(ImproperlyConfigured, match="default_agents of 'lost'"):
        check_bindings()
    with pytest.raises(ImproperlyConfigured, match="one component_id"):
        type("Twin", (Nameless,), {"component_id": "draft-quality"})


def test_the_kit_steps_an_evaluator_with_no_database(lab):
    class Counting(DurableEvaluator[int]):
        def on_evaluation(self, context):
            return self.effects().update_state(context.subject.output).transition_to(self.add).with_input(2)

        def add(self, more):
            total = self.current_state() + more * self.evaluation_context().node.get_agent_object("factor")
            return self.effects().update_state(total).await_review("Enough?", then=self.add)

    Counting.component_id = "counting"
    kit = EvaluatorTestKit(Counting, Subject(output=1), objects={"factor": 10})
    kit.step()
    assert (kit.state, kit.next_step) == (1, "add")
    assert (kit.run().state, kit.review_prompt, kit.outcome) == (21, "Enough?", "PENDING")
    assert (kit.expire_review().outcome, kit.state) == ("INCONCLUSIVE", None)
    with pytest.raises(NodeError, match="evaluator's type"):
        EvaluatorTestKit(Counting, Subject(output="text")).step()
