from django.urls import path

from agent.api.agents import AgentViewSet, EvaluationViewSet
from agent.api.service_actions import describe_service
from agent.api.views import ConversationViewSet, RunViewSet

app_name = "dynmodel-agent-api"

CONVERSATION = "conversations/<uuid:conversation_id>"
RUN = f"{CONVERSATION}/runs/<uuid:run_id>"
AGENT_RUN = "agents/<str:name>/runs/<uuid:run_id>"

describe_service()

urlpatterns = [
    path("runs/", RunViewSet.as_view({"post": "create"})),
    path("runs/<uuid:run_id>/location/", RunViewSet.as_view({"get": "location"})),
    *(path(f"{RUN}/{name}/", RunViewSet.as_view({"post": name})) for name in ("approve", "answer", "cancel")),
    *(
        path(f"{RUN}/{name}/", RunViewSet.as_view({"get": name}))
        for name in ("active", "events", "draft", "history", "snapshots")
    ),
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
    path(f"{AGENT_RUN}/trace/", AgentViewSet.as_view({"get": "steps"})),
    path(f"{AGENT_RUN}/operations/", AgentViewSet.as_view({"get": "operations"})),
    path("evaluations/", EvaluationViewSet.as_view({"get": "list", "post": "create"})),
    path("evaluations/<uuid:evaluation_id>/", EvaluationViewSet.as_view({"get": "retrieve"})),
    path("evaluations/<uuid:evaluation_id>/review/", EvaluationViewSet.as_view({"post": "review"})),
]
