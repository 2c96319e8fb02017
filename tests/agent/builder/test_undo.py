import json
from uuid import uuid4

import pytest

from agent.builder.planners.commands.syntax import UNDO_FORMS
from agent.builder.planners.commands.undo_commands import undo_command
from agent.builder.planners.language_model.recent import recent_changes
from agent.builder.trials.cases import Expectations
from agent.builder.trials.offers import unmet_by_undo
from agent.builder.undo.offers import decide
from agent.builder.undo.past import Edit, Past, PastSamples, PastVersion, last_texts
from agent.service import AgentRequestError, DynamicModelAgentService
from dynmodel.publishing import publish
from dynmodel.schema import Snapshot
from tests.support.language_model import Call
from tests.support.model import add, change, edited, go_back, live_yaml, records, remove, snapshot, update, values

VERSIONS = tuple(PastVersion(number=number, changes=("Something",)) for number in (3, 2, 1))
EDITS = (Edit(changes=("C",), start=1), Edit(changes=("B",), start=0), Edit(changes=("A",)))
PUBLISHED, EDITED = Past(versions=VERSIONS), Past(versions=VERSIONS, edits=EDITS)


def sampled(*, came_with_version):
    samples = PastSamples(change_set=uuid4(), count=2, version=3, came_with_version=came_with_version)
    return Past(versions=VERSIONS, samples=samples)


@pytest.mark.parametrize(
    ("message", "past", "offer", "words"),
    [
        ("undo", EDITED, {"target": "edits", "changes": ("C",), "start": 1}, "your last edit"),
        ("Undo the last 2 edits.", EDITED, {"changes": ("C", "B"), "start": 0}, "no record is affected"),
        ("undo 9 edits", EDITED, {"edits": 3, "start": None}, "all your"),
        ("undo all edits", EDITED, {"edits": 3, "start": None}, "all your"),
        ("undo that", PUBLISHED, {"target": "version", "version": 2}, "come back"),
        ("undo publish", EDITED, {"version": 2}, "edits are kept"),
        ("restore version 1", PUBLISHED, {"version": 1, "live_version": 3}, "come back"),
        ("undo", sampled(came_with_version=False), {"target": "samples"}, "leaves the model"),
        ("undo", sampled(came_with_version=True), {"version": 2}, "2 sample records"),
        ("undo samples", PUBLISHED, None, "No recent publish"),
        ("undo all", PUBLISHED, None, "no unpublished edits"),
        ("undo", Past(), None, "no unpublished edits"),
        ("restore version 1", Past(), None, "Nothing is published"),
        ("restore version 3", PUBLISHED, None, "Version 3 is the live one"),
        ("undo", Past(versions=VERSIONS[2:]), None, "before the first"),
    ],
)
def test_what_each_command_offers(message, past, offer, words):
    decision = decide(undo_command(message, past), past)
    assert (decision.offer and {key: getattr(decision.offer, key) for key in offer or ["target"]}) == offer
    assert words in decision.text


@pytest.mark.parametrize(
    ("expect", "message", "unmet"),
    [
        ({"undo": {"target": "version", "version": 2}}, "undo publish", 0),
        ({"undo": {"target": "version", "version": 1}}, "undo publish", 1),
        ({"undo": {"target": "edits", "changes": ["C", "A|Z"]}}, "undo", 1),
        ({"undo": {"target": "edits"}}, "undo samples", 1),
        ({}, "undo", 1),
    ],
)
def test_a_case_can_expect_an_offer(expect, message, unmet):
    offer = decide(undo_command(message, EDITED), EDITED).offer
    assert len(list(unmet_by_undo(Expectations.model_validate(expect).undo, offer))) == unmet


def test_only_a_whole_message_is_an_undo():
    assert all(undo_command(form, EDITED) for form in UNDO_FORMS)
    assert not any(undo_command(text, EDITED) for text in ("undo; add a to B", "add undo to Order", "undo 0 edits"))


