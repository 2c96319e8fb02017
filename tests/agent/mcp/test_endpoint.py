"""Who reaches `/mcp`, and what it makes of messages that are not in order."""

import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator
from rest_framework.throttling import BaseThrottle

from dynmodel.http.limits import MAX_BODY_BYTES
from tests.support.assistants import Assistant, message
from tests.test_docs import missing_from

LIST = message("tools/list")


def test_only_a_token_signs_in_and_only_from_a_known_host_and_origin(root, settings):
    assistant = Assistant(root)
    assistant.client.force_login(root)
    refused = assistant.post(LIST, Authorization="")
    assert (refused.status_code, refused["WWW-Authenticate"]) == (401, "Bearer")
    assert assistant.post(LIST, Authorization="Bearer wrong").status_code == 401
    assert [assistant.post(LIST, path).status_code for path in ("/mcp", "/mcp/")] == [200, 200]
    assert assistant.post(LIST, Host="elsewhere.example").status_code == 400
    origins = ["http://testserver", "https://app.example", "http://testserver:81", "null", "http://["]
    assert [assistant.post(LIST, Origin=each).status_code for each in origins] == [200, 403, 403, 403, 403]
    settings.DYNMODEL = {"CORS_ORIGINS": ["https://app.example"]}
    allowed = assistant.post(LIST, Origin="https://app.example")
    assert (allowed.status_code, allowed["Access-Control-Allow-Origin"]) == (200, "https://app.example")
    root.is_active = False
    root.save()
    assert assistant.post(LIST).status_code == 401


class Closed(BaseThrottle):
    def allow_request(self, request, view):
        return False


def test_a_projects_throttles_apply(root, settings):
    settings.DYNMODEL = {"THROTTLES": [f"{__name__}.Closed"]}
    assert Assistant(root).post(LIST).status_code == 429


def test_a_message_that_is_not_in_order_is_refused(root):
    assistant = Assistant(root)
    assert assistant.client.get("/mcp", headers={"Authorization": f"Bearer {assistant.token}"}).status_code == 405
    assert assistant.post(" " * (MAX_BODY_BYTES + 1)).status_code == 413
    assert assistant.post("").status_code == 400
    for version in ("2025-11-25", "2026-07-28"):
        for body in ("{", "[]", "[" * 5000, '{"jsonrpc": "2.0"}'):
            response = assistant.post(body, **{"Mcp-Protocol-Version": version})
            assert (response.status_code, "error" in response.json()) == (400, True), body[:20]
    assert assistant.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
    # It would hold a thread for as long as it lasted.
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    listen = message(
        "subscriptions/listen",
        notifications={"toolsListChanged": True},
        _meta={f"io.modelcontextprotocol/{key}": value for key, value in meta.items()},
    )
    headers = {"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": "subscriptions/listen"}
    assert assistant.post(listen, **headers).json()["error"]["message"] == "Method not found"

    unknown = assistant.post(message("tools/call", name="query")).json()["error"]
    assert "There is no tool named 'query'." in unknown["message"]
    assert "Did you mean 'search'?" in assistant.refusal("describe_model", serach="a")
    assert "U+0000" in assistant.refusal("describe_model", search="\0")
    assert "entity: Field required" in assistant.refusal("query_records")


def test_a_fault_is_logged_and_its_text_stays_behind(root, monkeypatch, caplog):
    monkeypatch.setattr("agent.mcp.tools.describing.guide", lambda topic: {}["a secret"])
    refusal = Assistant(root).refusal("describe_model", topic="records")
    assert refusal == "FAILED: The tool failed unexpectedly. The server's log has the cause."
    assert "a secret" in caplog.text


def test_the_tools_have_schemas_and_hints(root):
    tools = Assistant(root).tools()
    for tool in tools.values():
        Draft202012Validator.check_schema(tool["inputSchema"])
    assert missing_from("docs/connect-an-assistant.md", tools) == []
    hints = {
        name: [tool["annotations"][f"{key}Hint"] for key in ("readOnly", "destructive")] for name, tool in tools.items()
    }
    reading = ["describe_model", "query_records", "summarise_records", "read_value", "read_history", "try_operations"]
    assert hints == {
        **{name: [True, False] for name in reading},
        **{name: [False, False] for name in ("create_records", "propose_draft")},
        **{name: [False, True] for name in ("update_records", "delete_records", "undo_changes")},
    }


@pytest.mark.production
def test_a_command_does_not_import_the_sdk(installation):
    script = "import sys, django; django.setup(); import dynmodel.project.urls; print('mcp' in sys.modules)"
    options = {"env": installation.env, "cwd": installation.folder, "capture_output": True, "text": True}
    assert subprocess.run([sys.executable, "-c", script], **options).stdout == "False\n"
