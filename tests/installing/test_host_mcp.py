"""MCP inside somebody else's project, under its prefix, middleware and user model."""

import pytest

from tests.installing.test_host_project import serve
from tests.support.assistants import SdkAssistant

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]


def test_an_assistant_proposes_a_draft_and_writes_a_record(host):
    host.manage("makemigrations", "people")
    host.set_up()
    server = serve(host)
    client = host.client(server.url)
    assistant = SdkAssistant(f"{client.url}/mcp", client.token)
    guest = {"name": "guest", "type": "reference", "to": "people.Member", "default_formula": "user()"}
    operations = [{"action": "create_entity", "entity": "Visit", "attributes": [guest]}]
    proposed = assistant("propose_draft", title="Visits", summary="Who came.", operations=operations)
    assert proposed["url"].startswith(f"{server.url}{host.ADMIN}builder/?proposal=")
    draft = client.call("GET", "conversations/{conversation_id}/runs/{run_id}/draft/".format(**proposed))
    client.call("POST", "model/publish/", draft, expect=201)
    [visit] = assistant("create_records", entity="Visit", records=[{}])["records"]
    assert visit["guest"] is not None
    assert assistant("query_records", entity="Visit")["results"] == [visit]
    assert host.installation.errors() == ""
