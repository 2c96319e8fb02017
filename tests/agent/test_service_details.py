"""The behaviours of the service that need a held model call, a failing database or a count of queries."""

import threading
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import DatabaseError, connection
from django.test.utils import CaptureQueriesContext
from pydantic import ValidationError

from agent.builder import events
from agent.models import BuilderRun, ConversationSession, Draft, Run
from agent.service import DynamicModelAgentService, HistoryWriteError
from dynmodel.errors import StaleBaselineError
from dynmodel.publishing import publish
from dynmodel.schema import Snapshot
from dynmodel.storage.state import current_state
from history.models import Conversation, Message
from tests.agent.test_service import CREATE, refused
from tests.support.language_model import Held, plan
from tests.support.model import add, publish_yaml, snapshot
from tests.support.threads import collect, race

DUE = plan(add("Order", "due", "date"))


def test_a_message_is_refused_while_the_agent_works_and_repeating_one_makes_a_new_run(shop, chat, language_model):
    language_model.say(held := Held(DUE), DUE)
    first = chat.submit("Add a due date", "AUTOMATIC")
    assert held.arrived.wait(60)
    refused("RUN_STATE_CONFLICT", chat.submit, text="Add a due date")
    refused("RUN_STATE_CONFLICT", chat.service.approve_plan, **first)
    held.release.set()
    assert chat.end(first)["outcome"] == "DRAFT_READY"
    assert chat.finish("Add a due date")[0] != first


def test_closing_does_not_wait_for_the_model_and_its_late_reply_changes_nothing(shop, chat, service, language_model):
    language_model.say(held := Held(DUE), DUE)
    run = chat.submit("Add a due date", "AUTOMATIC")
    assert held.arrived.wait(60)
    service.close_conversation_session(conversation_id=chat.conversation_id)
    history = chat.history(run)
    held.release.set()
    reopened, _ = chat.finish("Add a due date")
    assert (chat.history(run), history[-1].payload["outcome"]) == (history, "CANCELLED")
    assert Draft.objects.get().run_id == reopened["run_id"]


def test_a_cancel_waits_for_a_draft_that_is_completing_and_does_not_undo_it(chat, service, monkeypatch):
    completing, cancelling, add_message = threading.Event(), threading.Event(), events.add_message

    def slowly(*args, **kwargs):
        completing.set()
        assert cancelling.wait(60)
        return add_message(*args, **kwargs)

    def announce(execute, *args):
        cancelling.set()
        return execute(*args)

    monkeypatch.setattr(events, "add_message", slowly)
    run = chat.submit(CREATE, "AUTOMATIC")
    assert completing.wait(60)
    with connection.execute_wrapper(announce):
        assert service.cancel_run(**run) is False
    assert "name: Note" in service.get_draft_model(**run).candidate_yaml


def test_the_last_event_goes_out_only_once_the_message_and_the_draft_are_stored(chat, service):
    run, seen = chat.submit(CREATE, "AUTOMATIC"), []

    def look(event):
        if event.type == "RunCompleted":
            seen.extend(race(Message.objects.count, Draft.objects.count))

    collect(service.stream_events(**run), look)
    assert seen == [2, 1]


def test_replay_joins_live_delivery_from_any_cursor(chat, service):
    run = chat.propose(CREATE)
    last = chat.state().last_sequence
    streams = {after: service.stream_events(**run, after=after) for after in (0, 3, last)}
    *heard, _ = race(
        *(lambda each=each: collect(each) for each in streams.values()), lambda: service.approve_plan(**run)
    )
    end = chat.state().last_sequence
    assert [[each.sequence for each in events] for events in heard] == [
        list(range(after + 1, end + 1)) for after in streams
    ]


def test_a_failure_after_approval_ends_the_run_and_leaves_no_work_behind(chat, service, monkeypatch):
    drafted, _ = chat.finish(CREATE)
    run = chat.propose("create entity Other")
    monkeypatch.setattr("agent.builder.graph.write_yaml", lambda document: 1 / 0)
    service.approve_plan(**run)
    assert chat.end(run)["outcome"] == "FAILED"
    assert BuilderRun.objects.values_list("document", "candidate_yaml").get(id=run["run_id"]) == (None, "")
    assert "Other" not in service.get_draft_model(**drafted).candidate_yaml


def test_a_run_is_known_only_under_its_own_conversation(chat, service):
    run = chat.propose(CREATE)
    other = Conversation.objects.create().id
    for wrong in ({**run, "run_id": uuid4()}, {**run, "conversation_id": other}):
        assert (service.is_run_active(**wrong), service.get_run_history(**wrong).count) == (False, 0)
        for call in (service.stream_events, service.approve_plan, service.cancel_run, service.get_draft_model):
            refused("RUN_UNAVAILABLE", call, **wrong)
    assert service.get_conversation_messages(conversation_id=other).results == ()


def test_a_conversation_that_does_not_exist_is_a_lookup_error(service):
    run = {"conversation_id": uuid4(), "run_id": uuid4()}
    answer = {**run, "request_id": uuid4(), "answer": "Yes", "plan_approval_mode": "MANUAL"}
    calls = [(service.get_run_history, run), (service.get_run_snapshots, run), (service.answer_human_input, answer)]
    for call in (service.get_conversation, service.get_conversation_messages, service.get_conversation_state):
        calls.append((call, {"conversation_id": uuid4()}))
    for call, arguments in calls:
        with pytest.raises(LookupError):
            call(**arguments)


