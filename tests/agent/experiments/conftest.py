import pytest

from agent.evaluation import Evaluation, Evaluator
from agent.experiments import DatasetClient, ExperimentClient
from tests.support.agents import WAIT


@pytest.fixture
def exact(lab):
    class Exact(Evaluator):
        component_id = "exact"

        def evaluate(self, context):
            got, wanted = context.subject.output, context.expected
            score = 1 / (1 + abs(got - wanted)) if isinstance(got, int) else None
            return Evaluation(passed=got == wanted, score=score, explanation=f"Got {got} for {wanted}.")

    return Exact.component_id


def dataset_of(agent, *examples, name="cases"):
    DatasetClient().create(name, agent)
    return [DatasetClient().add(name, **each) for each in examples]


def finished(dataset="cases", user=None, **options):
    client = ExperimentClient(user)
    return client.wait(client.start(dataset, **options).id, max_wait=WAIT)


def results(experiment, user=None, **filters):
    return ExperimentClient(user).results(experiment.id, **filters).results
