"""Hands one message to the official SDK, and lets it call the tools.

Each request gets a server of its own that keeps no session. So any process can answer any message, and nothing has to
be started with the process, which Daphne could not do for want of ASGI's lifespan events.
"""

import asyncio
import logging
from importlib.metadata import version
from io import BytesIO
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django import db
from django.http import HttpResponse
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import to_jsonable_python
from rest_framework.request import Request

from agent.mcp.answers import Json, as_text, refusal
from agent.mcp.guide import INTRODUCTION
from agent.mcp.tools import TOOLS, Caller, Tool, tools_for
from dynmodel.errors import BusyError, DynmodelError
from dynmodel.http.bodies import JsonParser
from dynmodel.http.limits import MAX_BODY_BYTES
from dynmodel.schema.names import quote, suggest

logger = logging.getLogger(__name__)

_VERSION = version("dynmodel")
_FAULT = "The tool failed unexpectedly. The server's log has the cause."


def answer_message(request: Request, body: bytes) -> HttpResponse:
    """The tools run on the request's own thread, and so on the connection that Django closes after it."""
    caller = Caller(user=request.user, absolute_url=request.build_absolute_uri)

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return await sync_to_async(_list_tools)(caller)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await sync_to_async(_call_tool)(caller, params.name, body)

    server = Server(
        "dynmodel",
        version=_VERSION,
        instructions=INTRODUCTION,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No argument is mirrored in a header. Without this, the SDK lists the tools before each call to find out.
        get_tool_input_schema=lambda name: None,
    )
    headers = [(name.lower().encode(), value.encode(errors="replace")) for name, value in request.headers.items()]
    scope = {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": headers}
    return async_to_sync(_serve)(server, scope, body)


async def _serve(server: Server[Any], scope: dict[str, Any], body: bytes) -> HttpResponse:
    response = HttpResponse(content_type="text/plain; charset=utf-8")
    incoming: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})

    async def send(message: Any) -> None:
        if message["type"] == "http.response.start":
            response.status_code = message["status"]
            for name, value in message["headers"]:
                response[name.decode("latin-1")] = value.decode("latin-1")
        else:
            response.write(message.get("body", b""))

    manager = StreamableHTTPSessionManager(
        server, stateless=True, json_response=True, max_request_body_size=MAX_BODY_BYTES
    )
    async with manager.run():
        await manager.handle_request(scope, incoming.get, send)
    return response


def _list_tools(caller: Caller) -> types.ListToolsResult:
    try:
        return types.ListToolsResult(tools=list(map(_listed, tools_for(caller))))
    except Exception as error:
        raise MCPError(types.INTERNAL_ERROR, _explained(error)["message"]) from None


def _listed(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        destructive_hint=tool.destructive,
        idempotent_hint=tool.read_only or tool.idempotent,
        open_world_hint=False,
    )
    return types.Tool(
        name=tool.name, title=tool.title, description=tool.description, input_schema=tool.schema(), annotations=hints
    )


def _call_tool(caller: Caller, name: str, body: bytes) -> types.CallToolResult:
    if name not in TOOLS:
        known = [each.name for each in tools_for(caller)]
        raise MCPError(types.INVALID_PARAMS, f"There is no tool named {quote(name)}.{suggest(name, known)}")
    try:
        # The SDK reads a number as a float, which would round a decimal before its attribute has seen it.
        arguments = JsonParser().parse(BytesIO(body))["params"].get("arguments") or {}
        return _result(TOOLS[name].call(caller, arguments))
    except Exception as error:
        return _result(_explained(error), is_error=True)


def _explained(error: Exception) -> Json:
    """The SDK would send a fault's own text, which may quote a query or a hidden value."""
    known = BusyError.instead_of(error) if isinstance(error, db.Error) else error
    if isinstance(known, DynmodelError):
        return refusal(known)
    logger.error("An MCP tool failed", exc_info=error)
    return {"code": "FAILED", "message": _FAULT}


def _result(answer: Json, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=as_text(answer))],
        structured_content=to_jsonable_python(answer, inf_nan_mode="null"),
        is_error=is_error,
    )
