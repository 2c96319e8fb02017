import asyncio
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import DatabaseError
from django.utils import timezone

from agent.builder import sessions
from agent.models import BuilderRun, ConversationSession, Draft
from agent.service import AgentRequestError, AgentRun, HistoryWriteError
from dynmodel.models import Version
from history.models import HistoryRecord
from tests.support.model import publish_yaml, snapshot
from tests.support.threads import collect, race

CREATE = "create entity Note with body (text)"


def refused(reason, call, **arguments):
    with pytest.raises(AgentRequestError) as refusal:
        call(**arguments)
    assert refusal.value.reason == reason


def expire():
    ConversationSession.objects.update(expires_at=timezone.now() - timedelta(seconds=1))


def test_a_run_passes_through_every_node_and_makes_a_draft_but_no_version(chat, service):
    run = chat.propose(CREATE)
    assert chat.state().plan.steps[0].model_dump() == {
        "id": "1",
        "action": "create_entity",
        "entity": "Note",
        "arguments": {"attributes": [{"name": "body", "type": "text"}]},
        "label": "Create entity Note with body (text)",
        "destructive": False,
        "rows": None,
    }
    refused("RUN_STATE_CONFLICT", service.get_draft_model, **run)
    service.approve_plan(**run)
    events = chat.events(run)
    assert " ".join(each.payload["node"] for each in events if each.type == "GraphProgress") == (
        "prepare plan validate approve execute verify draft"
    )
    assert " ".join(each.type for each in events if each.type != "GraphProgress") == (
        "RunStarted PlanningStarted PlanProposed PlanApproved StepStarted StepCompleted VerificationStarted "
        "TextChunk DraftReady RunCompleted"
    )
    assert "name: Note" in service.get_draft_model(**run).candidate_yaml
    assert (Version.objects.count(), service.is_run_active(**run)) == (0, False)

    history = chat.history(run)
    assert [each.sequence for each in history] == list(range(1, len(history) + 1))
    assert {each.type for each in history} ^ {each.type for each in events} == {"PlanValidated", "TextChunk"}
    assert [each.type for each in service.get_run_snapshots(**run).results] == ["PlanProposed", "RunCompleted"]
    messages = service.get_conversation_messages(conversation_id=chat.conversation_id).results
    assert [(each.role, each.actor, each.outcome) for each in messages] == [
        ("USER", "root", None),
        ("ASSISTANT", "root", "DRAFT_READY"),
    ]
    assert collect(service.stream_events(**run, after=len(events))) == []


@pytest.mark.slow
def test_the_draft_is_the_whole_editor_and_only_a_successful_run_replaces_it(chat, service):
    publish_yaml("entities: [{name: Live}]")
    edited = snapshot("entities: [{name: Live}, {name: ByHand}]")
    first, _ = chat.finish(CREATE, editor_snapshot=edited)
    draft = service.get_draft_model(**first)
    assert draft.baseline_version_id == edited.baseline_version_id
    assert all(f"name: {name}" in draft.candidate_yaml for name in ("Live", "ByHand", "Note"))

    outcomes = [chat.finish(text)[1]["outcome"] for text in ("describe Live", "sing a song", "remove entity Nothing")]
    assert outcomes == ["ANSWERED", "OUT_OF_SCOPE", "FAILED"]
    assert service.get_draft_model(**first) == draft
    second, _ = chat.finish("create entity Other")
    assert "ByHand" not in service.get_draft_model(**second).candidate_yaml
    refused("RUN_STATE_CONFLICT", service.get_draft_model, **first)


def test_a_plan_on_an_overtaken_editor_says_so(chat):
    overtaken = snapshot("")
    publish_yaml("entities: [{name: Live}]")
    chat.propose(CREATE, editor_snapshot=overtaken)
    assert "did not start from the live model" in chat.state().plan.warnings[0]


