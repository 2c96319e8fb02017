from django.urls import re_path

from agent.mcp.endpoint import McpViewSet

app_name = "dynmodel-mcp"

# A redirect to the other spelling would lose the body.
urlpatterns = [re_path("^mcp/?$", McpViewSet.as_view({"post": "exchange"}), name="endpoint")]
