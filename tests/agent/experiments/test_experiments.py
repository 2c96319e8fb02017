"""An experiment gives each example one result under each variant, whatever its run does."""

import threading
from contextlib import suppress
from datetime import timedelta

import pytest
from pydantic import BaseModel

from agent.evaluation import DurableEvaluator, EvaluationClient, Evaluator
from agent.evaluation.subjects import load_subject
from agent.experiments import DatasetClient, ExperimentClient, compare
from agent.experiments.summaries import wilson_interval
from agent.graph import AgentClient, InputTimeoutError, NodeError, find_run, registry
from agent.graph.engine.recovery import visit
from agent.graph.engine.retention import prune
from agent.graph.models import Run
from dynmodel.errors import ConflictError, InvalidArgumentError, NotFoundError, TooLargeError
from tests.agent.experiments.conftest import dataset_of, finished, results
from tests.support.agents import WAIT, answer, ended
from tests.support.server import eventually
from tests.test_docs import block, missing_from, public

pytestmark = pytest.mark.usefixtures("database")

VARIANTS = [{"name": "good"}, {"name": "worse", "metadata": {"sloppy": True}}]


def double(node, number: int):
    error = {2: 1, 3: 5}.get(number, 0) if node.get_metadata().get("sloppy") else number == 4
    node.record_nested_op("MODEL_CALL", 1, 2, {"model": "m", "inputTokenCount": 10, "outputTokenCount": number})
    node.result(2 * number + error)


def doubles(*numbers):
    return dataset_of("double", *({"name": f"n{each}", "args": [each], "expected": 2 * each} for each in numbers))


def test_a_worse_variant_scores_lower_and_its_regressions_come_first(lab, worker, exact):
    lab.agent(double)
    doubles(1, 2, 3, 4)
    experiment = finished(evaluators=[exact], variants=VARIANTS)
    assert (experiment.status, experiment.done, experiment.total) == ("FINISHED", 8, 8)
    comparison = compare(experiment.id)
    good, worse = comparison.sides
    assert [(each.runs, each.passed, each.regressions, each.improvements) for each in (good, worse)] == [
        (4, 3, 0, 0),
        (4, 2, 2, 1),
    ]
    assert (good.score, worse.score) == pytest.approx((3.5 / 4, (2 + 1 / 2 + 1 / 6) / 4))
    assert (worse.model_calls, worse.input_tokens, worse.output_tokens) == (4, 40, 10)
    listed = [
        (each.example, each.change, [trial.output for trial in each.trials]) for each in comparison.examples.results
    ]
    assert listed == [
        ("n3", "REGRESSED", [6, 11]),
        ("n2", "REGRESSED", [4, 5]),
        ("n4", "IMPROVED", [9, 8]),
        ("n1", "UNCHANGED", [2, 2]),
    ]
    assert [each.example for each in compare(experiment.id, baseline="worse", size=1).examples.results] == ["n4"]
    assert EvaluationClient().list().count == 0


@pytest.mark.slow
def test_the_manual_has_every_method_and_an_example_that_runs(lab, worker, root):
    lab.agent(lambda node, net: node.result(round(net * 1.2, 0 if node.get_metadata() else 2)), "quote")
    exec(block("docs/experiments.md", "python"), example := {})
    assert example["try_rounding"](root) == [("cents", "REGRESSED"), ("whole", "UNCHANGED")]
    assert missing_from("docs/experiments.md", [*public(DatasetClient), *public(ExperimentClient)]) == []


@pytest.mark.parametrize(
    ("passed", "runs", "interval"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (9, 10, (0.5958, 0.9821))]
)
def test_the_interval_of_a_pass_rate(passed, runs, interval):
    assert wilson_interval(passed, runs) == pytest.approx(interval, abs=1e-4)


@pytest.mark.slow
def test_an_experiment_keeps_its_examples_and_outlives_its_dataset_and_runs(lab, worker, exact, settings):
    lab.agent(double)
    first, _, third = doubles(1, 2, 3)
    before = finished(evaluators=[exact])
    DatasetClient().update("cases", first.id, expected=7)
    DatasetClient().remove("cases", third.id)
    after = finished(evaluators=[exact], variants=VARIANTS[1:])
    DatasetClient().delete("cases")
    settings.DYNMODEL = {"RUN_RETENTION_DAYS": 0}
    assert prune() == 10
    assert [(each.expected, each.output) for each in results(before)] == [(2, 2), (4, 4), (6, 6)]
    rows = compare(after.id, against=before.id).examples.results
    assert [(each.example, each.change) for each in rows] == [
        ("n2", "REGRESSED"),
        ("n1", "UNMATCHED"),
        ("n3", "UNMATCHED"),
    ]
    assert rows[2].trials[1] is None