def test_an_editor_that_cannot_be_read_fails_the_run_with_the_line(chat):
    _, end = chat.finish(CREATE, editor_snapshot=snapshot("entities:\n  - nme: A\n"))
    assert (end["outcome"], "Line 2" in end["summary"]) == ("FAILED", True)


def test_the_agent_can_mend_an_editor_that_has_errors(chat):
    broken = snapshot("entities: [{name: A, attributes: [{name: n, type: reference, to: Note}]}]")
    assert chat.finish(CREATE, editor_snapshot=broken)[1]["outcome"] == "DRAFT_READY"


def test_a_new_message_displaces_a_waiting_plan_only_with_the_same_editor(chat, service):
    waiting = chat.propose(CREATE)
    refused("RUN_STATE_CONFLICT", chat.submit, text="help", editor_snapshot=snapshot(""))
    assert service.is_run_active(**waiting)
    chat.propose("create entity Other")
    assert chat.end(waiting)["outcome"] == "CANCELLED"
    refused("RUN_STATE_CONFLICT", service.approve_plan, **waiting)


def test_of_racing_submits_one_wins(service):
    first = service.submit_message(text="help", plan_approval_mode="MANUAL")
    service.cancel_run(**dict(first))
    service.close_conversation_session(conversation_id=first.conversation_id)
    message = {"text": "help", "plan_approval_mode": "MANUAL", "conversation_id": first.conversation_id}
    outcomes = race(*[lambda: service.submit_message(**message)] * 4)
    assert sorted(getattr(each, "reason", "won") for each in outcomes) == [*["RUN_STATE_CONFLICT"] * 3, "won"]


def test_of_racing_approvals_and_of_racing_cancels_one_wins(chat, service):
    run = chat.propose(CREATE)
    outcomes = race(*[lambda: service.approve_plan(**run)] * 4)
    assert sorted(getattr(each, "reason", "won") for each in outcomes) == [*["RUN_STATE_CONFLICT"] * 3, "won"]
    assert chat.end(run)["outcome"] == "DRAFT_READY"
    assert service.cancel_run(**run) is False

    run = chat.propose(CREATE)
    assert sorted(race(*[lambda: service.cancel_run(**run)] * 4)) == [False, False, False, True]
    assert chat.end(run)["outcome"] == "CANCELLED"


def test_a_question_ends_the_run_and_its_one_answer_starts_another(chat, service):
    publish_yaml("entities: [{name: Customer}, {name: Order}]")
    run, end = chat.finish("add notes (text)")
    question = chat.state().question
    assert (end["outcome"], question.options) == ("NEEDS_INPUT", ("Customer", "Order"))
    answer = {**run, "request_id": question.request_id, "answer": "order", "plan_approval_mode": "AUTOMATIC"}
    refused("HUMAN_INPUT_UNAVAILABLE", service.answer_human_input, **{**answer, "request_id": uuid4()})
    outcomes = race(*[lambda: service.answer_human_input(**answer)] * 3)
    (answered,) = [each for each in outcomes if isinstance(each, AgentRun)]
    assert [each.reason for each in outcomes if each is not answered] == ["HUMAN_INPUT_UNAVAILABLE"] * 2
    assert "Add attribute Order.notes (text)" in chat.end(dict(answered))["summary"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["closed", "found idle by a call", "found idle by the worker"])
def test_ending_a_session_cancels_its_run_and_drops_its_work_but_keeps_the_history(chat, service, how):
    drafted, _ = chat.finish(CREATE)
    waiting = chat.propose(CREATE)
    stream = service.stream_events(**waiting)
    if how == "closed":
        service.close_conversation_session(conversation_id=chat.conversation_id)
    else:
        expire()
        assert not service.is_run_active(**waiting)
        sessions.close_idle() if "worker" in how else refused("RUN_UNAVAILABLE", service.approve_plan, **waiting)
    assert collect(stream)[-1].payload["outcome"] == "CANCELLED"
    for call in (service.get_draft_model, service.stream_events, service.cancel_run):
        refused("RUN_UNAVAILABLE", call, **drafted)
    assert chat.history(drafted)[-1].type == "RunCompleted"
    assert chat.state().run_id is None
    assert [model.objects.count() for model in (ConversationSession, BuilderRun, Draft)] == [0, 0, 0]
    assert chat.finish(CREATE)[1]["outcome"] == "DRAFT_READY"


