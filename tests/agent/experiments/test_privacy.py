"""What is copied from a run that used records has that run's readers, and is erased with it."""

import json

import pytest

from agent.evaluation import Evaluation, EvaluationClient, Evaluator
from agent.evaluation.models import EvaluationRow
from agent.experiments import DatasetClient, ExperimentClient, compare
from agent.experiments.models import ExampleRow, TrialRow
from agent.graph.engine.retention import prune
from agent.graph.models import Run
from dynmodel.errors import InvalidArgumentError, NotFoundError, PermissionDeniedError
from dynmodel.records import Records
from tests.agent.experiments.conftest import dataset_of, finished, results
from tests.support.agents import WAIT, ended
from tests.support.model import publish_yaml

MODEL = "entities: [{name: Guest, attributes: [{name: name, type: string}], permissions: {view: [Sales]}}]"
SECRET = "Wilhelmina"


def greet(node, who: int | str):
    name = node.records("Guest").get(who)["name"] if isinstance(who, int) else who
    node.result(node.get_agent_client("shout").invoke(name))


def shout(node, name: str):
    node.result(f"{name}!")


@pytest.fixture
def guest(database, lab):
    publish_yaml(MODEL, confirm=True)
    lab.agent(shout)
    return Records("Guest").create({"name": SECRET})["id"]


def stored():
    return json.dumps([list(each.objects.values()) for each in (ExampleRow, TrialRow, EvaluationRow, Run)], default=str)


def seen_by(user, *experiments):
    pages = [DatasetClient(user).examples("cases")]
    pages += [
        page for each in experiments for page in (ExperimentClient(user).results(each.id), compare(each.id, user=user))
    ]
    return "".join(each.model_dump_json() for each in pages)


@pytest.mark.slow
def test_an_example_from_a_run_is_as_private_as_the_run_even_after_pruning(
    guest, lab, worker, exact, make_user, settings
):
    ann, bob = (make_user(name, groups=["Sales"], manager=True) for name in ("ann", "bob"))
    client = lab.agent(greet)
    ended(client, client.start(guest, user=ann))
    # The subagent's run holds the value in its arguments, and a repeat of it reads no record.
    run_id = Run.objects.get(agent="shout").id
    dataset_of("shout", {"args": ["public"], "expected": "public!"})
    with pytest.raises(PermissionDeniedError):
        DatasetClient(bob).add_run("cases", run_id)
    example = DatasetClient(ann).add_run("cases", run_id)
    with pytest.raises(NotFoundError):
        DatasetClient(bob).update("cases", example.id, name="mine")
    hers, his = (finished(user=each, evaluators=[exact]) for each in (ann, bob))
    assert (example.private, hers.variants[0].passed, his.total) == (True, 2, 1)
    settings.DYNMODEL = {"RUN_RETENTION_DAYS": 0}
    assert prune()
    assert SECRET in seen_by(ann, hers)
    assert SECRET not in seen_by(bob, hers, his) + "".join(DatasetClient(ann).dump("cases"))
    ann.groups.clear()
    assert SECRET not in seen_by(ann, hers)

    Records("Guest").erase(guest)
    assert SECRET not in stored()
    assert [(each.erased, each.passed) for each in results(hers)] == [(False, True), (True, True)]
    assert DatasetClient().get("cases").examples == 1


@pytest.mark.slow
def test_what_a_run_or_its_evaluator_reads_during_an_experiment_is_private_too(guest, lab, worker, make_user):
    class Nosy(Evaluator):
        component_id = "nosy"

        def evaluate(self, context):
            name = context.node.records("Guest").get(guest)["name"] if context.expected else ""
            return Evaluation(passed=True, explanation=name)

    ann, bob = (make_user(name, groups=["Sales"], manager=True) for name in ("ann", "bob"))
    lab.agent(greet)
    dataset_of("greet", {"args": [guest]}, {"args": ["a"], "expected": True}, {"args": ["b"]})
    experiment = finished(user=ann, evaluators=["nosy"], parallelism=1)
    assert [len(results(experiment, each)) for each in (ann, bob)] == [3, 1]
    assert SECRET not in seen_by(bob, experiment)
    assert results(finished(user=make_user("cy", manager=True)))[0].error_code == "PERMISSION_DENIED"
    Records("Guest").erase(guest)
    assert SECRET not in stored()


@pytest.mark.slow
def test_an_erasure_during_an_experiment_lets_the_other_examples_go_on(guest, lab):
    from agent.graph.worker import Worker

    client = lab.agent(greet)
    dataset_of("greet")
    with Worker():
        DatasetClient().add_run("cases", ended(client, client.start(guest)).run_id)
    DatasetClient().add("cases", args=["b"])
    experiment = ExperimentClient().start("cases", parallelism=1, variants=[{"name": "x"}, {"name": "y"}])
    Records("Guest").erase(guest)
    with Worker():
        ExperimentClient().wait(experiment.id, max_wait=WAIT)
    assert [each.status for each in results(experiment)] == ["CANCELLED", "CANCELLED", "DONE", "DONE"]
    assert SECRET not in stored()


@pytest.mark.slow
def test_a_subagent_that_was_given_a_private_run_to_judge_is_no_example(guest, lab, worker):
    class Delegating(Evaluator):
        component_id = "delegating"

        def evaluate(self, context):
            said = context.node.get_agent_client("shout").invoke(context.subject.output)
            return Evaluation(passed=True, explanation=said)

    client = lab.agent(greet)
    judging = EvaluationClient().start("delegating", ended(client, client.start(guest)).run_id)
    assert SECRET in EvaluationClient().wait(judging.id, max_wait=WAIT).explanation
    dataset_of("shout")
    with pytest.raises(InvalidArgumentError, match="may quote"):
        DatasetClient().add_run("cases", Run.objects.get(root=judging.id).id)