class Discount(BaseModel):
    percent: int


def ask(node, how: str):
    if how == "fail":
        raise NodeError("No.", code="REFUSED")
    if how == "delegate":
        return node.result(node.get_agent_client("ask").invoke("twice"))
    if how == "form":
        return node.result(node.get_human_input("How much?", schema=Discount).percent)
    node.stream_chunk("asking")
    try:
        first = node.get_human_input("First?", options=["yes", "no"], timeout=timedelta(days=1))
    except InputTimeoutError:
        first = "late"
    return node.result([first, node.get_human_input("Second?")])


@pytest.mark.slow
def test_a_failed_run_or_an_unanswered_question_is_a_result(lab, worker):
    lab.agent(ask)
    cases = [
        ("twice", ["yes", "b"], ["yes", "b"], None),
        ("twice", {"Second?": "b", "First?": None}, ["late", "b"], None),
        ("delegate", ["no", "c"], ["no", "c"], None),
        ("form", [{"percent": 5}], 5, None),
        ("twice", ["yes"], None, "UNANSWERED"),
        ("twice", ["perhaps", "b"], None, "UNANSWERED"),
        ("delegate", [], None, "UNANSWERED"),
        ("fail", [], None, "REFUSED"),
    ]
    dataset_of("ask", *({"args": [how], "answers": answers} for how, answers, *_ in cases))
    trials = results(experiment := finished())
    assert [(each.output, each.error_code) for each in trials] == [each[2:] for each in cases]
    assert trials[4].error == "The example has no answer. The question was: Second?"
    assert (experiment.variants[0].passed, experiment.variants[0].errors) == (4, 4)
    assert not Run.objects.filter(finished_at=None).exists()


def test_an_example_from_a_run_repeats_it_with_its_answers(lab, worker, exact):
    client = lab.agent(ask)
    run_id = client.start("delegate")
    answer(client, run_id, "no")
    answer(client, run_id, "never")
    ended(client, run_id)
    dataset_of("ask")
    example = DatasetClient().add_run("cases", run_id)
    assert (example.args, example.answers, example.expected) == (["delegate"], ["no", "never"], ["no", "never"])
    assert DatasetClient().add_run("cases", run_id) == example
    assert finished(evaluators=[exact]).variants[0].passed == 1


@pytest.mark.slow
def test_an_evaluator_that_breaks_or_wants_a_review_holds_up_nothing(lab, worker, exact):
    class Broken(Evaluator):
        component_id = "broken"

        def evaluate(self, context):
            raise NodeError(context.attributes["why"])

    class Unsure(DurableEvaluator):
        component_id = "unsure"

        def on_evaluation(self, context):
            return self.effects().await_review("Is it right?", self.on_evaluation)

    lab.agent(double)
    doubles(1)
    broken = {"evaluator": "broken", "attributes": {"why": "No luck."}}
    trials = [results(finished(evaluators=each))[0] for each in (["unsure"], ["unsure", exact], [exact, broken])]
    assert [each.passed for each in trials] == [False, True, False]
    assert (trials[0].verdicts[0].outcome, trials[2].verdicts[1].explanation) == ("INCONCLUSIVE", "No luck.")


def test_parallelism_is_bounded_and_a_cancel_keeps_the_results_so_far(lab, worker):
    entered, release = threading.Semaphore(0), threading.Event()

    def hold(node, number: int):
        if number:
            entered.release()
            release.wait(WAIT.total_seconds())
        node.result(number)

    lab.agent(hold)
    dataset_of("hold", *({"args": [each]} for each in range(5)))
    client = ExperimentClient()
    experiment = client.start("cases", parallelism=2)
    try:
        assert all(entered.acquire(timeout=60) for _ in range(2))
        assert [each.status for each in results(experiment)] == ["DONE", "RUNNING", "RUNNING", "PENDING", "PENDING"]
        with pytest.raises(ConflictError):
            client.delete(experiment.id)
        assert [client.cancel(experiment.id), client.cancel(experiment.id)] == [True, False]
    finally:
        release.set()
    experiment = client.get(experiment.id)
    assert (experiment.status, experiment.cancelled, experiment.done, experiment.total) == ("FINISHED", True, 1, 5)
    assert sorted(Run.objects.values_list("status", flat=True)) == ["CANCELLED", "CANCELLED", "SUCCEEDED"]
    client.delete(experiment.id)
    with pytest.raises(NotFoundError):
        client.get(experiment.id)


