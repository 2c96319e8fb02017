from django.urls import path

from agent.api.agents import AgentViewSet, EvaluationViewSet
from agent.api.experiments import DatasetViewSet, ExampleViewSet, ExperimentViewSet
from agent.api.inbox import InboxViewSet
from agent.api.service_actions import describe_service
from agent.api.views import ConversationViewSet, RunViewSet

app_name = "dynmodel-agent-api"

CONVERSATION = "conversations/<uuid:conversation_id>"
RUN = f"{CONVERSATION}/runs/<uuid:run_id>"
AGENT_RUN = "agents/<str:name>/runs/<uuid:run_id>"
DATASET = "datasets/<str:name>"
EXPERIMENT = "experiments/<uuid:experiment_id>"
MANY = {"get": "list", "post": "create"}
ONE = {"get": "retrieve", "patch": "partial_update", "delete": "destroy"}

describe_service()

urlpatterns = [
    path("runs/", RunViewSet.as_view({"post": "create"})),
    path("runs/<uuid:run_id>/location/", RunViewSet.as_view({"get": "location"})),
    *(path(f"{RUN}/{name}/", RunViewSet.as_view({"post": name})) for name in ("approve", "answer", "cancel")),
    *(
        path(f"{RUN}/{name}/", RunViewSet.as_view({"get": name}))
        for name in ("active", "events", "draft", "history", "snapshots")
    ),
    path(f"{RUN}/take-back/", RunViewSet.as_view({"post": "take_back"})),
    path("conversations/", ConversationViewSet.as_view({"get": "list"})),
    path(f"{CONVERSATION}/", ConversationViewSet.as_view({"get": "retrieve"})),
    *(path(f"{CONVERSATION}/{name}/", ConversationViewSet.as_view({"get": name})) for name in ("messages", "state")),
    *(
        path(f"{CONVERSATION}/{name}/", ConversationViewSet.as_view({"post": name}))
        for name in ("touch", "close", "publications")
    ),
    path("agents/", AgentViewSet.as_view({"get": "agents"})),
    path("agents/<str:name>/runs/", AgentViewSet.as_view({"get": "list", "post": "create"})),
    path(f"{AGENT_RUN}/", AgentViewSet.as_view({"get": "retrieve"})),
    path(f"{AGENT_RUN}/inputs/<uuid:request_id>/", AgentViewSet.as_view({"post": "answer"})),
    path(f"{AGENT_RUN}/cancel/", AgentViewSet.as_view({"post": "cancel"})),
    path(f"{AGENT_RUN}/fork/", AgentViewSet.as_view({"post": "fork"})),
    path(f"{AGENT_RUN}/rating/", AgentViewSet.as_view({"put": "rate", "delete": "remove_rating"})),
    path(f"{AGENT_RUN}/trace/", AgentViewSet.as_view({"get": "steps"})),
    path(f"{AGENT_RUN}/operations/", AgentViewSet.as_view({"get": "operations"})),
    path("inbox/", InboxViewSet.as_view({"get": "list"})),
    path("inbox/<uuid:request_id>/", InboxViewSet.as_view({"post": "answer"})),
    path("evaluations/", EvaluationViewSet.as_view({"get": "list", "post": "create"})),
    path("evaluations/<uuid:evaluation_id>/", EvaluationViewSet.as_view({"get": "retrieve"})),
    path("evaluations/<uuid:evaluation_id>/review/", EvaluationViewSet.as_view({"post": "review"})),
    path("datasets/", DatasetViewSet.as_view({**MANY})),
    path(f"{DATASET}/", DatasetViewSet.as_view({**ONE})),
    path(f"{DATASET}/examples/", ExampleViewSet.as_view({**MANY})),
    path(f"{DATASET}/examples/<str:example_id>/", ExampleViewSet.as_view({**ONE})),
    path("experiments/", ExperimentViewSet.as_view({**MANY})),
    path(f"{EXPERIMENT}/", ExperimentViewSet.as_view({"get": "retrieve", "delete": "destroy"})),
    path(f"{EXPERIMENT}/cancel/", ExperimentViewSet.as_view({"post": "cancel"})),
    *(path(f"{EXPERIMENT}/{name}/", ExperimentViewSet.as_view({"get": name})) for name in ("results", "comparison")),
]