@pytest.mark.parametrize(
    ("history", "present", "kept"),
    [("abc", "d", "abc"), ("abc", "b", "a"), ("abcb", "a", ""), ("abcdefg", "h", "cdefg")],
)
def test_an_edit_that_was_taken_back_is_not_one_to_take_back(history, present, kept):
    earlier = [
        Snapshot(baseline_version_id=uuid4(), candidate_yaml="z"),
        *(Snapshot(candidate_yaml=t) for t in history),
    ]
    assert last_texts(earlier, Snapshot(candidate_yaml=present)) == tuple(kept)


def test_what_the_model_is_told_of_the_past_is_bounded():
    huge = ("x" * 5000,) * 500
    past = Past(edits=(Edit(changes=huge),) * 6, versions=(PastVersion(number=9, changes=huge),) * 5)
    assert (len(recent_changes(past)) < 12_000, "and 494 more" in recent_changes(past)) == (True, True)


@pytest.mark.slow
def test_the_last_edit_is_taken_back_and_later_ones_stay(shop, chat, service, api, make_user):
    due, note, other = add("Order", "due", "date"), add("Order", "note", "text"), add("Customer", "phone", "string")

    def then(start, *operations):
        return api.json(
            "POST", "model/operations/", {**Snapshot(**dict(start)).model_dump(mode="json"), "operations": operations}
        )

    def changes(result):
        return [each.attribute for each in service.review_editor_model(**dict(result)).changes]

    first = then(snapshot(live_yaml()), due)
    second = then(first, note)
    history = [snapshot(live_yaml()), first, first | {"candidate_yaml": "entities: ["}]
    run, end = chat.finish("undo", editor_snapshot=second, editor_history=history)
    assert (end["outcome"], end["undo"]["changes"]) == ("ANSWERED", ["Add attribute Order.note (text)"])
    assert chat.state().undo.edits == 1

    result = service.take_back_edits(**run, editor_snapshot=second)
    assert result == Snapshot(**first) == service.take_back_edits(**run, editor_snapshot=result)
    assert changes(service.take_back_edits(**run, editor_snapshot=then(second, other))) == ["phone", "due"]
    with pytest.raises(AgentRequestError, match="later edits build on these"):
        service.take_back_edits(**run, editor_snapshot=then(second, update("Order", "note", length=9)))
    with pytest.raises(AgentRequestError, match="somebody else"):
        DynamicModelAgentService(make_user("other", manager=True)).take_back_edits(**run, editor_snapshot=second)
    publish(Snapshot(**second))
    with pytest.raises(AgentRequestError, match="published since"):
        service.take_back_edits(**run, editor_snapshot=snapshot(live_yaml()))


@pytest.mark.slow
def test_undo_after_a_publish_says_that_values_come_back_and_follows_later_versions(shop, chat, language_model):
    records("Customer").create(name="Harbour Cafe", email="office@harbour.example")
    change(remove("Customer", "email"), confirm=True)
    language_model.say(Call("propose_undo", {"text": "I can restore version 1.", "target": "version", "number": 1}))
    _, end = chat.finish("undo that", editor_snapshot=edited())
    assert "Version 2 (live):\n- Remove attribute Customer.email" in language_model.prompt()
    assert ("come back" in end["summary"], "arbour" in json.dumps(language_model.requests)) == (True, False)
    assert (chat.state().undo.changes, chat.state().undo.is_done) == (
        ("Add attribute Customer.email (email, unique)",),
        False,
    )

    change(add("Order", "due", "date"))
    assert (chat.state().undo.published_since, "Remove attribute Order.due" in chat.state().undo.changes) == (
        (3,),
        True,
    )
    go_back(1)
    assert (chat.state().undo.is_done, values("Customer", "email")) == (True, ["office@harbour.example"])


@pytest.mark.slow
def test_undo_after_samples_alone_offers_to_remove_them_and_no_version(shop, chat, service, root, api):
    run, _ = chat.finish("sample Customer with name = Mill")
    draft = service.get_draft_model(**run)
    assert chat.finish("undo", editor_snapshot=draft)[1]["undo"]["changes"] == ["Add sample records"]
    added = publish(draft, author=root).samples
    assert chat.finish("undo")[1]["undo"] == {"target": "samples", "change_set": str(added.change_set)}
    api("POST", f"change-sets/{added.change_set}/undo/", {}, expect=200)
    assert chat.state().undo.is_done