def end_first_run(experiment):
    run = find_run(results(experiment)[0].run_id)
    AgentClient(run.agent).cancel(run.run_id)
    for _ in range(2):
        visit(run.run_id)


def test_runs_act_for_the_user_and_stop_when_that_user_is_gone(lab, make_user):
    lab.agent(double)
    doubles(1, 2)
    experiment = ExperimentClient(user := make_user("ann", manager=True)).start("cases", parallelism=1)
    user.is_active = False
    user.save()
    end_first_run(experiment)
    assert list(Run.objects.values_list("user_key", flat=True)) == [str(user.pk)]
    assert [(each.status, each.error_code) for each in results(experiment)] == [
        ("DONE", "CANCELLED"),
        ("CANCELLED", None),
    ]
    assert ExperimentClient().get(experiment.id).cancelled


def test_a_run_that_can_no_longer_start_is_a_result(lab):
    lab.agent(double)
    doubles(1, 2)
    experiment = ExperimentClient().start("cases", parallelism=1)
    del registry.agents["double"]
    end_first_run(experiment)
    assert [each.error_code for each in results(experiment)] == ["CANCELLED", "NOT_FOUND"]
    assert ExperimentClient().get(experiment.id).status == "FINISHED"


def test_a_bad_experiment_is_refused_before_any_run(lab, exact, monkeypatch):
    lab.agent(double)
    doubles(1)
    dataset_of("double", name="empty")
    for dataset, options, words in [
        ("empty", {}, "no examples"),
        ("cases", {"evaluators": ["exakt"]}, "Did you mean"),
        ("cases", {"evaluators": [exact, exact]}, "twice"),
        ("cases", {"variants": [{"name": "a"}, {"name": "a"}]}, "twice"),
        ("cases", {"evaluators": [{"evaluator": "equals-expected", "attributes": {"partal": True}}]}, "partal"),
        ("cases", {"evaluators": [{"evaluator": "rubric-judge", "attributes": {"model": "m"}}]}, "only in the"),
        ("cases", {"evaluators": ["rubric-judge"]}, "no rubric"),
        ("cases", {"variants": []}, "variants"),
        ("cases", {"parallelism": 33}, "parallelism"),
        ("cases", {"variant": []}, "variant"),
    ]:
        with pytest.raises(InvalidArgumentError, match=words):
            ExperimentClient().start(dataset, **options)
    monkeypatch.setattr("agent.experiments.experiments.MAX_TRIALS", 1)
    with pytest.raises(TooLargeError):
        ExperimentClient().start("cases", variants=VARIANTS)
    assert (ExperimentClient().list().count, Run.objects.count()) == (0, 0)


@pytest.mark.slow
def test_a_fork_of_a_fork_has_the_answers_and_tool_calls_of_what_it_took_over(lab, worker, exact):
    def errand(node, stage: int, got: list):
        node.record_nested_op("TOOL_CALL", 0, 1, {"tool": f"stage {stage}"})
        if stage == 0:
            with suppress(InputTimeoutError):
                node.get_human_input("Quick?", timeout=timedelta(milliseconds=1))
            node.emit("only", 1, [node.get_agent_client("errand").invoke(2, [])])
        elif stage == 1:
            node.emit("only", 3, [*got, node.get_human_input("Own?")])
        else:
            node.result(got or node.get_human_input("Below?"))

    client = lab.agent(errand)
    run_id = client.start(0, [])
    eventually(lambda: [each for each in client.state(run_id).pending_inputs if each.prompt == "Below?"])
    answer(client, run_id, "below")
    answer(client, run_id, "own")
    dataset_of("errand")
    for _ in range(3):
        ended(client, run_id)
        assert DatasetClient().add_run("cases", run_id).answers == [None, "below", "own"]
        assert [each.name for each in load_subject(run_id).tool_calls] == ["stage 0", "stage 2", "stage 1", "stage 3"]
        run_id = client.fork(run_id, client.trace(run_id).results[-1].id)
    assert finished(evaluators=[exact]).variants[0].passed == 3


@pytest.mark.slow
def test_judging_an_experiments_run_by_hand_stays_out_of_the_statistics(lab, worker, exact, client, root):
    real = lab.agent(double)
    doubles(1)
    [trial] = results(finished())
    client.force_login(root)
    for run_id, is_counted in ((trial.run_id, False), (ended(real, real.start(1)).run_id, True)):
        EvaluationClient().start("equals-expected", run_id)
        assert ("equals-expected" in client.get("/admin/dynmodel_agent/runstatistics/").text) == is_counted
