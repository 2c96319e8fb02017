import pytest

from agent.service import DynamicModelAgentService
from tests.support.threads import collect


class Chat:
    """One conversation through the service, with a worker behind it."""

    def __init__(self, service):
        self.service = service
        self.conversation_id = None

    def submit(self, text, mode="MANUAL", **more):
        run = self.service.submit_message(
            text=text, plan_approval_mode=mode, conversation_id=self.conversation_id, **more
        )
        self.conversation_id = run.conversation_id
        return dict(run)

    def events(self, run, until="RunCompleted", after=0):
        events = collect(self.service.stream_events(**run, after=after), lambda event: event.type == until)
        assert events[-1].type == until, events[-1]
        return events

    def end(self, run):
        return self.events(run)[-1].payload

    def propose(self, text, **more):
        run = self.submit(text, **more)
        self.events(run, until="PlanProposed")
        return run

    def finish(self, text, **more):
        run = self.submit(text, "AUTOMATIC", **more)
        return run, self.end(run)

    def history(self, run, type=None):
        records = self.service.get_run_history(**run, size=200).results
        return [record for record in records if type in (None, record.type)]

    def state(self):
        return self.service.get_conversation_state(conversation_id=self.conversation_id)


@pytest.fixture
def service(root):
    return DynamicModelAgentService(actor=root)


@pytest.fixture
def chat(service, worker):
    return Chat(service)


@pytest.fixture
def language_model(scripted_model, settings, monkeypatch):
    monkeypatch.setattr("agent.builder.planners.language_model.connection.BACKOFF_SECONDS", (0, 0))
    settings.DYNMODEL = {"LLM": "scripted", "LLM_BASE_URL": f"{scripted_model.url}/v1", "LLM_API_KEY": "sk-test-secret"}
    return scripted_model