@pytest.mark.parametrize("closer", ["a new message", "close"])
def test_a_question_is_closed_by_what_follows_it(shop, chat, service, closer):
    run, _ = chat.finish("add notes")
    answer = {**run, "request_id": chat.state().question.request_id, "answer": "Order", "plan_approval_mode": "MANUAL"}
    service.close_conversation_session(conversation_id=chat.conversation_id) if closer == "close" else chat.finish(
        "help"
    )
    refused("HUMAN_INPUT_UNAVAILABLE", service.answer_human_input, **answer)


def test_reading_opens_no_session_and_scans_no_messages_or_diagnostics(chat, service):
    run, _ = chat.finish(CREATE)
    conversation = {"conversation_id": chat.conversation_id}
    service.close_conversation_session(**conversation)

    def reads(table, call, **arguments):
        with CaptureQueriesContext(connection) as queries:
            call(**arguments)
        return [each["sql"] for each in queries if f"dynmodel_history_{table}" in each["sql"]]

    assert (
        reads("message", service.get_conversation, **conversation) == reads("message", service.get_conversations) == []
    )
    first, count = reads("message", service.get_run_history_location, run_id=run["run_id"])
    assert (first.endswith("LIMIT 1"), "content" in first, count.startswith("SELECT COUNT(*)")) == (True, False, True)
    snapshots = reads("historyrecord", service.get_run_snapshots, **run)
    assert ["IN ('PlanProposed', 'RunCompleted')" in each for each in snapshots] == [True]
    assert len(reads("historyrecord", service.get_run_history, **run)) == 1
    assert reads("", service.is_run_active, **run) == []
    service.get_conversation_messages(**conversation)
    service.get_conversation_state(**conversation)
    service.touch_conversation_session(**conversation)
    assert not ConversationSession.objects.exists()


def test_a_client_carries_on_from_the_conversation_id_alone(shop, chat, api):
    chat.finish("add notes", editor_snapshot=(editor := snapshot("entities: [{name: ByHand}]")))
    base = f"conversations/{chat.conversation_id}/"

    def resume(until):
        state = api.json("GET", f"{base}state/")
        chat.events(
            {"conversation_id": chat.conversation_id, "run_id": state["run_id"]}, until, state["first_sequence"] - 1
        )
        state = api.json("GET", f"{base}state/")
        return state, f"{base}runs/{state['run_id']}/"

    state, run = resume("RunCompleted")
    assert Snapshot(**state["editor_snapshot"]) == editor
    answer = {"request_id": state["question"]["request_id"], "answer": state["question"]["options"][0]}
    api(
        "POST",
        f"{run}answer/",
        {**answer, "plan_approval_mode": "MANUAL", "editor_snapshot": state["editor_snapshot"]},
        202,
    )
    state, run = resume("PlanProposed")
    assert (state["status"], state["plan"]["steps"][0]["entity"], state["question"]) == ("WAITING", "ByHand", None)
    api("POST", f"{run}approve/", expect=202)
    state, _ = resume("RunCompleted")
    assert "name: notes" in api.json("GET", f"{base}runs/{state['draft_run_id']}/draft/")["candidate_yaml"]


def test_a_publication_stands_when_it_cannot_be_recorded(service, monkeypatch):
    conversation_id, version_id = Conversation.objects.create().id, publish_yaml("entities: [{name: Note}]").version_id

    def fail(*args, **kwargs):
        raise DatabaseError("The disk is full.")

    monkeypatch.setattr(Message, "save", fail)
    with pytest.raises(HistoryWriteError):
        service.record_editor_publication(conversation_id=conversation_id, published_version_id=version_id)
    assert current_state().version_id == version_id


def test_a_review_makes_no_run_and_reserves_nothing(service):
    editor = snapshot("entities: [{name: Note, attributes: [{name: body, type: text}]}]")
    result = service.review_editor_model(**dict(editor))
    assert (result.valid, result.previews[0].attributes[0].name, Run.objects.count(), Draft.objects.count()) == (
        True,
        "body",
        0,
        0,
    )
    publish_yaml("entities: [{name: Other}]")
    with pytest.raises(StaleBaselineError):
        publish(editor)


def test_any_actor_may_act_on_any_conversation_and_is_recorded(chat, make_user):
    run = chat.propose(CREATE)
    DynamicModelAgentService(actor=make_user("nobody", is_staff=False)).approve_plan(**run)
    actors = {each.type: each.payload["actor"] for each in chat.events(run) if "actor" in each.payload}
    assert actors == {"RunStarted": "root", "PlanApproved": "nobody"}
    with pytest.raises(ValidationError):
        chat.state().plan = None


def test_time_spent_waiting_for_approval_does_not_count(chat, service):
    run = chat.propose(CREATE)
    deadline, left = Run.objects.values_list("deadline", "time_left").get()
    assert (deadline, left > timedelta(0)) == (None, True)
    service.approve_plan(**run)
    assert chat.end(run)["outcome"] == "DRAFT_READY"
