"""Two callers of `/mcp`: plain messages through Django's test client, and the SDK's own client over the network."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from django.test import Client

from dynmodel.tokens.scopes import TokenScope
from dynmodel.tokens.store import create_token

ACCEPT = "application/json, text/event-stream"


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


class Assistant:
    def __init__(self, user, **scope):
        self.token = create_token(user, scope=TokenScope(**scope))
        self.client = Client(enforce_csrf_checks=True)

    def post(self, body, path="/mcp", **headers):
        headers = {"Authorization": f"Bearer {self.token}", "Accept": ACCEPT, **headers}
        return self.client.post(path, body, content_type="application/json", headers=headers)

    def tools(self):
        return {tool["name"]: tool for tool in self.post(message("tools/list")).json()["result"]["tools"]}

    def result(self, tool, arguments):
        result = self.post(message("tools/call", name=tool, arguments=arguments)).json()["result"]
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        assert len(result["content"][0]["text"]) < 45_000
        return result

    def __call__(self, tool, /, **arguments):
        result = self.result(tool, arguments)
        assert not result["isError"], result["structuredContent"]
        return result["structuredContent"]

    def refusal(self, tool, /, **arguments):
        result = self.result(tool, arguments)
        assert result["isError"], result["structuredContent"]
        return "{code}: {message}".format(**result["structuredContent"])


class SdkAssistant:
    """With several `ports`, each request goes to the next one, as behind a balancer with no sticky sessions."""

    def __init__(self, url, token, *, ports=(), mode="auto"):
        self.url, self.token, self.mode, self._ports = url, token, mode, cycle(ports)

    def session(self, work):
        """Awaits `work(client)` in a thread, since Playwright may hold this one's event loop."""
        import httpx2
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        async def balance(request):
            request.url = request.url.copy_with(port=next(self._ports, request.url.port))

        async def run():
            options = {"headers": {"Authorization": f"Bearer {self.token}"}, "event_hooks": {"request": [balance]}}
            async with (
                httpx2.AsyncClient(**options, timeout=60, trust_env=False) as http,
                Client(streamable_http_client(self.url, http_client=http), mode=self.mode) as client,
            ):
                return await work(client)

        with ThreadPoolExecutor(1) as executor:
            return executor.submit(asyncio.run, run()).result()

    def tools(self):
        return [tool.name for tool in self.session(lambda client: client.list_tools()).tools]

    def __call__(self, tool, /, **arguments):
        result = self.session(lambda client: client.call_tool(tool, arguments))
        assert not result.is_error, result.structured_content
        return result.structured_content
