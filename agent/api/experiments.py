"""The routes of datasets, their examples, and experiments."""

from typing import Any
from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from agent.api.agents import Cancellation, list_query, with_floats
from agent.experiments import (
    Comparison,
    DatasetClient,
    DatasetRecord,
    ExampleRecord,
    ExperimentClient,
    ExperimentRecord,
    Trial,
    compare,
)
from agent.experiments.values import Answers, Description, Label, NewDataset, NewExperiment
from dynmodel.api.idempotency import idempotent_start
from dynmodel.api.openapi.actions import IDEMPOTENCY_KEY, PAGING, Action, Parameter, describe
from dynmodel.http.bodies import Body, validated
from dynmodel.http.paging import Page
from dynmodel.http.views import GatedViewSet

_EXAMPLE_ID = {"example_id": int}


class DatasetChanges(Body):
    description: Description


class ExampleChanges(Body):
    name: Label | None = None
    args: list[Any] = []
    expected: Any = None
    #: In the order of the questions, or by their prompts.
    answers: Answers = []


class ExampleBody(ExampleChanges):
    """Either `args`, or a `run_id` whose arguments, answers and result stand for whatever is not given."""

    run_id: UUID | None = None


def _given(shape: type[Body], request: Request) -> dict[str, Any]:
    body = validated(shape, with_floats(request.data))
    return {name: getattr(body, name) for name in body.model_fields_set}


class DatasetViewSet(GatedViewSet):
    def list(self, request: Request) -> Response:
        return Response(DatasetClient(request.user).list(**list_query(request, "agent")))

    def create(self, request: Request) -> Response:
        return Response(DatasetClient(request.user).create(**_given(NewDataset, request)), status=201)

    def retrieve(self, request: Request, name: str) -> Response:
        return Response(DatasetClient(request.user).get(name))

    def partial_update(self, request: Request, name: str) -> Response:
        return Response(DatasetClient(request.user).describe(name, **_given(DatasetChanges, request)))

    def destroy(self, request: Request, name: str) -> Response:
        DatasetClient(request.user).delete(name)
        return Response(status=204)


class ExampleViewSet(GatedViewSet):
    def list(self, request: Request, name: str) -> Response:
        return Response(DatasetClient(request.user).examples(name, **list_query(request)))

    def create(self, request: Request, name: str) -> Response:
        client, given = DatasetClient(request.user), _given(ExampleBody, request)
        run_id = given.pop("run_id", None)
        return Response(client.add_run(name, run_id, **given) if run_id else client.add(name, **given), status=201)

    def retrieve(self, request: Request, name: str, example_id: str) -> Response:
        return Response(DatasetClient(request.user).example(name, example_id))

    def partial_update(self, request: Request, name: str, example_id: str) -> Response:
        return Response(DatasetClient(request.user).update(name, example_id, **_given(ExampleChanges, request)))

    def destroy(self, request: Request, name: str, example_id: str) -> Response:
        DatasetClient(request.user).remove(name, example_id)
        return Response(status=204)


class ExperimentViewSet(GatedViewSet):
    def list(self, request: Request) -> Response:
        return Response(ExperimentClient(request.user).list(**list_query(request, "dataset", "agent")))

    @idempotent_start
    def create(self, request: Request) -> Response:
        return Response(ExperimentClient(request.user).start(**_given(NewExperiment, request)), status=202)

    def retrieve(self, request: Request, experiment_id: UUID) -> Response:
        return Response(ExperimentClient(request.user).get(experiment_id))

    def destroy(self, request: Request, experiment_id: UUID) -> Response:
        ExperimentClient(request.user).delete(experiment_id)
        return Response(status=204)

    def cancel(self, request: Request, experiment_id: UUID) -> Response:
        return Response(Cancellation(cancelled=ExperimentClient(request.user).cancel(experiment_id)))

    def results(self, request: Request, experiment_id: UUID) -> Response:
        query = list_query(request, "variant", "example", "passed")
        return Response(ExperimentClient(request.user).results(experiment_id, **query))

    def comparison(self, request: Request, experiment_id: UUID) -> Response:
        query = list_query(request, "against", "baseline", "variant")
        return Response(compare(experiment_id, user=request.user, **query))


describe(
    DatasetViewSet,
    "experiments",
    list=Action(
        "list_datasets", "List the datasets", {200: Page[DatasetRecord]}, parameters=[*PAGING, Parameter("agent", str)]
    ),
    create=Action("create_dataset", "Make a dataset", {201: DatasetRecord}, NewDataset, refusals=["CONFLICT"]),
    retrieve=Action("get_dataset", "Read a dataset", {200: DatasetRecord}),
    partial_update=Action("update_dataset", "Change a dataset's description", {200: DatasetRecord}, DatasetChanges),
    destroy=Action("delete_dataset", "Delete a dataset with its examples. Its experiments stay", {204: None}),
)
describe(
    ExampleViewSet,
    "experiments",
    list=Action("list_examples", "List a dataset's examples", {200: Page[ExampleRecord]}, parameters=PAGING),
    create=Action(
        "add_example",
        "Add an example, or keep a run as one",
        {201: ExampleRecord},
        ExampleBody,
        refusals=["CONFLICT", "RUN_STATE_CONFLICT"],
    ),
    retrieve=Action("get_example", "Read an example", {200: ExampleRecord}, path=_EXAMPLE_ID),
    partial_update=Action(
        "update_example",
        "Change an example",
        {200: ExampleRecord},
        ExampleChanges,
        refusals=["CONFLICT"],
        path=_EXAMPLE_ID,
    ),
    destroy=Action("delete_example", "Delete an example", {204: None}, path=_EXAMPLE_ID),
)
describe(
    ExperimentViewSet,
    "experiments",
    list=Action(
        "list_experiments",
        "List the experiments, newest first",
        {200: Page[ExperimentRecord]},
        parameters=[*PAGING, Parameter("dataset", str), Parameter("agent", str)],
    ),
    create=Action(
        "start_experiment",
        "Run a dataset through variants and evaluators",
        {202: ExperimentRecord},
        NewExperiment,
        [IDEMPOTENCY_KEY],
        ["CONFLICT"],
    ),
    retrieve=Action("get_experiment", "Read an experiment's progress and figures", {200: ExperimentRecord}),
    destroy=Action("delete_experiment", "Delete an experiment that has finished", {204: None}, refusals=["CONFLICT"]),
    cancel=Action("cancel_experiment", "Cancel an experiment, and keep its results so far", {200: Cancellation}),
    results=Action(
        "list_experiment_results",
        "List what each example gave under each variant",
        {200: Page[Trial]},
        parameters=[*PAGING, Parameter("variant", str), Parameter("example", str), Parameter("passed", bool)],
    ),
    comparison=Action(
        "compare_experiment",
        "Compare variants, or two experiments, with the regressions first",
        {200: Comparison},
        parameters=[
            *PAGING,
            Parameter("against", UUID, "The experiment that has the baseline, if that is another."),
            Parameter("baseline", str, "The variant that the others are held against. By default it is the first."),
            Parameter("variant", str, "The only one to hold against the baseline."),
        ],
    ),
)