def test_every_call_but_is_run_active_refreshes_the_session(service):
    run = dict(service.submit_message(text="help", plan_approval_mode="MANUAL"))
    soon = timezone.now() + timedelta(minutes=5)

    def refreshes(call):
        ConversationSession.objects.update(expires_at=soon)
        call()
        return ConversationSession.objects.get().expires_at > soon

    assert not refreshes(lambda: service.is_run_active(**run))
    assert refreshes(lambda: service.touch_conversation_session(conversation_id=run["conversation_id"]))
    assert refreshes(lambda: service.get_run_history(**run))
    assert refreshes(lambda: refused("RUN_STATE_CONFLICT", service.approve_plan, **run))


def test_a_gap_in_the_events_is_refused_and_never_skipped(chat, service, settings):
    settings.DYNMODEL = {"RETAINED_EVENTS": 7}
    run = chat.propose(CREATE)
    opened_in_time = service.stream_events(**run)
    service.cancel_run(**run)
    refused("EVENT_HISTORY_UNAVAILABLE", collect, stream=opened_in_time)
    refused("EVENT_HISTORY_UNAVAILABLE", service.stream_events, **run)
    state = chat.state()
    assert len(chat.events(run, after=state.first_sequence - 1)) == 7


@pytest.mark.parametrize("failing", ["PlanningStarted", "RunCompleted"])
def test_a_failed_history_write_stops_the_run_and_ends_its_stream(chat, service, monkeypatch, failing):
    save, attempts = HistoryRecord.save, []

    def fail(record, **options):
        if record.type == failing:
            attempts.append(record)
            raise DatabaseError("The disk is full.")
        save(record, **options)

    monkeypatch.setattr(HistoryRecord, "save", fail)
    run, seen = chat.submit(CREATE, "AUTOMATIC"), []
    with pytest.raises(HistoryWriteError):
        collect(service.stream_events(**run), lambda event: seen.append(event.type))
    assert not {failing, "DraftReady", "RunCompleted"} & set(seen)
    assert (len(attempts), service.is_run_active(**run), Draft.objects.count()) == (1, False, 0)
    assert service.get_conversation_messages(conversation_id=chat.conversation_id).count == 1


def test_events_can_be_asked_for_from_async_code(chat, service):
    run = chat.submit("help")

    async def last_type():
        return [event.type async for event in service.stream_events(**run)][-1]

    assert asyncio.run(last_type()) == "RunCompleted"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"text": " "}, ValueError),
        ({"text": "x" * 20_001}, ValueError),
        ({"plan_approval_mode": "SOMETIMES"}, ValueError),
        ({"conversation_id": "not a uuid"}, ValueError),
        ({"conversation_id": uuid4()}, LookupError),
        ({"editor_snapshot": {"baseline_version_id": uuid4(), "candidate_yaml": ""}}, LookupError),
    ],
)
def test_a_refused_message_leaves_nothing_behind(service, arguments, error):
    with pytest.raises(error):
        service.submit_message(**{"text": "help", "plan_approval_mode": "MANUAL", **arguments})
    assert service.get_conversations().count == 0


def test_a_publication_is_recorded_with_its_changes(service):
    conversation_id = service.submit_message(text="help", plan_approval_mode="MANUAL").conversation_id
    version_id = publish_yaml("entities: [{name: Note}]").version_id
    message = service.record_editor_publication(conversation_id=conversation_id, published_version_id=version_id)
    assert (message.role, message.content) == ("SYSTEM", "Published version 1.\n\n- Add entity Note")
    with pytest.raises(LookupError):
        service.record_editor_publication(conversation_id=conversation_id, published_version_id=uuid4())
