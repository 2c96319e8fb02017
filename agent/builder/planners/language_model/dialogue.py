"""Gets one usable reply from the model: it may first look things up, or have to be told to mend its format."""

import time

from pydantic import TypeAdapter
from pydantic_ai import ModelResponse

from agent.builder.planners.interface import PlanningRequest, Proposal, Reply
from agent.builder.planners.language_model.connection import Connection, Request
from agent.builder.planners.language_model.failures import (
    CutOffReplyError,
    EndlessLookUpError,
    FilteredReplyError,
    ModelCallError,
    UnusableReplyError,
    explain,
    may_refuse_tools,
)
from agent.builder.planners.language_model.live_text import LiveText
from agent.builder.planners.language_model.memory import summarised, within_limits
from agent.builder.planners.language_model.model_view import LookUp, ModelView
from agent.builder.planners.language_model.prompt import instructions, request_text, user_prompt
from agent.builder.planners.language_model.providers import may_answer_in_prose
from agent.builder.planners.language_model.replies import (
    CALL_A_TOOL,
    REPLIES,
    as_instructions,
    as_tools,
    prose_so_far,
    read_reply,
)
from agent.builder.planners.language_model.topics import TOPICS
from agent.graph import AgentNode, NestedOpType
from agent.graph.model_calls import spelt_out
from agent.graph.secrets import safe_start, without_keys
from dynmodel.conf import Settings
from history.results import Role

#: How often a reply that does not fit its schema is sent back.
MAX_FORMAT_RETRIES = 2
MAX_LOOK_UPS = 5
_MAX_QUOTED_REPLY = 20_000
_REPLY: TypeAdapter[Reply] = TypeAdapter(Reply)


class Dialogue:
    """Every call is one self-contained message, so it works the same with and without tool calls."""

    def __init__(self, settings: Settings, request: PlanningRequest, node: AgentNode) -> None:
        self._settings, self._request, self._node = settings, request, node
        self._connection, self._text = Connection(settings, node), LiveText(request.send_text)
        tried = (str(each.proposal) for each in request.rejections)
        mentions = [request_text(request), str(request.context.unexecuted_plan or ""), *tried]
        mentions += map(str, request.earlier_queries[-1:])
        self._view = ModelView(
            request.document, " ".join([*mentions, *(each.content for each in request.earlier.messages[-2:])])
        )
        asked = [each.content for each in request.earlier.messages[-2:] if each.role is Role.USER]
        self._topics = {topic.name for topic in TOPICS if topic.is_mentioned_in(" ".join([*mentions, *asked]))}
        self._uses_tools, self._allows_prose = True, may_answer_in_prose(settings)

    def reply(self) -> Reply:
        """Raises PlannerError."""
        try:
            reply = self._converse()
        except ModelCallError as error:
            raise explain(error.cause, self._settings) from None
        except (UnusableReplyError, EndlessLookUpError) as error:
            raise explain(error) from None
        if isinstance(reply, Proposal):
            # A plan's summary is shown with its steps, once it has passed the dry run.
            self._text.clear()
        return _REPLY.validate_json(without_keys(reply.model_dump_json()))

    def _converse(self) -> Reply:
        request, earlier = self._request, self._request.earlier
        if not request.rejections:
            earlier = summarised(earlier, self._connection, self._node)
        complaint, retries, look_ups = "", 0, 0
        while True:
            self._text.clear()
            response = self._send(user_prompt(request, within_limits(earlier), self._view, complaint))
            try:
                reply, complaint = read_reply(response, REPLIES, allow_prose=self._allows_prose), ""
            except UnusableReplyError as error:
                retries += 1
                if retries > MAX_FORMAT_RETRIES or isinstance(error, CutOffReplyError | FilteredReplyError):
                    raise
                # The model may never have seen the tools whole: some of Ollama's templates drop `$defs`.
                self._uses_tools = False
                complaint = f"{str(error) or 'It was empty.'}\nYou wrote:\n{spelt_out(response)[:_MAX_QUOTED_REPLY]}"
                continue
            if not isinstance(reply, LookUp):
                return reply
            look_ups += 1
            if look_ups > MAX_LOOK_UPS:
                raise EndlessLookUpError
            self._look_up(reply)

    def _send(self, prompt: str) -> ModelResponse:
        text = instructions(tuple(topic for topic in TOPICS if topic.name in self._topics))
        closed = [action for topic in TOPICS if topic.name not in self._topics for action in topic.actions]
        if self._uses_tools:
            try:
                request = Request(f"{text}\n{CALL_A_TOOL}", prompt, as_tools(REPLIES, closed))
                return self._connection.send(request, self._watch)
            except ModelCallError as error:
                if not may_refuse_tools(error.cause):
                    raise
                self._uses_tools = False
        return self._connection.send(Request(f"{text}\n{as_instructions(REPLIES, closed)}", prompt), self._watch)

    def _watch(self, so_far: ModelResponse | None) -> None:
        if text := safe_start(prose_so_far(so_far)):
            self._text.show(text)

    def _look_up(self, wanted: LookUp) -> None:
        started = time.time_ns() // 1_000_000
        self._view.look_up(wanted)
        self._topics.update(name.strip().lower() for name in wanted.topics)
        asked = {key: [without_keys(text)[:100] for text in texts[:100]] for key, texts in wanted}
        self._node.record_nested_op(
            NestedOpType.TOOL_CALL, started, time.time_ns() // 1_000_000, {"diagnostic": "LookUp", **asked}
        )
